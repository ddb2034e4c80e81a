// The first section: photos and the camera.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { PNG } from 'pngjs';
import { photoFile } from '../../../scripts/build-demo.mjs';
import { assertOnFace } from '../../support/photo.mjs';
import { refuse, SITE, stall } from './visitor.mjs';

const SEGMENTER = 'models/selfie_segmentation.tflite';

/** The boxes that are marked, from left to right, in the picture's pixels. */
const marks = ({ page }) =>
  page.$$eval('.face', (faces) => {
    const picture = document.querySelector('#picture').getBoundingClientRect();
    const scale = document.querySelector('#people').width / picture.width;
    const boxes = faces.map((face) => face.getBoundingClientRect());
    return boxes
      .map(({ x, y, width, height }) => [x - picture.x, y - picture.y, width, height].map((value) => scale * value))
      .toSorted((a, b) => a[0] - b[0]);
  });

async function expectPortrait(visit) {
  await visit.expect('vision', /Found 1 face/);
  assertOnFace((await marks(visit))[0]);
}

const pictureWidth = ({ page }) => page.$eval('#people', (canvas) => canvas.width);

const dropPortrait = (visit) => visit.drop(['portrait.png', fs.readFileSync(photoFile()), 'image/png']);

/** Drops a grey picture with copies of the portrait, each `[x, y, side]`. */
async function dropCollage(visit, width, height, copies) {
  const bytes = await visit.page.evaluate(
    async (size, places) => {
      const portrait = await createImageBitmap(await (await fetch('sample.png')).blob());
      const context = new OffscreenCanvas(...size).getContext('2d');
      Object.assign(context, { fillStyle: 'grey', imageSmoothingQuality: 'high' }).fillRect(0, 0, ...size);
      for (const [x, y, side] of places) context.drawImage(portrait, x, y, side, side);
      return [...new Uint8Array(await (await context.canvas.convertToBlob({ type: 'image/jpeg' })).arrayBuffer())];
    },
    [width, height],
    copies,
  );
  await visit.drop(['collage.jpg', bytes, 'image/jpeg']);
}

async function expectCollage(visit, copies, shrunk = 1) {
  await visit.expect('vision', new RegExp(`Found ${copies.length} face`));
  for (const [index, [x, y, width, height]] of (await marks(visit)).entries()) {
    const [left, top, side] = copies[index].map((value) => value * shrunk);
    assertOnFace([x - left, y - top, width, height].map((value) => (512 * value) / side));
  }
}

/** The answers of a host that refuses the script of Whippet's worker. */
function refuseWorker() {
  const script = fs.readdirSync(path.join(SITE, 'chunks')).find((file) => file.startsWith('host-text'));
  return { [`chunks/${script}`]: refuse };
}

/** In the page: keeps the camera's track, and holds the browser's answer back while `openPrompt` is pending. */
function watchCamera() {
  const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    await globalThis.openPrompt;
    const stream = await ask(constraints);
    [globalThis.track] = stream.getTracks();
    return stream;
  };
}

async function startCamera(visit) {
  await visit.click('#camera');
  await visit.expect('vision', /camera is on/);
  await visit.until(() => document.querySelector('#people').width === 640);
}

