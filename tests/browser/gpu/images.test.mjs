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

for (const browser of ['chromium', 'firefox']) {
  describe(browser, { skip: lacksGpu(browser) }, () => {
    const inPage = openPage({}, browser);

    test('ImageData, a canvas and an <img> of any density give all their pixels', async () => {
      const all = await inPage(seen, PIXELS);
      assert.equal(Object.keys(all).length, 7);
      for (const [kind, pixels] of Object.entries(all)) assert.deepEqual(pixels, PIXELS, kind);
    });
  });
}
