// Finds speech with vad-web.
import { NonRealTimeVAD } from '@ricky0123/vad-web';

/** Gives the milliseconds at which each stretch of speech starts and ends. */
export async function findSpeech(_library, places, _options, samples) {
  const detector = await NonRealTimeVAD.new({
    modelURL: '/node_modules/@ricky0123/vad-web/dist/silero_vad_legacy.onnx',
    redemptionMs: 200,
    ortConfig: ({ env }) => (env.wasm.wasmPaths = places.wasm),
  });
  const values = [];
  for await (const { start, end } of detector.run(samples, 16_000)) values.push(start, end);
  return { values };
}
