// The page of one contestant. It starts by itself, so that the time to its first result is the page's alone.
import { lap, type Enter, type Entry, type Output } from './contestant.js';

const CONTESTANTS: Record<string, () => Promise<{ enter: Enter }>> = {
  'whippet-lite': () => import('./whippet-lite.js'),
  'whippet-tfjs': () => import('./whippet-tfjs.js'),
  litert: () => import('./litert.js'),
  'official-tfjs': () => import('./official-tfjs.js'),
  'ort-model': () => import('./ort-models.js'),
  'new-lengths': async () => ({ enter: (await import('./ort-models.js')).enterLengths(false) }),
  'repeated-lengths': async () => ({ enter: (await import('./ort-models.js')).enterLengths(true) }),
  'ort-language': () => import('./ort-language.js'),
  whisper: async () => ({ enter: (await import('./ort-libraries.js')).enterWhisper }),
  kokoro: async () => ({ enter: (await import('./ort-libraries.js')).enterKokoro }),
  wllama: () => import('./wllama.js'),
};

/** Whisper's encoder gives 54 million values, which are too many to send as text. */
const MAX_COMPARED = 2_000_000;

/** All of an output's values, or some that are evenly spread. */
function compared(data: Output['data']): Output['data'] {
  if (data.length <= MAX_COMPARED) return data;
  const count = MAX_COMPARED / 10 - 1;
  return Array.from({ length: count }, (_, at) => data[Math.floor((at * data.length) / count)]!);
}

/** A memory never shrinks, so its size is its peak. */
function watchMemories(): Set<WebAssembly.Memory> {
  const memories = new Set<WebAssembly.Memory>();
  const { get } = Object.getOwnPropertyDescriptor(WebAssembly.Memory.prototype, 'buffer')!;
  Object.defineProperty(WebAssembly.Memory.prototype, 'buffer', {
    get() {
      memories.add(this);
      return get!.call(this);
    },
  });
  return memories;
}

/** Fails every probe that holds a relaxed instruction: the prefix 0xfd, then 0x100 to 0x113 in LEB128. */
function hideRelaxedSimd() {
  const { validate } = WebAssembly;
  WebAssembly.validate = (source) => {
    const bytes = source as Uint8Array;
    const isRelaxed = bytes.some((byte, at) => byte === 0xfd && bytes[at + 1]! >= 0x80 && bytes[at + 2] === 2);
    return !isRelaxed && validate(source);
  };
}

async function start(options: Entry & { contestant: string; plain: boolean }) {
  const memories = watchMemories();
  if (options.plain) hideRelaxedSimd();
  const importedAt = performance.now();
  const contestant = await (await CONTESTANTS[options.contestant]!()).enter(options);
  const first = await contestant.run();
  const coldMs = performance.now() - importedAt;
  return {
    describe: () => ({
      coldMs,
      threads: contestant.threads,
      memoryBytes: [...memories].reduce((sum, memory) => sum + memory.buffer.byteLength, 0),
    }),
    /** The first run's and a later one's, which may have come by a faster way. As text, since JSON has no NaN. */
    outputs: async () =>
      [first, await contestant.run()].map((outputs) =>
        outputs.map(({ name, data }) => ({ name, values: Array.prototype.join.call(compared(data)) })),
      ),
    lap: (ms: number) => lap(contestant, ms),
    profile: () => contestant.profile?.(),
    countMacs: () => contestant.countMacs?.(),
  };
}

Object.assign(globalThis, { started: start(JSON.parse(decodeURIComponent(location.hash.slice(1)))) });
