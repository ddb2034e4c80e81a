// Runs small ONNX models here and in onnxruntime-web, and compares their outputs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as official from 'onnxruntime-web';
import * as ours from '../../dist/node/ort.mjs';
import { generator } from './cases/define.mjs';
import { loadAndRun } from './damage.mjs';
import { everyChange, isNewForm } from './onnx-damage.mjs';
import { typed, writeOnnx } from './onnx.mjs';

official.env.wasm.numThreads = 1;
const random = generator('onnxruntime');
const RANGES = {
  float32: [-1, 1],
  uint8: [0, 256],
  int8: [-128, 128],
  uint4: [0, 16],
  int4: [-8, 8],
  int32: [-99, 99],
};

/** An initializer. `values` are a list, or { from, to } for random ones, which leave out `to`. */
export function weight(dtype, shape, values = {}) {
  const { from = RANGES[dtype]?.[0], to = RANGES[dtype]?.[1] } = values;
  const draw = () => (dtype === 'float32' ? Number : Math.floor)(from + (to - from) * random());
  const length = shape.reduce((count, dim) => count * dim, 1);
  return { dtype, shape, data: Array.isArray(values) ? values : Array.from({ length }, draw) };
}

/** The same, given to the run. */
export const fed = (...parts) => ({ ...weight(...parts), isFed: true });
export const floats = (...shape) => fed('float32', shape);
export const scalar = (dtype, value) => weight(dtype, [], [value]);

async function run({ InferenceSession, Tensor }, bytes, inputs) {
  const session = await InferenceSession.create(bytes, { graphOptimizationLevel: 'disabled', logSeverityLevel: 3 });
  const feed = ({ dtype, data, shape }, index) => [
    session.inputNames[index],
    new Tensor(dtype, typed(dtype, data), shape),
  ];
  const results = await session.run(Object.fromEntries(inputs.map(feed)));
  const outputs = session.outputNames.map((name) => results[name]);
  await session.release();
  return outputs;
}

/**
 * Tests one node of ONNX Runtime's own domain. `outputs` are dtypes, or null for one that is left out.
 * Floats must agree within `tolerance` times the largest of them, and integers within `steps`.
 * With a wrong shape, type, operand or attribute, the node must run or be refused.
 */
export function agrees(title, inputs, attributes = {}, { outputs = ['float32'], tolerance = 1e-5, steps = 0 } = {}) {
  test(title, async () => {
    const node = { op: title.split(/[ ,]/)[0], domain: 'com.microsoft', inputs, attributes };
    node.outputs = outputs.map((dtype) => dtype && { dtype });
    const feeds = inputs.filter((input) => input?.isFed);
    const bytes = writeOnnx({ nodes: [node], inputs: feeds, outputs: node.outputs.filter(Boolean) });
    const [expected, got] = [await run(official, bytes, feeds), await run(ours, bytes, feeds)];
    for (const [index, { type, dims, data }] of expected.entries()) {
      assert.deepEqual([got[index].type, got[index].dims], [type, dims]);
      const allowed = type === 'float32' ? tolerance * Math.max(...data.map(Math.abs)) : steps;
      const at = data.findIndex((value, place) => !(Math.abs(value - got[index].data[place]) <= allowed));
      assert.equal(at, -1, `output ${index} at ${at} is ${got[index].data[at]}, not ${data[at]}`);
    }
    if (!isNewForm(bytes)) return;
    for (const [changed, what] of everyChange({ name: title, bytes })) await loadAndRun(changed, what);
  });
}
