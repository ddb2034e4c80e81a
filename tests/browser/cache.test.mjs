// The option cache, over several visits to one site.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { serve } from '../support/browser.mjs';
import { inBrowsers } from '../support/installed.mjs';
import { node, tensor, writeNamed } from '../support/onnx-names.mjs';

/** Adds `amount`, and perhaps the weight in weights.data. */
const adding = (amount, hasExternal) =>
  writeNamed({
    inputs: { x: ['float32', 1] },
    weights: {
      a: tensor('float32', [1], [amount]),
      b: hasExternal
        ? { dtype: 'float32', shape: [1], external: { location: 'weights.data' } }
        : tensor('float32', [1], [0]),
    },
    nodes: [node('Sum', 'x a b', 'y')],
    outputs: { y: ['float32', 1] },
  });
const weights = (value) => Buffer.from(Float32Array.of(value).buffer);

/** A file on a server. `state` is 'up', 'down', 'cut' or a status. `sent` counts the times that it was sent whole. */
function hosted(body, headers) {
  const file = { body, headers, state: 'up', sent: 0 };
  file.route = (request, response) => {
    if (file.state === 'down') return request.socket.destroy();
    const common = { ...file.headers, 'Access-Control-Allow-Origin': '*', 'Cache-Control': 'no-store' };
    if (typeof file.state === 'number') return response.writeHead(file.state, common).end();
    if (common.ETag && request.headers['if-none-match'] === common.ETag) return response.writeHead(304, common).end();
    response.writeHead(200, { ...common, 'Content-Length': file.body.length });
    if (file.state === 'cut') return response.write(file.body.subarray(0, -1), () => request.socket.end());
    file.sent++;
    response.end(file.body);
  };
  return file;
}

/** Gives what the model adds, or the code of the error. `fault` names a way in which the store fails. */
async function visit({ loadModel }, url, { fault, ...options } = {}) {
  const refuse = (name) => () => {
    throw new DOMException('refused', name);
  };
  if (fault === 'full') Cache.prototype.put = async () => refuse('QuotaExceededError')();
  if (fault === 'forbidden') Object.defineProperty(globalThis, 'caches', { get: refuse('SecurityError') });
  try {
    const model = await loadModel(url, { cache: true, threads: 1, ...options });
    return (await model.run([new Float32Array(1)]))[0].data[0];
  } catch (error) {
    return error.code ?? String(error);
  }
}

inBrowsers(['chromium'], (inPage, site) => {
  // The browser logs each request that fails.
  site.mayLog = true;
  const load = (...args) => site.inLastingPage(visit, ...args);
  function host(path, ...args) {
    const file = hosted(...args);
    site.pages[path] = file.route;
    return file;
  }

  test('a file is sent once, serves offline, and is replaced when it changes, but not by a cut one', async () => {
    const file = host('/a.onnx', adding(1), { ETag: '"1"' });
    const after = (change, options = {}) => (Object.assign(file, change), load('a.onnx', options));
    assert.deepEqual([await after({ state: 'cut' }), await after({ state: 'down' })], Array(2).fill('INVALID_MODEL'));
    assert.deepEqual([await after({ state: 'up' }), await after({}), file.sent], [1, 1, 1]);
    assert.deepEqual([await after({ state: 'down' }, { worker: true }), await after({ state: 503 })], [1, 1]);
    assert.equal(await after({ state: 404 }), 'INVALID_MODEL');
    assert.equal(await after({ state: 'cut', body: adding(2), headers: { ETag: '"2"' } }), 'INVALID_MODEL');
    assert.deepEqual([await after({ state: 'down' }), await after({ state: 'up' })], [1, 2]);
    file.state = 'down';
    assert.equal(await inPage(visit, 'a.onnx'), 2, 'in a new page');
    assert.equal(await after({}, { cache: false }), 'INVALID_MODEL');
  });

  test('a file from another origin goes by its date, and one without a version is downloaded again', async (t) => {
    const file = hosted(adding(1), { ETag: '"hidden"', 'Last-Modified': new Date(1e12).toUTCString() });
    const other = await serve({ pages: { '/b.onnx': file.route } });
    t.after(other.close);
    const after = (change) => (Object.assign(file, change), load(`${other.url}/b.onnx`));
    assert.deepEqual([await after({}), await after({ body: adding(9) })], [1, 1]);
    assert.equal(await after({ body: adding(2), headers: { 'Last-Modified': new Date(9e11).toUTCString() } }), 2);
    assert.deepEqual([await after({ body: adding(3), headers: {} }), await after({ body: adding(4) })], [3, 4]);
    assert.equal(await after({ state: 'down' }), 4);
  });

  test('a full or forbidden store does not stop the load, nor leave an old file', async () => {
    const file = host('/c.onnx', adding(1), {});
    assert.deepEqual([await inPage(visit, 'c.onnx', { fault: 'forbidden' }), await load('c.onnx')], [1, 1]);
    file.body = adding(2);
    assert.equal(await inPage(visit, 'c.onnx', { fault: 'full' }), 2);
    file.state = 'down';
    assert.equal(await load('c.onnx'), 'INVALID_MODEL');
  });

  test('external weights are kept too, and never paired with a model of another version', async () => {
    const model = host('/d/model.onnx', adding(1, true), { ETag: '"1"' });
    const data = host('/d/weights.data', weights(10), { ETag: '"1"' });
    const withStates = (...states) => (([model.state, data.state] = states), load('d/model.onnx'));
    assert.deepEqual([await withStates('up', 'up'), await withStates('down', 'down')], [11, 11]);
    Object.assign(model, { body: adding(2, true), headers: { ETag: '"2"' } });
    Object.assign(data, { body: weights(20), headers: { ETag: '"2"' } });
    assert.deepEqual([await withStates('up', 'down'), await withStates('down', 'up')], ['INVALID_MODEL', 11]);
    assert.deepEqual([await withStates('up', 'up'), await withStates('down', 'down')], [22, 22]);
  });
});
