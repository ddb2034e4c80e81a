// Inputs and outputs as typed arrays, buffers, textures and video.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openPage } from '../../support/gpu/session.mjs';

const inPage = openPage();

function assertNear(got, want, allowed) {
  const isNear = got.length === want.length && want.every((value, at) => Math.abs(got[at] - value) <= allowed);
  assert.ok(isNear, `got ${got}, but wanted ${want}`);
}

test('Gather along the width of halves is exact in every precision and storage', async () => {
  const picks = [1, 2, 3, 0, 1, 4, 2, 3, 1];
  const { halves, results } = await inPage(async (tools, wholes) => {
    const { bufferOf, input, modelOf, node, onGpu, readBack, textureOf } = tools;
    const values = Float16Array.of(1.5, 2.4, 3.3, 4.2, 5.1);
    const TYPES = {
      float16: [Float16Array, 'r16float'],
      float32: [Float32Array, 'r32float'],
      int32: [Int32Array, 'r32sint'],
    };
    const STORAGES = {
      array: (data) => data,
      buffer: (data) => bufferOf(data),
      texture: (data, format) => textureOf(format, [data.length, 1], data),
    };
    const all = {};
    for (const precision of ['f32', 'f16']) {
      for (const [type, indexType] of ['float16 int32', 'float16 float16', 'float32 int32', 'float32 float32'].map(
        (pair) => pair.split(' '),
      )) {
        const [[Values, format], [Indices, indexFormat]] = [TYPES[type], TYPES[indexType]];
        const { bytes } = modelOf([
          node('GATHER', [input(type, [1, 1, 5, 1]), input(indexType, [9])], type, { axis: 2 }),
        ]);
        const model = await onGpu(bytes, { precision });
        for (const [storage, store] of Object.entries(STORAGES)) {
          const indices = Indices.from(wholes, (whole) => whole + 0.1);
          const target = storage === 'array' ? undefined : store(new Values(9), format);
          const inputs = [store(Values.from(values), format), store(indices, indexFormat)];
          const [{ shape, data }] = await model.run(inputs, { into: [target] });
          const picked = target ? await readBack(target, Values, 9) : [...new Values(data.buffer)];
          all[`${type} by ${indexType}, ${precision}, ${storage}`] = { shape, picked };
        }
        model.dispose();
      }
    }
    return { halves: [...values], results: all };
  }, picks);
  assert.equal(Object.keys(results).length, 24);
  for (const [name, result] of Object.entries(results)) {
    assert.deepEqual(result, { shape: [1, 1, 9, 1], picked: picks.map((pick) => halves[pick]) }, name);
  }
});

test('every float16 goes in as it is, and floats come out as the nearest one', async () => {
  const wrong = await inPage(async ({ F32, input, modelOf, node, onGpu, runOnce }) => {
    const cast = async (from, to, data) => {
      const { bytes } = modelOf([node('CAST', [input(from, [-1], [])], to)]);
      return (await runOnce(onGpu(bytes, { precision: 'f16' }), [data]))[0].data;
    };
    const differing = (got, want) => want.findIndex((value, at) => !Object.is(got[at], value));
    const bits = new Uint16Array(65536).map((_, at) => at);
    const exact = Float32Array.from(new Float16Array(bits.buffer));
    // Halfway to the next half, and just beside that.
    const between = Float32Array.from(
      [0, 1e-7, -1e-7].flatMap((off) => [...exact].map((x, at) => ((x + exact[at + 1]) / 2) * (1 + off))),
    );
    const floats = Float32Array.from([...exact, ...between, 65519.99, 65520, -1e9, 1e-30]);
    const narrowed = new Float16Array((await cast(F32, 'float16', floats)).buffer);
    return [differing(await cast('float16', F32, bits), exact), differing(narrowed, Float16Array.from(floats))];
  });
  assert.deepEqual(wrong, [-1, -1]);
});

test("in f16, values beyond a half's range saturate, and weights and indices beyond it are kept", async () => {
  const result = await inPage(async ({ F32, constant, input, modelOf, node, one, onGpu, runOnce, tensor }) => {
    const run = async (nodes) => {
      const { bytes, inputs } = modelOf(nodes);
      return [...(await runOnce(onGpu(bytes, { precision: 'f16' }), inputs))[0].data];
    };
    const [squares, sums] = [tensor(F32), tensor(F32)];
    const table = constant(
      'int32',
      [5000],
      Array.from({ length: 5000 }, (_, at) => at),
    );
    return [
      await run([node('SQUARE', [input(F32, [2], [3, 1000])], squares), node('NEG', [squares], F32)]),
      await run([node('FULLY_CONNECTED', [input(F32, [1, 1], [2]), constant(F32, [1, 1], [1e6]), null], F32)]),
      await run([node('ADD', [input(F32, [1], [4000]), one(F32, 99)], sums), node('GATHER', [table, sums], 'int32')]),
    ];
  });
  assert.deepEqual(result, [[-9, -65504], [2e6], [4099]]);
});

