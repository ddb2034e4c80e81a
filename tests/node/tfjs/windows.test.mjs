// An output of a convolution depends on its own window alone.
import { test } from 'node:test';
import { tf } from '../../support/tfjs/differential.mjs';
import { IMAGE, problems } from '../../support/windows.mjs';

for (const { name, data, filter, check } of problems) {
  test(name, () => {
    check(tf.tidy(() => tf.conv2d(tf.tensor(data, IMAGE), tf.tensor(filter, [3, 3, 16, 16]), 1, 'same').dataSync()));
  });
}
