// Models on real photos, against LiteRT: what a user reads from them, and their outputs themselves.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { reasonToSkip, pythonWithPip } from '../../../scripts/toolchain.mjs';
import { decode, faultsOf } from '../../support/golden.mjs';
import { load } from '../../support/lite.mjs';
import { corpus, models } from '../../support/models.mjs';
import { photoInputs, subjectOf } from '../../support/readings.mjs';
import { fingerprint, readRecords } from '../../support/records.mjs';

const noPython = reasonToSkip(pythonWithPip);

/** Single values of a deep quantized model stray far, even between LiteRT's kernels. Their mean error does not. */
function assertCloseOnAverage(got, { dtype, data, stride, mean_spread }) {
  const wanted = decode(dtype, data);
  const error = wanted.reduce((sum, value, at) => sum + Math.abs(got.data[at * stride] - value), 0) / wanted.length;
  assert.ok(error <= 0.5 + 2 * mean_spread, `${got.name} is ${error} steps off on average`);
}

for (const [name, [print, reading, golden]] of Object.entries(readRecords('photos'))) {
  const read = models[name] ?? corpus[name];
  test(name, { skip: read ? noPython : 'WHIPPET_MODELS does not have it' }, async (t) => {
    const subject = subjectOf(name);
    const reference = read();
    const inputs = photoInputs(subject.photo, golden.inputs);
    assert.equal(fingerprint({ reference, inputs }), print, 'something has changed: run scripts/record-litert.mjs');
    const outputs = await (await load(t, reference)).run(inputs);
    const got = subject.read(outputs);
    assert.ok(subject.agrees(got, reading), `read ${JSON.stringify(got)}, but LiteRT ${JSON.stringify(reading)}`);
    assert.deepEqual(faultsOf(outputs, golden), []);
    golden.outputs.forEach((want, index) => want.dtype.endsWith('int8') && assertCloseOnAverage(outputs[index], want));
  });
}
