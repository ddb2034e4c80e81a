// ONNX's own node cases, at their own tolerances. Each passes or is refused by name.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import { loadModel, UnsupportedError } from '../../../dist/lite.js';
import { ARRAYS } from '../../support/model.mjs';
import { folder, nodeCases } from '../../support/onnx-cases.mjs';

const LEAST_PASSED = 1700;
/** Their expected values come from NumPy's generator. */
const RANDOM = /^test_(bernoulli|training_dropout(_default)?(_mask)?$)/;

function fromHalf(bits) {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  const finite = exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14;
  const size = exponent < 31 ? finite : fraction ? NaN : Infinity;
  return bits >> 15 ? -size : size;
}

const numbers = (type, data) => (type === 'float16' ? Array.from(data, fromHalf) : data);

/** What is wrong with the case's result, if anything. */
async function check({ name, inputs, outputs, rtol, atol }) {
  const model = await loadModel(fs.readFileSync(path.join(folder, `${name}.onnx`)), { threads: 1 });
  const bytes = fs.readFileSync(path.join(folder, `${name}.bin`));
  const values = ({ type, at }) => new ARRAYS[type](new Uint8Array(bytes.subarray(...at)).buffer);
  const feeds = inputs.map((input) => [input.name, { data: values(input), shape: input.dims }]);
  const results = await model.run(Object.fromEntries(feeds)).finally(() => model.dispose());
  const isNear = (got, want) => Math.abs(got - want) <= atol + rtol * Math.abs(want) && Number.isFinite(want);
  for (const want of outputs) {
    const { dtype, shape, data } = results[want.name];
    if (`${dtype}[${shape}]` !== `${want.type}[${want.dims}]`)
      return `${dtype}[${shape}], not ${want.type}[${want.dims}]`;
    const got = numbers(dtype, data);
    const expected = numbers(dtype, values(want));
    const agrees = (a, b) => a === b || Object.is(a, b) || (dtype.startsWith('float') && isNear(a, b));
    const at = expected.findIndex((value, index) => !agrees(got[index], value));
    if (at >= 0) return `${want.name}[${at}] is ${got[at]}, not ${expected[at]}`;
  }
  return undefined;
}

test("ONNX's node cases pass, or are refused as unsupported", async (t) => {
  const faults = [];
  const counts = { passed: 0, refused: 0 };
  for (const item of nodeCases) {
    if (RANDOM.test(item.name)) continue;
    try {
      const fault = await check(item);
      if (fault) faults.push(`${item.name}: ${fault}`);
      else counts.passed++;
    } catch (error) {
      if (error instanceof UnsupportedError) counts.refused++;
      else faults.push(`${item.name}: ${error}`);
    }
  }
  t.diagnostic(`${counts.passed} passed, ${counts.refused} refused`);
  assert.equal(faults.join('\n'), '');
  assert.ok(counts.passed >= LEAST_PASSED, `only ${counts.passed} passed`);
});