test('a view of an odd number of bytes is read from where it starts', async () => {
  const result = await inPage(async ({ input, ints, modelOf, node, onGpu, runOnce }) => {
    const { bytes } = modelOf([node('REVERSE_V2', [input('uint8', [7]), ints(0)], 'uint8')]);
    return [...(await runOnce(onGpu(bytes), [Uint8Array.of(9, 1, 2, 3, 4, 5, 6, 7, 9).subarray(1, 8)]))[0].data];
  });
  assert.deepEqual(result, [7, 6, 5, 4, 3, 2, 1]);
});

test("one run's buffer feeds the next, by name, and only other outputs come back", async () => {
  const result = await inPage(async ({ F32, bufferOf, input, modelOf, node, onGpu, readBack, tensor }) => {
    const x = { ...input(F32, [-1], []), name: 'x' };
    const outputs = ['square', 'negative'].map((name) => tensor(F32, [], { name }));
    const model = await onGpu(
      modelOf([node('SQUARE', [x], outputs[0]), node('NEG', [x], outputs[1])], { outputs }).bytes,
    );
    const buffer = bufferOf(Float32Array.of(1, 2, 3));
    const run = () => model.run({ x: { data: buffer, shape: [3] } }, { into: { square: buffer } });
    const [, { square, negative }] = await Promise.all([run(), run()]);
    model.dispose();
    return { square, negative: [...negative.data], kept: await readBack(buffer, Float32Array, 3) };
  });
  const square = { name: 'square', dtype: 'float32', shape: [3] };
  assert.deepEqual(result, { square, negative: [-1, -4, -9], kept: [1, 16, 81] });
});

test('every kind of image gives its pixels, in the range and at the size that the input has', async () => {
  const pixels = [255, 0, 0, 255, 0, 255, 0, 255, 0, 0, 255, 255, 51, 102, 204, 255];
  const { kinds, ranged, bytes, shrunk, stretched } = await inPage(async (tools, rgba) => {
    const { F32, device, input, ints, modelOf, node, onGpu, replacing, runOnce, textureOf } = tools;
    const read = async (dtype, shape, image) => {
      const model = modelOf([node('RESHAPE', [input(dtype, shape), ints(-1)], dtype)]);
      return [...(await runOnce(onGpu(model.bytes), [image]))[0].data];
    };
    const data = new ImageData(Uint8ClampedArray.from(rgba), 2);
    const canvas = Object.assign(document.createElement('canvas'), { width: 2, height: 2 });
    canvas.getContext('2d').putImageData(data, 0, 0);
    const element = Object.assign(new Image(50, 50), { src: canvas.toDataURL() });
    await element.decode();
    const [texture, frame] = [textureOf('rgba8unorm', [2, 2], data.data), new VideoFrame(canvas, { timestamp: 0 })];
    const images = { texture, data, canvas, element, bitmap: await createImageBitmap(data), frame };
    const all = {};
    for (const [kind, image] of Object.entries(images)) all[kind] = await read(F32, [1, 2, 2, 3], image);
    all.unimported = await replacing(device, 'importExternalTexture', undefined, () => read(F32, [1, 2, 2, 3], frame));
    frame.close();
    return {
      kinds: all,
      ranged: await read(F32, [1, 2, 2, 3], { image: texture, range: [-1, 1] }),
      bytes: await read('uint8', [2, 2, 4], texture),
      shrunk: await read(F32, [1, 1, 1, 3], texture),
      stretched: await read(F32, [1, 2, 4, 1], texture),
    };
  }, pixels);
  const colors = pixels.filter((_, at) => at % 4 < 3).map((value) => value / 255);
  for (const values of Object.values(kinds)) assertNear(values, colors, 1e-3);
  assertNear(
    ranged,
    colors.map((color) => 2 * color - 1),
    1e-6,
  );
  assert.deepEqual(bytes, pixels);
  assertNear(shrunk, [0.3, 0.35, 0.45], 1e-6);
  assertNear(stretched, [1, 0.75, 0.25, 0, 0, 0.05, 0.15, 0.2], 1e-6);
});

