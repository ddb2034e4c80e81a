// Times what a camera's frame costs before a model sees it, as a share of selfie segmentation's run. It runs in Node.
//
//   node bench/images.mjs [--threads=1]
import path from 'node:path';
import { parseArgs } from 'node:util';
import { requireBuild, root } from '../scripts/toolchain.mjs';
import { graph, input, node } from '../tests/support/cases/define.mjs';
import { noisy } from '../tests/support/images.mjs';
import { writeModel } from '../tests/support/model.mjs';

const SELFIE = path.join(root, 'node_modules/@mediapipe/selfie_segmentation/selfie_segmentation.tflite');
const LAPS = 200;

requireBuild();
const { loadModel } = await import('../dist/lite.js');
const { values } = parseArgs({ options: { threads: { type: 'string', default: '1' } } });
const options = { threads: Number(values.threads) };

/** A whole run of a model that gives only its input's shape. */
async function conversion([width, height], dtype, shape, fit) {
  const bytes = writeModel(graph([node('SHAPE', [input(dtype, shape)], 'int32')]));
  const [model, image] = [await loadModel(bytes, options), noisy(width, height)];
  return [`${width}x${height} to ${dtype}[${shape}], ${fit}`, () => model.runSync([{ image, fit }])];
}

const selfie = await loadModel(SELFIE, options);
const tensor = new Float32Array(256 * 256 * 3).fill(0.5);
const contestants = [
  ['selfie segmentation, from a tensor', () => selfie.runSync([tensor])],
  await conversion([1280, 720], 'float32', [1, 256, 256, 3], 'stretch'),
  await conversion([1280, 720], 'float32', [1, 3, 256, 256], 'contain'),
  await conversion([1280, 720], 'uint8', [1, 256, 256, 3], 'cover'),
  await conversion([640, 480], 'float32', [1, 256, 256, 3], 'stretch'),
];

const best = contestants.map(() => Infinity);
for (let lap = 0; lap < LAPS; lap++) {
  contestants.forEach(([, run], index) => {
    const start = performance.now();
    run();
    best[index] = Math.min(best[index], performance.now() - start);
  });
}
console.log(`The best of ${LAPS} alternating runs, on ${selfie.threads} thread(s) of the build ${selfie.build}`);
const row = (ms) => ({ ms: Number(ms.toFixed(2)), share: Number((ms / best[0]).toFixed(2)) });
console.table(Object.fromEntries(contestants.map(([name], index) => [name, row(best[index])])));
