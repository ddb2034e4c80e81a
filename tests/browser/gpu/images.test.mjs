// The images that browsers treat differently, in Chromium and in Firefox.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { lacksGpu, openPage } from '../../support/gpu/session.mjs';

/** 4 by 4 opaque pixels, all different. */
const PIXELS = Array.from({ length: 64 }, (_, at) => (at % 4 === 3 ? 255 : 4 * at));

/** Runs in the page. Gives the bytes that a model of 4 by 4 pixels sees of each kind of image. */
async function seen({ input, ints, modelOf, node, onGpu }, rgba) {
  const data = new ImageData(Uint8ClampedArray.from(rgba), 4);
  const canvas = Object.assign(document.createElement('canvas'), { width: 4, height: 4 });
  canvas.getContext('2d').putImageData(data, 0, 0);
  const url = canvas.toDataURL();
  const picture = document.createElement('picture');
  picture.append(Object.assign(document.createElement('source'), { srcset: `${url} 2x` }), new Image());
  const elements = {
    src: Object.assign(new Image(), { src: url }),
    'srcset at 2x': Object.assign(new Image(), { srcset: `${url} 2x` }),
    'srcset at 0.5x': Object.assign(new Image(), { srcset: `${url} 0.5x` }),
    'srcset by width': Object.assign(new Image(), { sizes: '2px', srcset: `${url} 4w` }),
    picture: picture.lastChild,
  };
  await Promise.all(Object.values(elements).map((image) => new Promise((resolve) => (image.onload = resolve))));
  const model = await onGpu(modelOf([node('RESHAPE', [input('uint8', [1, 4, 4, 4]), ints(-1)], 'uint8')]).bytes);
  const all = {};
  for (const [kind, image] of Object.entries({ data, canvas, ...elements })) {
    all[kind] = [...(await model.run([image]))[0].data];
  }
  model.dispose();
  return all;
}

/** Runs in the page. Gives each problem's largest difference between the GPU and the CPU. */
async function differences({ loadModel, onGpu, quantized }) {
  const { distance, echo, noisy, problems, shapeOf } = await import('/tests/support/images.mjs');
  const [mean, std] = [
    [0.4, 0.5, 0.6, 0.7],
    [0.5, 1, 2, 4],
  ];
  const frame = { size: [1280, 720], target: { width: 32, height: 32, channels: 3, fit: 'cover' } };
  const errors = { floats: [], bytes: [] };
  for (const [kind, type] of [
    ['floats', 'float32'],
    ['bytes', quantized('int8', 1 / 150, 9)],
  ]) {
    const bytes = echo(type, [1, -1, -1, -1]);
    const [gpu, cpu] = await Promise.all([onGpu(bytes), loadModel(bytes, { threads: 1 })]);
    for (const { size, target } of [...problems(24), frame]) {
      const { layout, fit, channels } = target;
      const moments = { mean: mean.slice(0, channels), std: std.slice(0, channels) };
      const inputs = [{ image: noisy(...size), layout, fit, shape: shapeOf(target), ...moments }];
      errors[kind].push(distance((await gpu.run(inputs))[0].data, [...cpu.runSync(inputs)[0].data]));
    }
    gpu.dispose();
  }
  return errors;
}

/** Runs in the page. */
async function inWorker({ loadModel, runOnce }, rgba) {
  const { echo } = await import('/tests/support/images.mjs');
  const model = await loadModel(echo('uint8', [1, 4, 4, 4]), { device: 'webgpu', worker: true });
  const bitmap = await createImageBitmap(new ImageData(Uint8ClampedArray.from(rgba), 4));
  return [model.device, [...(await runOnce(model, [bitmap]))[0].data]];
}

for (const browser of ['chromium', 'firefox']) {
  describe(browser, { skip: lacksGpu(browser) }, () => {
    const inPage = openPage({}, browser);

    test('ImageData, a canvas and an <img> of any density give all their pixels', async () => {
      const all = await inPage(seen, PIXELS);
      assert.equal(Object.keys(all).length, 7);
      for (const [kind, pixels] of Object.entries(all)) assert.deepEqual(pixels, PIXELS, kind);
    });

    test('a picture fills a tensor as on the CPU, in every layout and fit', async () => {
      const { floats, bytes } = await inPage(differences);
      assert.ok(floats.length === 25 && Math.max(...floats) < 4e-4, String(floats));
      assert.ok(Math.max(...bytes) <= 1, String(bytes));
    });

    test("a model in a worker takes a picture on the worker's GPU", async () => {
      assert.deepEqual(await inPage(inWorker, PIXELS), ['webgpu', PIXELS]);
    });
  });
}
