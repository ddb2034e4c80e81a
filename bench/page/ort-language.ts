// A language model, run as Transformers.js runs it: each run's `present` outputs are the next one's inputs.
import { Tensor, type InferenceSession } from 'onnxruntime-web';
import { timed, type Enter } from './contestant.js';
import { integers, openSession, profiler, tokens, type Feeds } from './ort.js';

/** How many written tokens the contestants are compared on. They are given, so that a near tie cannot part them. */
const COMPARED_TOKENS = 3;

class Conversation {
  #length = 0;
  #cache: Feeds = {};

  constructor(readonly session: InferenceSession) {
    for (const input of session.inputMetadata) {
      if (!input.isTensor || !input.name.startsWith('past_key_values')) continue;
      const [, heads, , width] = input.shape as number[];
      this.#cache[input.name] = new Tensor('float32', [], [1, heads!, 0, width!]);
    }
  }

  feedsFor(ids: Tensor): Feeds {
    return { ...this.#cache, input_ids: ids, attention_mask: integers([1, this.#length + ids.size], 1) };
  }

  /** Gives the logits of the next token. */
  async read(ids: Tensor): Promise<Float32Array> {
    const results = await this.session.run(this.feedsFor(ids));
    this.#length += ids.size;
    for (const name in this.#cache) this.#cache[name] = results[name.replace('past_key_values', 'present')]!;
    const { data, dims } = results.logits!;
    return (data as Float32Array).subarray(-dims.at(-1)!);
  }
}

function likeliest(logits: Float32Array): Tensor {
  let best = 0;
  for (let id = 1; id < logits.length; id++) if (logits[id]! > logits[best]!) best = id;
  return integers([1, 1], best);
}

/** Times are for one token. */
export const enter: Enter = async (entry) => {
  const session = await openSession(entry);
  const count = entry.tokens!;
  const prompt = tokens(entry.context ?? count);
  const profile = profiler(entry);
  return {
    threads: session.threads ?? entry.threads,
    async run() {
      const conversation = new Conversation(session);
      const outputs = [{ name: 'prompt', data: await conversation.read(prompt) }];
      for (let step = 0; entry.writes && step < COMPARED_TOKENS; step++) {
        outputs.push({ name: `token ${step}`, data: await conversation.read(integers([1, 1], 1000 + step)) });
      }
      return outputs;
    },
    async measure() {
      const conversation = new Conversation(session);
      if (!entry.writes) return (await timed(() => conversation.read(prompt))) / count;
      let logits = await conversation.read(prompt);
      const ms = await timed(async () => {
        for (let step = 0; step < count; step++) logits = await conversation.read(likeliest(logits));
      });
      return ms / count;
    },
    async profile() {
      const conversation = new Conversation(session);
      if (entry.writes) await conversation.read(prompt);
      return profile(conversation.feedsFor(entry.writes ? tokens(1) : prompt));
    },
  };
};
