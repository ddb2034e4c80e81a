// Records what LiteRT gives for the cases of tests/support/cases, so that the tests need no Python.
//
//   pip install ai-edge-litert && node scripts/record-litert.mjs
//
// The variable PYTHON names another interpreter.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { cases } from '../tests/support/cases/index.mjs';
import { bytesOf } from '../tests/support/flatbuffer.mjs';
import { RECORDS, fingerprint } from '../tests/support/records.mjs';
import { root } from './toolchain.mjs';

const base64 = (view) => Buffer.from(bytesOf(view)).toString('base64');

const recorded = cases.filter(({ expected }) => !expected);
const jobs = recorded.map(({ reference, inputs, runs, kernels }) => ({
  model: base64(reference),
  inputs: inputs.map(({ data, shape }) => [shape, base64(data)]),
  runs,
  kernels,
}));
const output = execFileSync(process.env.PYTHON ?? 'python3', [path.join(root, 'scripts', 'litert.py')], {
  input: JSON.stringify(jobs),
  stdio: ['pipe', 'pipe', 'ignore'],
  maxBuffer: 1 << 28,
});

const lines = JSON.parse(output).flatMap((result, index) => {
  const { name } = recorded[index];
  if (!result.error) return `${JSON.stringify(name)}:${JSON.stringify([fingerprint(recorded[index]), ...result])}`;
  console.error(`${name}: ${result.error}`);
  process.exitCode = 1;
  return [];
});
fs.writeFileSync(RECORDS, `{\n${lines.join(',\n')}\n}\n`);
