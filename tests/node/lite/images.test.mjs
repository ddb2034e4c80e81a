// RGBA bytes as an input on the CPU.
import { heap } from '../../support/heap.mjs';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pictureMap } from 'whippet-ml/lite';
import { F32, quantized } from '../../support/cases/define.mjs';
import { byte, flatbuffer, table } from '../../support/flatbuffer.mjs';
import { distance, echo, expected, noisy, pictureOf, problems, shapeOf } from '../../support/images.mjs';
import { load } from '../../support/lite.mjs';

/** The filter's fixed point costs a twentieth of a byte's step at most. */
const ROUNDING = 2e-4;
const RGB = { width: 8, height: 6, channels: 3 };

function assertNear(got, wanted, tolerance, what = '') {
  assert.ok(distance(got, wanted) <= tolerance, `${what} is off by ${distance(got, wanted)}`);
}

const seen = async (t, type, shape, input) => (await load(t, echo(type, shape))).runSync([input])[0].data;

test('a picture of any size fills a tensor of any size, layout and fit', async (t) => {
  const model = await load(t, echo(F32, [1, -1, -1, -1]));
  for (const { size, target } of problems(300)) {
    const { layout, fit } = target;
    const image = noisy(...size);
    const [{ data }] = await model.run([{ image, layout, fit, shape: shapeOf(target) }]);
    assertNear(data, expected(image, target), ROUNDING, JSON.stringify({ size, target }));
  }
});

test('a large picture, read in bands, gives the same bits on any number of threads', async (t) => {
  const image = noisy(1283, 721);
  for (const target of [
    { width: 96, height: 96, channels: 3, layout: 'nchw', fit: 'cover' },
    { width: 70, height: 130, channels: 3, fit: 'contain' },
    { width: 3, height: 1, channels: 1 },
  ]) {
    const run = async (threads) =>
      (await load(t, echo(F32, shapeOf(target)), { threads })).runSync([{ image, fit: target.fit }])[0].data;
    assertNear(await run(1), expected(image, target), ROUNDING);
    assert.deepEqual(await run(3), await run(1));
  }
});

test("a picture of the input's size keeps every byte, from a view at any offset", async (t) => {
  const { data, width, height } = pictureOf(8, 8, (x, y, channel) => 4 * (8 * y + x) + channel);
  const image = { data: Uint8Array.of(9, ...data).subarray(1), width, height };
  assert.deepEqual([...(await seen(t, 'uint8', [1, 8, 8, 4], image))], [...data]);
  const floats = await seen(t, F32, [1, 8, 8, 4], image);
  assertNear(
    floats,
    Array.from(data, (byte) => byte / 255),
    1e-7,
  );
  assert.deepEqual([floats[0], floats[255]], [0, 1]);
});

test('fine stripes shrink to an even gray', async (t) => {
  for (const color of [(x) => 255 * (x % 2), (_, y) => 255 * (y % 2), (x, y) => 255 * ((x + y) % 2)]) {
    const values = await seen(t, F32, [1, 256, 256, 1], pictureOf(1280, 720, color));
    const inner = values.filter((_, at) => [at >> 8, at & 255].every((side) => side > 0 && side < 255));
    // The filter lets 0.049 through at a step of 720 / 256. Bilinear sampling would let 0.5.
    assertNear(inner, Array(inner.length).fill(0.5), 0.05);
  }
});

test('a range, or a mean and a deviation, gives real values, which a quantized input rounds and clamps', async (t) => {
  const image = noisy(13, 9);
  const [mean, std] = [
    [0.485, 0.456, 0.406],
    [0.229, 0.224, 0.225],
  ];
  const normalized = (color, channel) => (color - mean[channel]) / std[channel];
  const stored = (real, scale, zero, low, high) => Math.min(Math.max(real / scale + zero, low), high);
  for (const [type, options, value] of [
    [F32, { range: [1, -1] }, (color) => 1 - 2 * color],
    [F32, { mean, std }, normalized],
    [F32, { std: 0.5 }, (color) => 2 * color],
    ['uint8', {}, (color) => 255 * color],
    ['int8', {}, (color) => 255 * color - 128],
    ['int32', {}, (color) => 255 * color],
    ['int64', { range: [-9, 9] }, (color) => 18 * color - 9],
    ['bool', {}, (color) => color],
    [quantized('uint8', 1 / 128, 128), { range: [-1, 1] }, (color) => stored(2 * color - 1, 1 / 128, 128, 0, 255)],
    [quantized('uint8', 1 / 128, 128), { range: [0, 255] }, (color) => 255 * color],
    [quantized('int8', 0.005, -3), { mean, std }, (...own) => stored(normalized(...own), 0.005, -3, -128, 127)],
    [quantized('int16', 1 / 1024, 0), { range: [0, 1] }, (color) => 1024 * color],
  ]) {
    const values = await seen(t, type, shapeOf(RGB), { image, ...options });
    const tolerance = String(type).startsWith('float') ? 5 * ROUNDING : 0.5 + 1024 * ROUNDING;
    assertNear(values, expected(image, RGB, value), tolerance, JSON.stringify([type, options]));
  }
  const [black, white] = [0, 255].map((byte) => pictureOf(3, 3, () => byte));
  assert.deepEqual([...(await seen(t, 'float16', [1, 1, 1, 1], white))], [0x3c00]);
  assert.deepEqual([...(await seen(t, 'float16', [1, 1, 1, 1], { image: black, range: [-2, 1] }))], [0xc000]);
});

