// Real models on the GPU: MediaPipe's against the CPU, and the float ones of WHIPPET_MODELS against their golden files.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { root } from '../../../scripts/toolchain.mjs';
import { openPage } from '../../support/gpu/session.mjs';

/** As a share of an output's largest value. docs/webgpu.md states these. */
const F16_TOLERANCE = 1e-2;
const F16_EXCEPTIONS = {
  // On noise it finds nobody, and magnifies any rounding: LiteRT's own float32 kernels differ by 3e-4 in its mask.
  'pose_landmark_lite.json': [0.03, 0.5, 0.3, 0.02, 0.02],
  // The mask is a sigmoid's tail, all below 1e-9. The second output, before the sigmoid, has the usual tolerance.
  'selfie_segmentation.json': [0.1],
  'selfie_segmentation_taps.json': [0.1],
};

const models = process.env.WHIPPET_MODELS;
const corpus = models ? { '/models/': models, '/golden/': path.join(models, '..', 'golden') } : {};
const inPage = openPage({ '/mediapipe/': path.join(root, 'node_modules', '@mediapipe'), ...corpus });

test("MediaPipe's face detector agrees with the CPU", async () => {
  const { f32, f16 } = await inPage(async ({ errorsOf, noise }) => {
    const bytes = await (await fetch('/mediapipe/face_detection/face_detection_short_range.tflite')).arrayBuffer();
    return errorsOf({ bytes, inputs: [noise({ dtype: 'float32', shape: [1, 128, 128, 3] }, 0)] });
  });
  assert.ok(f32 <= 2e-5 && f16 <= F16_TOLERANCE, `${f32} off in f32, and ${f16} in f16`);
});

const isFloatWithoutState = (file) => !/int8|int16|lstm/.test(file);

for (const file of models ? fs.readdirSync(corpus['/golden/']).filter(isFloatWithoutState) : []) {
  test(`${path.parse(file).name} passes its golden file in f32, and is close in f16`, async (context) => {
    const { faults, f16 } = await inPage(async ({ checkModel, decode, errorOf, noise, onGpu, runOnce }, name) => {
      const golden = await (await fetch(`/golden/${name}`)).json();
      const model = await onGpu(`/models/${golden.model}`);
      const mismatches = await checkModel(model, golden).finally(() => model.dispose());
      const halved = await runOnce(onGpu(`/models/${golden.model}`, { precision: 'f16' }), golden.inputs.map(noise));
      const wanted = golden.outputs.map((output) => ({ ...output, data: decode(output.dtype, output.data) }));
      return { faults: mismatches, f16: halved.map((output, index) => errorOf([output], [wanted[index]])) };
    }, file);
    context.diagnostic(`each output's error in f16: ${f16.map((error) => error.toExponential(1)).join(', ')}`);
    assert.deepEqual(faults, []);
    assert.deepEqual(
      f16.filter((error, index) => error > (F16_EXCEPTIONS[file]?.[index] ?? F16_TOLERANCE)),
      [],
    );
  });
}
