// llama.cpp in a browser. Its file is quantized in another way, so its outputs are not compared.
import { importLibrary, type Enter } from './contestant.js';

/** Times are for one token, by its own clock. */
export const enter: Enter = async ({ model, threads, binaries, tokens, writes }) => {
  const { Wllama } = await importLibrary('wllama');
  const logger = { ...console, debug() {}, log() {} };
  const wllama = new Wllama({ default: `${binaries}wllama.wasm` }, { skipVersionCheck: true, logger });
  // Otherwise it may fetch another build from a CDN.
  wllama.setCompat(null);
  await wllama.loadModel([await (await fetch(model)).blob()], { n_threads: threads, n_gpu_layers: 0 });
  async function complete(read: number, written: number) {
    const options = { max_tokens: written, temperature: 0, ignore_eos: true, cache_prompt: false };
    const { timings } = await wllama.createCompletion({ prompt: ' dog'.repeat(read), ...options });
    if (timings.prompt_n === read && timings.predicted_n === written) return timings;
    throw new Error(`it read ${timings.prompt_n} tokens and wrote ${timings.predicted_n}, not ${read} and ${written}`);
  }
  return {
    threads: wllama.getNumThreads(),
    run: () => complete(4, 2).then(() => []),
    async measure() {
      // Its first token comes with the prompt.
      const timings = await complete(tokens!, writes ? tokens! + 1 : 1);
      return (writes ? timings.predicted_ms : timings.prompt_ms) / tokens!;
    },
  };
};
