// Real applications of tfjs-backend-wasm, unchanged, with the package installed under that name.
import { build } from 'esbuild';
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { photoFile } from '../../scripts/build-demo.mjs';
import { reasonToSkip } from '../../scripts/toolchain.mjs';
import { ISOLATED, launch, serve, visit } from '../support/browser.mjs';
import { installPackage } from '../support/package.mjs';
import { assertOnFace } from '../support/photo.mjs';

const PHOTO = `const photo = Object.assign(new Image(), { src: '/photo.png' }); await photo.decode();`;
/** The official backend has no FFT, so this tells the two apart. */
const BACKEND = `[tf.getBackend(), Boolean(tf.getKernel('FFT', 'wasm'))]`;

const APPLICATIONS = {
  human: `import { Human } from './node_modules/@vladmandic/human/dist/human.esm-nobundle.js';
    ${PHOTO}
    const human = new Human({
      backend: 'wasm',
      debug: false,
      modelBasePath: '/node_modules/@vladmandic/human/models/',
      filter: { enabled: false },
    });
    const { tf } = human;
    const { face, body, error } = await human.detect(photo);
    globalThis.result = {
      error,
      backend: ${BACKEND},
      boxes: face.map(({ box }) => box),
      points: face[0]?.mesh.length,
      mood: face[0]?.emotion[0].emotion,
      bodies: body.length,
    };`,
  'face-api': `import * as faceapi from '@vladmandic/face-api/dist/face-api.esm-nobundle.js';
    ${PHOTO}
    const { tf, nets } = faceapi;
    await tf.setBackend('wasm');
    for (const net of [nets.ssdMobilenetv1, nets.faceLandmark68Net, nets.faceExpressionNet]) {
      await net.loadFromUri('/node_modules/@vladmandic/face-api/model');
    }
    const faces = await faceapi.detectAllFaces(photo).withFaceLandmarks().withFaceExpressions();
    globalThis.result = {
      backend: ${BACKEND},
      boxes: faces.map(({ detection: { box } }) => [box.x, box.y, box.width, box.height]),
      points: faces[0]?.landmarks.positions.length,
      mood: faces[0]?.expressions.asSortedArray()[0].expression,
    };`,
};

const project = installPackage({
  name: '@tensorflow/tfjs-backend-wasm',
  packages: ['', '-core', '-converter', '-backend-cpu', '-backend-webgl', '-backend-webgpu'].map(
    (part) => `@tensorflow/tfjs${part}`,
  ),
  copies: ['@vladmandic/human', '@vladmandic/face-api'],
});
// Both probe for WebGL, which takes long in software.
const browser = await launch('chromium', ['--disable-3d-apis']);
after(() => browser.close());

async function run(name) {
  const stdin = { contents: APPLICATIONS[name], resolveDir: project };
  const { outputFiles } = await build({ stdin, bundle: true, format: 'esm', write: false });
  const pages = {
    '/index.html': '<!doctype html><meta charset="utf-8"><script type="module" src="app.js"></script>',
    '/app.js': outputFiles[0].text,
    '/photo.png': fs.readFileSync(photoFile()),
  };
  const server = await serve({ folders: { '/': project }, pages, headers: ISOLATED });
  const { result } = await visit(browser, server.url).finally(server.close);
  assert.deepEqual(result.backend, ['wasm', true]);
  assert.equal(result.boxes.length, 1, result.error);
  assertOnFace(result.boxes[0]);
  assert.equal(result.mood, 'happy');
  return result;
}

test('Human finds the face, its mesh and the body', { skip: reasonToSkip(photoFile) }, async () => {
  const { points, bodies } = await run('human');
  assert.deepEqual({ points, bodies }, { points: 478, bodies: 1 });
});

test('face-api finds the face and its landmarks', { skip: reasonToSkip(photoFile) }, async () => {
  assert.equal((await run('face-api')).points, 68);
});