test("by default, a picture is normalized as the model's metadata says, unless that is unusable", async (t) => {
  const image = noisy(13, 9);
  const described = (mean, std) => {
    const unit = table(byte(1), table(Float32Array.from(mean), Float32Array.from(std)));
    const subgraph = table(undefined, undefined, [table(undefined, undefined, undefined, undefined, [unit])]);
    return { TFLITE_METADATA: flatbuffer(table(undefined, undefined, undefined, [subgraph]), 'M001') };
  };
  for (const [type, metadata, options, value] of [
    [F32, described([127.5], [127.5]), {}, (color) => 2 * color - 1],
    [F32, described([0, 51, 102], [255]), {}, (color, channel) => color - 0.2 * channel],
    [F32, described([127.5], [127.5]), { range: [0, 2] }, (color) => 2 * color],
    [F32, described([1, 2], [0]), {}, (color) => color],
    [quantized('int8', 0.02, 5), described([127.5], [127.5]), {}, (color) => 100 * color - 45],
    ['uint8', described([127.5], [127.5]), {}, (color) => 255 * color],
  ]) {
    const [{ data }] = (await load(t, echo(type, shapeOf(RGB), metadata))).runSync([{ image, ...options }]);
    assertNear(data, expected(image, RGB, value), type === F32 ? 2 * ROUNDING : 0.5 + 255 * ROUNDING);
  }
});

test('the shape tells the layout, and open dimensions follow the picture', async (t) => {
  const image = noisy(12, 6);
  for (const [declared, shape, target] of [
    [[1, 3, 6, 8], [1, 3, 6, 8], { ...RGB, layout: 'nchw' }],
    [[6, 8], [6, 8], { ...RGB, channels: 1 }],
    [[-1, 6, 8], [1, 6, 8], { ...RGB, channels: 1 }],
    [[-1, -1, -1, 3], [1, 6, 12, 3], { ...RGB, width: 12 }],
    [[-1, 3, 12, -1], [1, 3, 12, 24], { width: 24, height: 12, channels: 3, layout: 'nchw' }],
  ]) {
    const [output] = (await load(t, echo(F32, declared))).runSync([image]);
    assert.deepEqual(output.shape, shape);
    assertNear(output.data, expected(image, target), ROUNDING);
  }
});

test('a point and a box map back to where they were in the picture', async (t) => {
  const model = await load(t, echo(F32, [1, 64, 48, 1]));
  const image = pictureOf(300, 200, (x, y) => 255 * (Math.abs(x - 169.5) < 20 && Math.abs(y - 59.5) < 20));
  for (const fit of ['stretch', 'contain', 'cover']) {
    const [{ data }] = model.runSync([{ image, fit }]);
    const total = (weight) => data.reduce((sum, value, at) => sum + value * weight(at), 0);
    const mean = (position) => total(position) / total(() => 1);
    const center = { x: mean((at) => (at % 48) + 0.5) / 48, y: mean((at) => Math.floor(at / 48) + 0.5) / 64 };
    const { x, y } = pictureMap(model.inputs[0], { image, fit }).point(center);
    assertNear([x, y], [170, 60], 0.1, fit);
  }
  const { box } = pictureMap(model.inputs[0], { image: { width: 300, height: 200 }, fit: 'contain' });
  assert.deepEqual(box({ x: 0, y: 0.25, width: 1, height: 0.5 }), { x: 0, y: 0, width: 300, height: 200 });
});

test('a wrong image is refused with its cause, and the model goes on', async (t) => {
  const [model, image] = [await load(t, echo(F32, shapeOf(RGB))), noisy(2, 2)];
  for (const [input, message] of [
    [{ ...image, width: 3 }, /"t0" cannot be read: 3 by 2 pixels of RGBA are 24 bytes, not 16/],
    [{ ...image, height: 0.5 }, /it has 2 by 0.5 pixels/],
    [{ image: 'cat.png' }, /needs a video, an image, .* but got String/],
    [{ image, fit: 'fill' }, /fit must be one of stretch, contain, cover, but is fill/],
    [{ image, layout: 'nchw' }, /not that of one image of 1 to 4 channels/],
    [{ image, range: [1, 1] }, /two different numbers, but is \[1,1\]/],
    [{ image, range: [0, 1], mean: 0.5 }, /either a range, or a mean and a std/],
    [{ image, mean: 127.5, std: 127.5 }, /colors from 0 to 1, each one number or 3, but are 127.5 and 127.5/],
    [{ image, std: [1, 1] }, /each one number or 3/],
    [{ image, std: 0 }, /the mean and the std/],
    [{ image, shape: [1, 2, 2, 3] }, /but got shape \[1,2,2,3\]/],
  ]) {
    assert.throws(() => model.runSync([input]), { code: 'INVALID_INPUT', message });
  }
  assert.throws(() => model.runSync([noisy(32768, 1)]), { code: 'LIMIT_EXCEEDED', message: /limit of 32767/ });
  assertNear(model.runSync([pictureOf(32767, 1, () => 51)])[0].data, Array(8 * 6 * 3).fill(0.2), 1e-6);
  await assert.rejects(seen(t, F32, [2, 6, 8, 3], image), /not that of one image/);
});

test('a picture is never held whole, counts against memoryLimit, and allocates only the first time', async (t) => {
  const image = { data: new Uint8Array(4 * 4000 * 3000), width: 4000, height: 3000 };
  const bytes = echo(F32, [1, 224, 224, 3]);
  const model = await load(t, bytes, { threads: 1 });
  model.runSync([image]);
  assert.ok(model.memory < 2e6, `${model.memory} bytes`);
  const before = heap.allocations();
  model.runSync([image]);
  assert.equal(heap.allocations(), before);
  const limited = await load(t, bytes, { memoryLimit: 7e5 });
  assert.throws(() => limited.runSync([image]), { code: 'LIMIT_EXCEEDED' });
});
