// The packed whippet-ort in Node, under the names of ONNX Runtime's packages.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { test } from 'node:test';
import { root } from '../../../scripts/toolchain.mjs';
import { ORT_NAMES } from '../../support/app.mjs';
import { installPackage, tarball } from '../../support/package.mjs';

const ENTRIES = [...ORT_NAMES, ...['all', 'jspi', 'wasm', 'webgl', 'webgpu'].map((name) => `onnxruntime-web/${name}`)];

const SAME = `const own = require('whippet-ml/ort');
  const isSame = (entry) => ['env', 'InferenceSession', 'Tensor'].every((name) => own[name] && entry[name] === own[name]);
  Promise.all(${JSON.stringify(ENTRIES)}.map(async (name) => [require(name), await import(name)])).then((entries) =>
    console.log(entries.flat().filter((entry) => isSame(entry) && isSame(entry.default)).length));`;

/** Code as it is written for ONNX Runtime's own types. */
const TYPED = `import * as ort from 'onnxruntime-web/webgpu';
  import { env, InferenceSession, Tensor, type TypedTensor } from 'onnxruntime-node';
  export async function main(image: ImageData): Promise<number> {
    env.wasm.numThreads = 2;
    env.wasm.wasmPaths = { wasm: new URL('https://example.com/ort.wasm') };
    ort.env.logLevel = 'error';
    const options: InferenceSession.SessionOptions = {
      executionProviders: [{ name: 'webgpu', preferredLayout: 'NHWC' }, { name: 'cuda', deviceId: 0 }, 'wasm'],
      graphOptimizationLevel: 'all',
      externalData: [{ path: 'weights', data: new Uint8Array(1) }],
    };
    const session: ort.InferenceSession = await InferenceSession.create('model.onnx', options);
    const ids: TypedTensor<'int64'> = new Tensor('int64', [1, 2], [1, 2]);
    const type: Tensor.Type = ids.type;
    const feeds: Record<string, ort.Tensor> = { ids, any: new Tensor(type, ids.data), x: await Tensor.fromImage(image) };
    // @ts-expect-error
    feeds.wrong = new Tensor('float32', ids.data, 2);
    const results: InferenceSession.OnnxValueMapType = await session.run(feeds, ['y'], { tag: 'first' });
    const first = session.inputMetadata[0];
    const rank = first.isTensor ? first.shape.length : 0;
    return (results.y.data as Float32Array)[0] + new Tensor(new Float32Array(1)).data[0] + rank;
  }`;

const files = { 'same.cjs': SAME, 'typed.mts': TYPED, 'typed.cts': TYPED };
const project = installPackage({ packages: [], ortNames: ORT_NAMES, files });

function execute(program, ...args) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd: project, encoding: 'utf8' });
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' }, stdout + stderr);
  return stdout;
}

const tool = (name, ...args) => execute(path.join(root, 'node_modules', '.bin', name), ...args);

test('every entry gives the same objects, by import and require, named and default', () => {
  assert.equal(Number(execute(process.execPath, 'same.cjs')), 2 * ENTRIES.length);
});

test("code that was written for ORT's types compiles", () => {
  assert.equal(
    tool('tsc', '--strict', '--noEmit', '--target', 'es2022', '--module', 'node16', 'typed.mts', 'typed.cts'),
    '',
  );
});

test('publint finds nothing', () => {
  assert.match(tool('publint', 'run', '--strict', tarball('whippet-ort')), /All good/);
});
