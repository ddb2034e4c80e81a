// Records what LiteRT gives for the cases and the models of tests/support, so that the tests need no Python.
//
//   pip install ai-edge-litert && node scripts/record-litert.mjs [cases | types | models | photos]...
//
// The variable PYTHON names another interpreter. The models need a build, which tells their inputs.
// The photos also need WHIPPET_MODELS.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { cases } from '../tests/support/cases/index.mjs';
import { retyped } from '../tests/support/cases/types.mjs';
import { bytesOf } from '../tests/support/flatbuffer.mjs';
import { decode, noise } from '../tests/support/golden.mjs';
import { corpus, models } from '../tests/support/models.mjs';
import { photoInputs, subjectOf } from '../tests/support/readings.mjs';
import { fingerprint, recordsFile } from '../tests/support/records.mjs';
import { root } from './toolchain.mjs';

/** Of each output of a whole model. */
const MAX_SAMPLES = 96;
/** For each run of a model with dynamic dimensions, the length of its first axis and that of the others. */
const LENGTHS = [
  [1, 8],
  [3, 36],
];

const base64 = (view) => Buffer.from(bytesOf(view)).toString('base64');

/** For each job, its outputs as [dtype, shape, base64], or an { error }. */
function runLitert(jobs) {
  const encode = ({ reference, inputs, runs = 1, kernels }) => ({
    model: base64(reference),
    inputs: inputs.map(({ data, shape }) => [shape, base64(data)]),
    runs,
    kernels,
  });
  const script = path.join(root, 'scripts', 'run-litert.py');
  const options = { input: JSON.stringify(jobs.map(encode)), stdio: ['pipe', 'pipe', 'ignore'], maxBuffer: 1 << 28 };
  return JSON.parse(execFileSync(process.env.PYTHON ?? 'python3', [script], options));
}

function recordCases(list, refused) {
  return runLitert(list).flatMap((result, index) =>
    result.error
      ? refused(list[index].name, result.error)
      : [[list[index].name, [fingerprint(list[index]), ...result]]],
  );
}

function complain(name, error) {
  console.error(`${name}: ${error}`);
  process.exitCode = 1;
  return [];
}

/** The outputs of each set of LiteRT's kernels that can run the model, the reference first. */
function runOnAllKernels(reference, inputs) {
  const jobs = ['reference', 'optimized', 'xnnpack'].map((kernels) => ({ reference, inputs, kernels }));
  return runLitert(jobs).filter(({ error }) => !error);
}

/** In the form of tests/support/golden.mjs. The spread is how far LiteRT's other kernels are from its reference. */
function golden(inputs, results) {
  const outputs = results[0].map(([dtype, shape], index) => {
    const [values, ...others] = results.map((result) => decode(dtype, result[index][2]));
    const largest = (size) => values.reduce((most, value, at) => Math.max(most, Math.abs(Number(size(value, at)))), 0);
    const spread = Math.max(0, ...others.map((other) => largest((value, at) => value - other[at])));
    const meanSpread = (other) =>
      values.reduce((sum, value, at) => sum + Math.abs(Number(value - other[at])), 0) / values.length;
    // An odd stride meets every channel of most tensors.
    const stride = Math.ceil(values.length / MAX_SAMPLES) | 1;
    const data = base64(values.filter((_, at) => at % stride === 0));
    return {
      dtype,
      shape,
      max_abs: largest(Number),
      spread,
      mean_spread: Math.max(0, ...others.map(meanSpread)),
      stride,
      data,
    };
  });
  return { inputs, outputs };
}

async function inputsOf(reference) {
  const { loadModel } = await import('../dist/lite.js');
  const model = await loadModel(reference);
  model.dispose();
  return model.inputs;
}

async function recordModel([name, read]) {
  const reference = read();
  const ports = await inputsOf(reference);
  const sized = (lengths) =>
    ports.map(({ dtype, shape }) => ({
      dtype,
      shape: shape.map((dim, axis) => (dim < 0 ? lengths[Math.sign(axis)] : dim)),
    }));
  const runs = LENGTHS.slice(0, ports.some(({ shape }) => shape.includes(-1)) ? undefined : 1);
  const onNoise = (inputs) => golden(inputs, runOnAllKernels(reference, inputs.map(noise)));
  return [name, [fingerprint({ reference }), ...runs.map(sized).map(onNoise)]];
}

async function recordPhoto([name, read]) {
  const subject = subjectOf(name);
  const reference = read();
  const ports = (await inputsOf(reference)).map(({ dtype, shape }) => ({ dtype, shape: shape.map(Math.abs) }));
  const inputs = photoInputs(subject.photo, ports);
  const results = runOnAllKernels(reference, inputs);
  const reading = subject.read(results[0].map(([dtype, , data]) => ({ data: decode(dtype, data) })));
  return [name, [fingerprint({ reference, inputs }), reading, golden(ports, results)]];
}

const PARTS = {
  cases: () =>
    recordCases(
      cases.filter(({ expected }) => !expected),
      complain,
    ),
  types: () => recordCases(retyped, () => []),
  models: () => Promise.all(Object.entries(models).map(recordModel)),
  photos() {
    if (!process.env.WHIPPET_MODELS)
      throw new Error('Set WHIPPET_MODELS: most of the models that get a photo are there.');
    return Promise.all(
      Object.entries({ ...corpus, ...models })
        .filter(([name]) => subjectOf(name))
        .map(recordPhoto),
    );
  },
};

for (const part of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) {
  const lines = (await PARTS[part]()).map(([name, record]) => `${JSON.stringify(name)}:${JSON.stringify(record)}`);
  fs.writeFileSync(recordsFile(part), `{\n${lines.join(',\n')}\n}\n`);
}
