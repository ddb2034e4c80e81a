// Where a model comes from, and what is said of a file that is not one.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { loadModel } from '../../../dist/lite.js';
import { F32, input, node, tensor } from '../../support/cases/define.mjs';
import { load, made } from '../../support/lite.mjs';

const FILE = new URL(
  '../../../node_modules/@mediapipe/face_detection/face_detection_short_range.tflite',
  import.meta.url,
);
const bytes = fs.readFileSync(FILE);

const ROUTES = {
  '/model': (response) => response.end(bytes),
  '/gzip': (response) => response.setHeader('Content-Encoding', 'gzip').end(gzipSync(bytes)),
  '/page': (response) => response.end('\n<!doctype html><title>App</title>'),
  '/stalls': (response) => response.setHeader('Content-Length', bytes.length).write(bytes.subarray(0, 1000)),
  '/breaks': (response) => response.write(bytes.subarray(0, 1000), () => response.destroy()),
};
const server = http.createServer(({ url }, response) => ROUTES[url]?.(response) ?? response.writeHead(404).end());
await once(server.listen(0, '127.0.0.1'), 'listening');
after(() => server.close().closeAllConnections());
const at = (route) => `http://127.0.0.1:${server.address().port}${route}`;

test('a model loads from a URL, a path, a Response, a Blob or bytes', async (t) => {
  const copy = new Uint8Array(bytes);
  const places = [at('/model'), new URL(at('/gzip')), FILE, FILE.href, fileURLToPath(FILE)];
  for (const source of [...places, await fetch(at('/model')), new Blob([copy]), copy, copy.buffer]) {
    assert.deepEqual((await load(t, source)).inputs[0].shape, [1, 128, 128, 3]);
  }
});

test('progress rises to the size of the file, with a total only if that is known', async (t) => {
  for (const [route, total] of [
    ['/model', bytes.length],
    ['/gzip', undefined],
  ]) {
    const seen = [];
    await load(t, at(route), { onProgress: (progress) => seen.push(progress) });
    assert.deepEqual(seen.pop(), { loaded: bytes.length, total: bytes.length });
    assert.ok(seen.length > 0);
    assert.ok(seen.every((step, index) => step.total === total && step.loaded > (seen[index - 1]?.loaded ?? 0)));
  }
});

test('the length of a response from another origin, which may hide its encoding, is no total', async (t) => {
  const response = new Response(new Blob([bytes]).stream(), { headers: { 'Content-Length': 2 * bytes.length } });
  const totals = new Set();
  await load(t, Object.defineProperty(response, 'type', { value: 'cors' }), {
    onProgress: ({ total }) => totals.add(total),
  });
  assert.deepEqual([...totals], [undefined, bytes.length]);
});

test('a load rejects with the reason of its signal, before or during the download', async () => {
  const [reason, controller] = [new Error('enough'), new AbortController()];
  const options = { signal: controller.signal, onProgress: () => setImmediate(() => controller.abort(reason)) };
  for (const source of [at('/stalls'), bytes, FILE]) {
    await assert.rejects(loadModel(source, options), (error) => error === reason);
  }
});

const latin = (text) => Buffer.from(text, 'latin1');

for (const [title, source, message] of [
  ['a 404', at('/absent'), /\/absent: HTTP 404 Not Found/],
  ['a missing file', 'absent.tflite', /could not read the model from absent.tflite: .*ENOENT/],
  ['a download that breaks off', at('/breaks'), /could not read the model from .*\/breaks/],
  ['an HTML page', at('/page'), /it is an HTML page/],
  [
    'a Git LFS pointer',
    latin('version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n'),
    /Git LFS pointer/,
  ],
  ['an .ort file', latin('\x14\0\0\0ORTM\0\0\0\0'), /ONNX Runtime's own \.ort format/],
  ['a zip without a model', latin('\0\0PK\x03\x04\x14\0\0\0'), /zip archive/],
  ["TensorFlow.js's model.json", latin('{"format":"graph-model"}'), /it is JSON/],
  ['an empty file', new Uint8Array(), /the file is empty/],
  ['any other file', latin('\x89PNG\r\n\x1a\n'), /not a .tflite, .circle or .onnx/],
]) {
  test(`${title} is called what it is`, () => assert.rejects(loadModel(source), { code: 'INVALID_MODEL', message }));
}

test('a cut file is called so, wherever it ends', async () => {
  for (const length of [5, 8, 30, 1000, bytes.length >> 1, bytes.length - 2000]) {
    await assert.rejects(loadModel(bytes.subarray(0, length)), { code: 'INVALID_MODEL', message: /cut short/ });
  }
});

test('one error lists every operator and type that is missing', async () => {
  const [x, wide] = [input(F32, [2]), tensor('float64')];
  const nodes = [
    ...['SKIP_GRAM', 'STABLEHLO_SORT', 'FlexSvd', 'Mine', 'Mine'].map((op) => node(op, [x], F32)),
    node('ethos-u', [x, tensor('uint8', [64])], F32),
    node('CAST', [x], wide),
    node('SOFTMAX', [input('int32', [2])], 'int32'),
  ];
  const message =
    'the model needs what Whippet does not have: SKIP_GRAM, STABLEHLO_SORT, the TensorFlow operator FlexSvd, ' +
    'the custom operator Mine, the custom operator ethos-u, CAST on float64, SOFTMAX on int32';
  await assert.rejects(loadModel(made(nodes).bytes), { code: 'UNSUPPORTED', message });
});

test('a node whose operands do not fit fails at load, by its number and name', async () => {
  const operands = [input(F32, [1, 4, 4, 5]), input(F32, [2, 1, 1, 3]), null];
  const { bytes } = made([node('CONV_2D', operands, F32, { stride_w: 1, stride_h: 1 })]);
  const message = 'node 0 (CONV_2D): the filter has 3 input channels, but the input has 5';
  await assert.rejects(loadModel(bytes), { code: 'INVALID_MODEL', message });
});
