// One pipeline of Transformers.js, which runs on Whippet without knowing it.
import { expose, report } from '../rpc.js';
import type { Folder } from './folder.js';
import { importLibrary, type Library, type Message, type Pipeline, type Task } from './library.js';

const MAX_NEW_TOKENS = 256;
/** A small model that always takes the likeliest token may go round in circles. */
const MAX_REPEATED_TOKENS = 8;

/** The share of the lines that have been read, or the next words that a model has written. */
export type News = { share: number } | { words: string; tokensPerSecond?: number };

let library: Library;
let pipeline: Pipeline<Task>;
/** Of the last search, by their text. */
let embeddings = new Map<string, Float32Array>();

/** One text at a time: a quantized model rounds a batch as a whole, so a line's score would depend on the others. */
async function embed(text: string): Promise<Float32Array> {
  const extractor = pipeline as Pipeline<'feature-extraction'>;
  return embeddings.get(text) ?? (await extractor(text, { pooling: 'mean', normalize: true })).data;
}

const api = {
  async load(task: Task, { files, dtype, externalData }: Folder) {
    library = await importLibrary();
    async function readFile(url: string) {
      const file = files.get(url.split('/').at(-1)!);
      if (!file) return new Response(null, { status: 404 });
      return new Response(file, { headers: { 'Content-Length': String(file.size) } });
    }
    // The page has the files, from the site or from the visitor's disk.
    Object.assign(library.env, {
      allowLocalModels: true,
      allowRemoteModels: false,
      useBrowserCache: false,
      fetch: readFile,
    });
    const options = { dtype, use_external_data_format: false, session_options: { externalData } };
    pipeline = await library.pipeline(task, 'model', options);
    // Newer exports keep the template in a file of its own, which the library reads only for models that see or hear.
    pipeline.tokenizer.chat_template ??= await files.get('chat_template.jinja')?.text();
  },

  /** Gives the cosine of each line's embedding with the query's. */
  async search(query: string, lines: string[]): Promise<number[]> {
    const known = new Map<string, Float32Array>();
    for (const [index, line] of lines.entries()) {
      known.set(line, await embed(line));
      report<News>({ share: (index + 1) / lines.length });
    }
    embeddings = known;
    const wanted = await embed(query);
    return lines.map((line) => known.get(line)!.reduce((sum, value, at) => sum + value * wanted[at]!, 0));
  },

  /** `samples` are at 16 kHz. The words that are reported meanwhile repeat where two pieces of a long sound overlap. */
  async transcribe(samples: Float32Array): Promise<string> {
    const recognizer = pipeline as Pipeline<'automatic-speech-recognition'>;
    const streamer = new library.TextStreamer(recognizer.tokenizer, {
      skip_prompt: true,
      callback_function: (words) => report<News>({ words }),
    });
    return (await recognizer(samples, { language: 'english', task: 'transcribe', chunk_length_s: 30, streamer })).text;
  },

  /** Reports the reply as it is written. Its speed leaves out the first token, whose time goes to reading the chat. */
  async reply(chat: Message[]) {
    const generator = pipeline as Pipeline<'text-generation'>;
    const start = performance.now();
    const times: number[] = [];
    const speed = () => (times.length > 1 ? (1000 * (times.length - 1)) / (times.at(-1)! - times[0]!) : undefined);
    const streamer = new library.TextStreamer(generator.tokenizer, {
      skip_prompt: true,
      token_callback_function: () => times.push(performance.now()),
      callback_function: (words) => report<News>({ words, tokensPerSecond: speed() }),
    });
    await generator(chat, {
      max_new_tokens: MAX_NEW_TOKENS,
      do_sample: false,
      no_repeat_ngram_size: MAX_REPEATED_TOKENS + 1,
      streamer,
    });
    return { tokens: times.length, firstMs: times[0]! - start, tokensPerSecond: speed() };
  },
};

export type Language = typeof api;
expose(api);
