// Single runs of an ONNX model.
import type { InferenceSession } from 'onnxruntime-web';
import { timed, type Enter } from './contestant.js';
import { integers, noiseTensor, openSession, outputsOf, profiler, sentence, type Feeds } from './ort.js';

export const enter: Enter = async (entry) => {
  const session = await openSession(entry);
  const feeds: Feeds = entry.tokens ? sentence(entry.tokens) : {};
  for (const [name, input] of Object.entries(entry.inputs ?? {})) {
    feeds[name] = typeof input === 'number' ? integers([], input) : noiseTensor('float32', input);
  }
  const profile = profiler(entry);
  return {
    run: async () => outputsOf(await session.run(feeds)),
    profile: () => profile(feeds),
    threads: session.threads ?? entry.threads,
  };
};

const [SHORTEST, LONGEST] = [17, 80];
const PAIRS_IN_A_LAP = 4;

/**
 * Sentences of lengths that the session has not seen. They come in pairs of a short one and a long one, so that every
 * lap has as many tokens. A new session starts when the lengths run out.
 */
export const enterLengths =
  (isRepeated: boolean): Enter =>
  async (entry) => {
    let session: InferenceSession | undefined;
    let shorter = Infinity;
    async function timeLength(length: number) {
      const feeds = sentence(length);
      if (isRepeated) await session!.run(feeds);
      return timed(() => session!.run(feeds));
    }
    async function measure() {
      if (2 * shorter > SHORTEST + LONGEST) {
        await session?.release();
        session = await openSession(entry);
        await session.run(sentence(SHORTEST - 1));
        shorter = SHORTEST;
      }
      let ms = 0;
      for (let pair = 0; pair < PAIRS_IN_A_LAP; pair++, shorter++) {
        ms += (await timeLength(shorter)) + (await timeLength(SHORTEST + LONGEST - shorter));
      }
      return ms / (2 * PAIRS_IN_A_LAP);
    }
    return { ...(await enter({ ...entry, tokens: SHORTEST - 1 })), measure };
  };
