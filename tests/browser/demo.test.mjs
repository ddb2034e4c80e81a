// The demo, built and driven as a visitor would, from a sub-path of a static host.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, describe, test } from 'node:test';
import { buildDemo, photoFile } from '../../scripts/build-demo.mjs';
import { reasonToSkip, root } from '../../scripts/toolchain.mjs';
import { MODEL } from '../support/app.mjs';
import { ISOLATED, lacks, launch, retryStalls, serve } from '../support/browser.mjs';
import { assertOnFace } from '../support/photo.mjs';

const site = path.join(root, 'build', 'www-under-test');
fs.rmSync(site, { recursive: true, force: true });
await buildDemo(site);

const FAKE_CAMERA = ['--use-fake-device-for-media-stream', '--use-fake-ui-for-media-stream'];

const textOf = (page, selector) => page.$eval(selector, (found) => found.textContent);

/** Waits until a line of status matches, or shows a problem. */
async function expectStatus(page, selector, pattern) {
  const settled = (query, source) => {
    const status = document.querySelector(query);
    return new RegExp(source).test(status.textContent) || status.matches('.problem');
  };
  await page.waitForFunction(settled, { timeout: 180_000, polling: 100 }, selector, pattern.source);
  assert.match(await textOf(page, selector), pattern);
}

async function assertFaceIsMarked(page) {
  const boxes = await page.$$eval('.face', (faces) => {
    const picture = document.querySelector('#picture').getBoundingClientRect();
    return faces.map((face) => {
      const { x, y, width, height } = face.getBoundingClientRect();
      return [x - picture.x, y - picture.y, width, height].map((value) => (512 * value) / picture.width);
    });
  });
  assert.equal(boxes.length, 1);
  assertOnFace(boxes[0]);
}

const drop = (page, name, bytes) =>
  page.evaluate(
    (file, base64) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], file));
      document.dispatchEvent(Object.defineProperty(new Event('drop'), 'dataTransfer', { value: dataTransfer }));
    },
    name,
    bytes.toString('base64'),
  );

for (const name of ['chromium', 'firefox']) {
  describe(name, { skip: lacks(name) || reasonToSkip(photoFile) }, () => {
    const isChromium = name === 'chromium';
    let browser;
    before(async () => (browser = await launch(name, isChromium ? [...FAKE_CAMERA, '--enable-unsafe-webgpu'] : [])));
    after(() => browser.close());

    async function open(t, headers = ISOLATED) {
      const server = await serve({ folders: { '/some/path/': site }, headers });
      const page = await browser.newPage();
      t.after(() => page.close().finally(server.close));
      await page.goto(`${server.url}/some/path/`);
      await expectStatus(page, '#vision-status', /Found 1 face/);
      return page;
    }

    const testInBoth = (title, body) => test(title, (t) => retryStalls(name, () => body(t)));

    testInBoth('it opens on the face, with the person cut out of the background', async (t) => {
      const page = await open(t);
      await assertFaceIsMarked(page);
      const opacity = (x, y) =>
        page.$eval('#people', (canvas, at) => canvas.getContext('2d').getImageData(...at, 1, 1).data[3], [x, y]);
      assert.ok((await opacity(225, 120)) > 240, 'the face is kept');
      assert.ok((await opacity(480, 30)) < 15, 'the wall is not');
      assert.match(await textOf(page, '#build'), /-threads$/);
    });

    testInBoth('without isolation it says why there is one thread, and it fits a phone', async (t) => {
      const page = await open(t, {});
      assert.equal(await textOf(page, '#threads'), '1');
      assert.match(await textOf(page, '#threads-note'), /not cross-origin isolated/);
      await page.setViewport({ width: 360, height: 720 });
      await assertFaceIsMarked(page);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    });

    testInBoth('a dropped model is described and profiled, and another file gets its reason', async (t) => {
      const page = await open(t);
      await drop(page, '<b>face.tflite', fs.readFileSync(MODEL));
      await expectStatus(page, '#inspect-status', /^<b>face.tflite runs in/);
      assert.match(await textOf(page, '#inputs'), /float32 · 1 × 128 × 128 × 3/);
      assert.match(await textOf(page, '#outputs'), /regressors.*classificators/);
      assert.match(await textOf(page, '#profile'), /CONV_2D × \d+/);
      await drop(page, 'page.tflite', Buffer.from('<!doctype html><title>Not found</title>'));
      await expectStatus(page, '#inspect-status', /cannot run: .*HTML/);
    });

    // The rest needs Chromium's fake camera and software GPU, or takes too long to do twice.
    if (!isChromium) return;

    test('the race starts by keyboard, and times both sides of every heat', async (t) => {
      const page = await open(t);
      await page.focus('#race');
      await page.keyboard.press('Enter');
      await expectStatus(page, '#race-status', /Finished/);
      const heats = await page.$$eval('.heat', (cards) => cards.map((card) => card.textContent));
      assert.equal(heats.length, 4);
      for (const heat of heats) assert.match(heat, /Whippet[\d.]+ ms(LiteRT.js|tfjs-backend-wasm)[\d.]+ ms/);
    });

    test('the camera replaces the photo until it is stopped', async (t) => {
      const page = await open(t);
      await page.click('#camera');
      await expectStatus(page, '#vision-status', /camera is on/);
      await page.waitForFunction(() => document.querySelector('#people').width === 640);
      await page.click('#camera');
      await expectStatus(page, '#vision-status', /Found 1 face/);
      await assertFaceIsMarked(page);
    });

    test('WebGPU finds the same face', async (t) => {
      const page = await open(t);
      await page.$eval('#vision-status', (status) => status.replaceChildren());
      await page.select('#device', 'webgpu');
      await expectStatus(page, '#vision-status', /Found 1 face/);
      assert.equal(await textOf(page, '#build'), 'WebGPU');
      await assertFaceIsMarked(page);
    });
  });
}