export function testVision({ inBoth, inChromium }) {
  inBoth('it opens on the face, with the person cut out, and has fetched no other model', {}, async (visit) => {
    await expectPortrait(visit);
    const opacity = (...at) =>
      visit.page.$eval('#people', (canvas, xy) => canvas.getContext('2d').getImageData(...xy, 1, 1).data[3], at);
    assert.ok((await opacity(225, 120)) > 240, 'the face is kept');
    assert.ok((await opacity(480, 30)) < 15, 'the wall is not');
    assert.match(await visit.text('#build'), /-threads$/);
    const large = new Set(visit.requests.filter((file) => /^(models|peers|downloads\/\w+)\//.test(file)));
    assert.deepEqual(large, new Set(['models/face_detection_full_range_sparse.tflite', SEGMENTER]));
    assert.doesNotMatch(await visit.text('#use'), /npm install whippet-ml/);
    assert.match(await visit.text('#use'), /npm pack/);

    visit.answer(SEGMENTER, (request) => request.destroy());
    await visit.page.reload();
    await expectPortrait(visit);
  });

  inBoth('without isolation it says why there is one thread, and it fits a phone', { headers: {} }, async (visit) => {
    await visit.assertFitsPhone();
    await expectPortrait(visit);
    assert.equal(await visit.text('#threads'), '1');
    assert.match(await visit.text('#threads-note'), /not cross-origin isolated/);
  });

  inBoth('at the most blur, nothing sharp shows at the edges', {}, async (visit) => {
    await expectPortrait(visit);
    const stripes = new PNG({ width: 256, height: 256 });
    stripes.data.forEach((_, at) => (stripes.data[at] = at % 4 === 3 || (at >> 2) % 8 < 4 ? 255 : 0));
    await visit.drop(['stripes.png', PNG.sync.write(stripes), 'image/png']);
    await visit.expect('vision', /Found no faces/);
    await visit.page.focus('#blur');
    await visit.page.keyboard.press('End');
    const { data, width, height } = PNG.sync.read(Buffer.from(await (await visit.page.$('#picture')).screenshot()));
    // The corners are rounded.
    for (const y of [2, height - 3]) {
      const reds = Array.from({ length: width - 60 }, (_, x) => data[4 * (y * width + 30 + x)]);
      assert.ok(
        reds.every((red) => Math.abs(red - 128) < 16),
        `row ${y} goes from ${Math.min(...reds)} to ${Math.max(...reds)}`,
      );
    }
  });

  inChromium('it finds a row of five faces, and a distant one in a large photo', {}, async (visit) => {
    await expectPortrait(visit);
    const row = [0, 1, 2, 3, 4].map((index) => [300 * index, 0, 300]);
    await dropCollage(visit, 1500, 300, row);
    await expectCollage(visit, row);
    const distant = [[2900, 1700, 400]];
    await dropCollage(visit, 4000, 3000, distant);
    await visit.expect('vision', /Reading the picture|Looking for faces/);
    assert.ok(await (await visit.page.$('#vision-activity progress')).isVisible());
    await expectCollage(visit, distant, 1600 / 4000);
    await visit.drop(['<b>notes.png', 'not a picture', 'image/png']);
    await visit.expect('vision', /^<b>notes.png could not be analysed: it is not a picture/);
  });

  inChromium(
    'after a failed download a photo says so, and a second try works',
    { answers: { [SEGMENTER]: refuse } },
    async (visit) => {
      await visit.expect('vision', /HTTP 503/);
      await dropPortrait(visit);
      await visit.expect('vision', /^portrait.png could not be analysed: .*HTTP 503/);
      visit.answer(SEGMENTER, stall);
      await visit.click('#vision-activity .retry');
      await visit.expect('vision', /Loading the models/);
      await visit.click('#vision-activity .cancel');
      await visit.expect('vision', /Cancelled/);
      visit.answer(SEGMENTER);
      await dropPortrait(visit);
      await expectPortrait(visit);
    },
  );

  inBoth(
    'after a failed download of the worker, its button brings the section back',
    { answers: refuseWorker() },
    async (visit) => {
      await visit.expect('vision', /a part of Whippet could not be downloaded/);
      for (const file in refuseWorker()) visit.answer(file);
      await Promise.all([visit.page.waitForNavigation(), visit.click('#vision-activity .retry')]);
      await expectPortrait(visit);
    },
  );

  inChromium(
    'the camera gives the visitor’s photo back when it is stopped, unplugged or in the way of the race',
    { prepare: watchCamera },
    async (visit) => {
      await expectPortrait(visit);
      const copies = [[100, 0, 300]];
      await dropCollage(visit, 500, 300, copies);
      await expectCollage(visit, copies);
      const endings = [
        [() => visit.click('#camera'), /^Found/],
        [
          () => visit.page.evaluate(() => track.dispatchEvent(new Event('ended'))),
          /^The camera was disconnected. Found/,
        ],
        [() => visit.click('#race'), /^Found/],
      ];
      for (const [end, status] of endings) {
        await startCamera(visit);
        await end();
        await visit.expect('vision', status);
        assert.equal(await pictureWidth(visit), 500);
        await expectCollage(visit, copies);
        assert.equal(await visit.page.evaluate(() => track.readyState), 'ended');
        assert.equal(await visit.text('#camera'), 'Use the camera');
      }
    },
  );

  inChromium('a photo is taken while the browser asks about the camera', { prepare: watchCamera }, async (visit) => {
    await expectPortrait(visit);
    await visit.page.evaluate(() => void (globalThis.openPrompt = new Promise((allow) => (globalThis.allow = allow))));
    await visit.click('#camera');
    await visit.expect('vision', /Waiting for the camera/);
    await dropPortrait(visit);
    await expectPortrait(visit);
    await visit.page.evaluate(() => allow());
    await visit.until(() => globalThis.track?.readyState === 'ended');
    assert.equal(await pictureWidth(visit), 512);
  });

  inChromium('WebGPU finds the same face', {}, async (visit) => {
    await expectPortrait(visit);
    // It is too small for tiles, each of which takes a software GPU a second.
    const copies = [[0, 0, 360]];
    await dropCollage(visit, 360, 360, copies);
    await expectCollage(visit, copies);
    await visit.page.select('#device', 'webgpu');
    await expectCollage(visit, copies);
    assert.equal(await visit.text('#build'), 'WebGPU');
  });
}
