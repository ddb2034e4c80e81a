// An output of a convolution depends on its own window alone.
import { test } from 'node:test';
import { F32, constant, input, node } from '../../support/cases/define.mjs';
import { load, made } from '../../support/lite.mjs';
import { IMAGE, problems } from '../../support/windows.mjs';

for (const { name, data, filter, check } of problems) {
  test(name, async (t) => {
    const outputsFirst = Array.from(filter, (_, at) => filter[(at % 144) * 16 + Math.floor(at / 144)]);
    const operands = [input(F32, IMAGE), constant(F32, [16, 3, 3, 16], outputsFirst), null];
    const model = await load(
      t,
      made([node('CONV_2D', operands, F32, { padding: 'SAME', stride_w: 1, stride_h: 1 })]).bytes,
    );
    check((await model.run([data]))[0].data);
  });
}
