// The browser's pictures as inputs on the CPU, here and in a worker, and masks on a canvas.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { PNG } from 'pngjs';
import { photoFile } from '../../scripts/build-demo.mjs';
import { pythonWithPip, reasonToSkip, root } from '../../scripts/toolchain.mjs';
import { ENGINES, serve } from '../support/browser.mjs';
import { inBrowsers } from '../support/installed.mjs';

const SELFIE = path.join(root, 'node_modules/@mediapipe/selfie_segmentation/selfie_segmentation.tflite');

async function everyKind({ loadModel, distance, echo, expected, noisy, shapeOf }) {
  const pixels = noisy(40, 30);
  const data = new ImageData(pixels.data, 40);
  const canvas = Object.assign(document.createElement('canvas'), { width: 40, height: 30 });
  canvas.getContext('2d').putImageData(data, 0, 0);
  const offscreen = new OffscreenCanvas(40, 30);
  offscreen.getContext('2d').putImageData(data, 0, 0);
  const element = Object.assign(new Image(7, 7), { src: canvas.toDataURL() });
  await element.decode();
  const target = { width: 12, height: 12, channels: 3, layout: 'nchw', fit: 'contain' };
  const errors = {};
  for (const worker of [false, true]) {
    const model = await loadModel(echo('float32', shapeOf(target)), { worker, threads: 1 });
    const kinds = { pixels, data, canvas, offscreen, element, bitmap: await createImageBitmap(data) };
    if (globalThis.VideoFrame) kinds.frame = new VideoFrame(canvas, { timestamp: 0 });
    for (const [kind, image] of Object.entries(kinds)) {
      const running = model[worker ? 'run' : 'runSync']([{ image, fit: 'contain' }]);
      image.close?.();
      errors[`${kind}${worker ? ' in a worker' : ''}`] = distance((await running)[0].data, expected(pixels, target));
    }
    model.dispose();
  }
  return errors;
}

async function playingVideo({ loadModel, echo }) {
  const canvas = Object.assign(document.createElement('canvas'), { width: 64, height: 48 });
  const context = canvas.getContext('2d');
  const painting = setInterval(() => {
    context.fillStyle = 'black';
    context.fillRect(0, 0, 64, 48);
    context.fillStyle = 'white';
    context.fillRect(32, 0, 32, 48);
  }, 20);
  const video = Object.assign(document.createElement('video'), { muted: true, srcObject: canvas.captureStream() });
  await video.play();
  const rows = [];
  for (const worker of [false, true]) {
    const model = await loadModel(echo('float32', [1, 1, 8, 1]), { worker, threads: 1 });
    rows.push([...(await model.run([video]))[0].data].map(Math.round));
    model.dispose();
  }
  clearInterval(painting);
  return rows;
}

async function unreadable({ loadModel, echo }, foreignUrl) {
  const foreign = Object.assign(new Image(), { src: foreignUrl });
  await foreign.decode();
  const closed = await createImageBitmap(new ImageData(2, 2));
  closed.close();
  const failures = [];
  for (const worker of [false, true]) {
    const model = await loadModel(echo('uint8', [1, 1, 1, 1]), { worker, threads: 1 });
    for (const image of [document.createElement('video'), new Image(), closed, foreign]) {
      failures.push(await model.run([image]).catch(String));
    }
    failures.push((await model.run([new ImageData(2, 2)]))[0].data[0]);
    model.dispose();
  }
  return failures;
}

