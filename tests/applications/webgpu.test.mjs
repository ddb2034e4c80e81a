// Real ONNX models on WebGPU, against the CPU. SwiftShader is slow, so their inputs are small.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { distance } from '../../bench/compare.mjs';
import { exported, fromHub, MODELS } from '../../scripts/onnx-models.mjs';
import { openPage } from '../support/gpu/session.mjs';

const inPage = openPage({ '/models/': MODELS });

/** Each run has, by name, the type, the values and the shape of each input. */
async function assertLikeCpu(t, model, runs) {
  const outcome = await inPage(
    async (_, url, allFeeds) => {
      const { InferenceSession, Tensor } = await import('/dist/ort.js');
      const results = {};
      for (const provider of ['wasm', 'webgpu']) {
        const session = await InferenceSession.create(url, { executionProviders: [provider] });
        results[provider] = [];
        for (const feeds of allFeeds) {
          const tensors = Object.entries(feeds).map(([name, parts]) => [name, new Tensor(...parts)]);
          const [output] = Object.values(await session.run(Object.fromEntries(tensors)));
          results[provider].push([...output.data]);
        }
        results.place = session.gpuObstacle ?? session.device;
        await session.release();
      }
      return results;
    },
    `/models/${model}/onnx/model.onnx`,
    runs,
  );
  assert.equal(outcome.place, 'webgpu');
  const share = distance(outcome.webgpu.flat(), outcome.wasm.flat());
  t.diagnostic(`${share.toExponential(1)} from the CPU`);
  assert.ok(share < 1e-4, `${share} from the CPU`);
}

test('MiniLM, at two lengths', (t) => {
  fromHub('minilm', 'fp32');
  const sentence = (ids) => {
    const row = (values) => ['int64', values, [1, ids.length]];
    const mask = ids.map((id) => Number(id > 0));
    return { input_ids: row(ids), attention_mask: row(mask), token_type_ids: row(ids.map(() => 0)) };
  };
  return assertLikeCpu(t, 'minilm', [sentence([101, 1996, 3899, 3216, 102, 0, 0]), sentence([101, 7592, 102])]);
});

test('ResNet-50', (t) => {
  exported('resnet-50');
  const pixels = Array.from({ length: 3 * 64 * 64 }, (_, at) => Math.sin(at / 7));
  return assertLikeCpu(t, 'resnet-50', [{ pixel_values: ['float32', pixels, [1, 3, 64, 64]] }]);
});