test('a video frame goes in and a mask comes out, with no tensor passing through the CPU', async () => {
  const { mask, moved } = await inPage(async (tools) => {
    const { F32, constant, device, input, modelOf, node, onGpu, readBack, textureOf, watching } = tools;
    const operands = [input(F32, [1, 8, 8, 3]), constant(F32, [1, 1, 1, 3], [2, 2, 2]), constant(F32, [1], [-3])];
    const options = { padding: 'SAME', stride_w: 1, stride_h: 1, activation: 'RELU' };
    const model = await onGpu(modelOf([node('CONV_2D', operands, F32, options)]).bytes);
    // Planar, as a camera's frames are: white on the left, and black on the right.
    const planes = new Uint8Array(16 * 16 * 1.5).map((_, at) => (at >= 256 ? 128 : at % 16 < 8 ? 235 : 16));
    const frame = new VideoFrame(planes, { format: 'I420', codedWidth: 16, codedHeight: 16, timestamp: 0 });
    const [target, sizes] = [textureOf('rgba8unorm', [8, 8]), []];
    const run = () => model.run([frame], { into: [target] });
    await watching(
      device.queue,
      'writeBuffer',
      () => sizes.push('upload'),
      () =>
        watching(
          GPUBuffer.prototype,
          'mapAsync',
          function () {
            sizes.push(this.size);
          },
          run,
        ),
    );
    frame.close();
    model.dispose();
    return { mask: await readBack(target, Uint8Array, 32), moved: sizes };
  });
  assert.deepEqual(
    mask,
    Array.from({ length: 256 }, (_, at) => (at % 32 < 16 ? 255 : 0)),
  );
  assert.deepEqual(moved, [16], 'only the report of faults is read');
});

test("an output is drawn over a canvas, at the canvas's size", async () => {
  const drawn = await inPage(async ({ F32, device, input, modelOf, node, onGpu, readBack }) => {
    const model = await onGpu(modelOf([node('NEG', [input(F32, [1, 1, 2, 3])], F32)]).bytes);
    const context = new OffscreenCanvas(4, 1).getContext('webgpu');
    const usage = GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC;
    context.configure({ device, format: 'rgba8unorm', usage });
    const image = context.getCurrentTexture();
    const run = model.run([Float32Array.of(-1, 1, 1, 1, 1, -1)], { into: [{ image, range: [-1, 1] }] });
    const [values] = await Promise.all([readBack(image, Uint8Array, 16), run]);
    model.dispose();
    return values;
  });
  assertNear(drawn, [255, 0, 0, 255, 191, 0, 64, 255, 64, 0, 191, 255, 0, 0, 255, 255], 1);
});

test('a wrong buffer, texture or frame rejects the run with its cause, and the model goes on', async () => {
  const { errors, after } = await inPage(async (tools) => {
    const { F32, bufferOf, failure, input, loadModel, modelOf, newDevice, node, onGpu, runOnce, textureOf } = tools;
    const { bytes } = modelOf([node('NEG', [input(F32, [1, 2, 2, 1])], F32)]);
    const [model, data] = [await onGpu(bytes), Float32Array.of(1, 2, 3, 4)];
    const other = await newDevice();
    const [destroyed, closed] = [
      bufferOf(data),
      new VideoFrame(new Uint8Array(16), { format: 'RGBA', codedWidth: 2, codedHeight: 2, timestamp: 0 }),
    ];
    destroyed.destroy();
    closed.close();
    const runs = [
      model.run([bufferOf(data.subarray(1))]),
      model.run([bufferOf(data, GPUBufferUsage.STORAGE)]),
      model.run([data], { into: [bufferOf(data, GPUBufferUsage.STORAGE)] }),
      model.run([destroyed]),
      model.run([other.createBuffer({ size: 16, usage: GPUBufferUsage.COPY_SRC })]),
      model.run([textureOf('r32sint', [2, 2])]),
      model.run([closed]),
      model.run([{ image: textureOf('r8unorm', [2, 2]), range: [1, 1] }]),
      model.run([data], { into: [new Float32Array(4)] }),
      model.run([data], { into: { nothing: bufferOf(data) } }),
      runOnce(loadModel(bytes), [bufferOf(data)]),
    ];
    const failures = await Promise.all(runs.map(failure));
    other.destroy();
    return { errors: failures, after: [...(await runOnce(model, [data]))[0].data] };
  });
  const causes = [
    /input "t0" is float32\[1,2,2,1\], so it needs a GPUBuffer of 16 bytes, but got 12/,
    /input "t0" needs the usage COPY_SRC/,
    /output "t1" needs the usage COPY_DST/,
    /WebGPU refused: .*destroyed/,
    /WebGPU refused: .*Device/,
    /a texture of integers cannot hold float32/,
    /the image for input "t0" cannot be read/,
    /the range of input "t0" must be two different numbers/,
    /output "t1" can go into a GPUBuffer or a GPUTexture, but got Float32Array/,
    /into must hold places for the outputs \("t1"\)/,
    /needs Float32Array, but got GPUBuffer/,
  ];
  causes.forEach((cause, index) => assert.match(errors[index], RegExp(`^InvalidInputError: .*${cause.source}`)));
  assert.deepEqual(after, [-1, -2, -3, -4]);
});
