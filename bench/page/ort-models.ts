// Single runs of an ONNX model.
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

/** Sentences of 17 to 80 tokens, out of order. Each lap has a new session, which has seen none of those lengths. */
export const enterLengths =
  (isRepeated: boolean): Enter =>
  async (entry) => ({
    ...(await enter({ ...entry, tokens: 16 })),
    async measure() {
      const session = await openSession(entry);
      await session.run(sentence(16));
      const count = entry.tokens!;
      let ms = 0;
      for (let index = 0; index < count; index++) {
        const feeds = sentence(17 + ((index * 27) % 64));
        if (isRepeated) await session.run(feeds);
        ms += await timed(() => session.run(feeds));
      }
      await session.release();
      return ms / count;
    },
  });