function masks({ drawMask }) {
  const drawn = (size, mask, options) => {
    const canvas = Object.assign(document.createElement('canvas'), size);
    const context = canvas.getContext('2d');
    context.fillRect(0, 0, 99, 99);
    drawMask(canvas, mask, options);
    return [...context.getImageData(0, 0, size.width, size.height).data];
  };
  const alphas = (...args) => drawn(...args).filter((_, at) => at % 4 === 3);
  const floats = (shape, values) => ({ dtype: 'float32', shape, data: Float32Array.from(values) });
  const pair = { width: 2, height: 1 };
  const rows = floats([1, 4, 2, 1], [1, 1, 0, 1, 1, 0, 1, 1]);
  let refusal;
  try {
    alphas(pair, floats([1, 1, 2, 2], [0, 0, 0, 0]));
  } catch (error) {
    refusal = String(error);
  }
  return {
    colored: drawn(pair, floats([1, 1, 2, 1], [1, 0]), { color: [255, 0, 51] }),
    ranged: alphas(pair, floats([1, 2], [-3, 9]), { range: [-5, 5] }),
    bytes: alphas(pair, { dtype: 'int8', shape: [1, 2], data: Int8Array.of(-128, 0) }),
    halves: alphas(pair, { dtype: 'float16', shape: [1, 2], data: Uint16Array.of(0x3c00, 0x3400) }),
    interleaved: alphas(pair, floats([1, 1, 2, 2], [0, 1, 1, 0]), { channel: 1 }),
    planar: alphas(pair, floats([1, 2, 1, 2], [1, 1, 0, 1]), { channel: 1, layout: 'nchw' }),
    scaled: alphas({ width: 4, height: 2 }, floats([1, 1], [1])),
    contained: alphas({ width: 2, height: 2 }, rows, { fit: 'contain' }),
    covered: alphas({ width: 4, height: 1 }, floats([1, 2], [1, 1]), { fit: 'cover' }),
    refusal,
  };
}

/** Gives the mask's opacity at some points of the photo. */
async function segment({ loadModel, drawMask }, points) {
  const photo = Object.assign(new Image(), { src: '/photo.png' });
  const [model] = await Promise.all([loadModel('/selfie.tflite', { threads: 1 }), photo.decode()]);
  const canvas = new OffscreenCanvas(photo.width, photo.height);
  drawMask(canvas, (await model.run([photo]))[0]);
  const { data } = canvas.getContext('2d').getImageData(0, 0, photo.width, photo.height);
  return points.map(([x, y]) => data[4 * (y * photo.width + x) + 3]);
}

inBrowsers(ENGINES, (inPage, site) => {
  test('every kind of picture gives the same values, and is read before the call returns', async () => {
    const errors = await inPage(everyKind);
    assert.ok(Object.keys(errors).length >= 12);
    for (const [kind, error] of Object.entries(errors)) assert.ok(error < 2e-4, `${kind} is off by ${error}`);
  });

  // WebKitGTK leaves video to GStreamer's plugins, which the tests do not install.
  test('a playing video gives its frame', { skip: site.name === 'webkit' }, async () => {
    assert.deepEqual(await inPage(playingVideo), Array(2).fill([0, 0, 0, 0, 1, 1, 1, 1]));
  });

  test('a picture that is empty, closed or from another origin is refused, and the model goes on', async (t) => {
    const headers = { 'Cross-Origin-Resource-Policy': 'cross-origin' };
    const other = await serve({ pages: { '/photo.png': PNG.sync.write(new PNG({ width: 2, height: 2 })) }, headers });
    t.after(other.close);
    const failures = await inPage(unreadable, `${other.url}/photo.png`);
    assert.deepEqual(
      failures.map((own) => own && own.startsWith('InvalidInputError: the image for input "t0" cannot be read: ')),
      [true, true, true, true, 0, true, true, true, true, 0],
      String(failures),
    );
  });

  test("a mask replaces a canvas's content, in any dtype, layout and fit", async () => {
    assert.deepEqual(await inPage(masks), {
      colored: [255, 0, 51, 255, 0, 0, 0, 0],
      ranged: [51, 255],
      bytes: [0, 128],
      halves: [255, 64],
      interleaved: [255, 0],
      planar: [0, 255],
      scaled: Array(8).fill(255),
      contained: [0, 255, 255, 0],
      covered: [0, 255, 255, 0],
      refusal: "InvalidInputError: channel must be one of the mask's, from 0 to 1, but is undefined",
    });
  });

  test('selfie segmentation finds the person in a photo', { skip: reasonToSkip(pythonWithPip) }, async () => {
    Object.assign(site.pages, {
      '/photo.png': fs.readFileSync(photoFile()),
      '/selfie.tflite': fs.readFileSync(SELFIE),
    });
    const [face, corner] = await inPage(segment, [
      [224, 122],
      [500, 10],
    ]);
    assert.ok(face > 250 && corner < 5, `${face} on the face, and ${corner} in a corner`);
  });
});
