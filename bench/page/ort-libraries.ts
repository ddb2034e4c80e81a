// Whole tasks, through the libraries that users run them with. The track bundles those.
import { importLibrary, timed, type Contestant, type Enter, type Entry, type Output } from './contestant.js';
import { configure } from './ort.js';

/** The name of the model's folder, which the library is set to find. */
function locate({ env }: { env: object }, entry: Entry): string {
  const parts = new URL(entry.model).pathname.split('/');
  const name = parts.pop()!;
  const localModelPath = `${parts.join('/')}/`;
  Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, useBrowserCache: false, localModelPath });
  return name;
}

const whole = ({ threads }: Entry, run: () => Promise<Output[]>): Contestant => ({
  run,
  measure: () => timed(run),
  threads,
});

const WORD_BINS = 1021;

/** How often each word occurs, by its hash. One word that is heard otherwise then changes two values. */
function countWords(text: string): Uint32Array {
  const counts = new Uint32Array(WORD_BINS);
  for (const word of text.toLowerCase().match(/\w+/g) ?? []) {
    counts[[...word].reduce((hash, letter) => (31 * hash + letter.charCodeAt(0)) % WORD_BINS, 0)]!++;
  }
  return counts;
}

export const enterWhisper: Enter = async (entry) => {
  configure(entry);
  const library = await importLibrary('transformers');
  const recognizer = await library.pipeline('automatic-speech-recognition', locate(library, entry), { dtype: 'q8' });
  const samples = new Float32Array(await (await fetch('/libraries/speech')).arrayBuffer());
  return whole(entry, async () => {
    const { text } = await recognizer(samples, { language: 'english', task: 'transcribe' });
    return [{ name: 'words', data: countWords(text) }];
  });
};

const VOICE = 'https://huggingface.co/onnx-community/Kokoro-82M-v1.0-ONNX/resolve/main/voices/af_heart.bin';

/** Rounding shifts the phase of the waves, so the contestants are compared on length and loudness. */
export const enterKokoro: Enter = async (entry) => {
  configure(entry);
  const library = await importLibrary('kokoro');
  // The library looks in this cache before it goes to the Hub.
  await (await caches.open('kokoro-voices')).put(VOICE, await fetch('/peers/kokoro-js/voices/af_heart.bin'));
  const speaker = await library.KokoroTTS.from_pretrained(locate(library, entry), { dtype: 'q8' });
  return whole(entry, async () => {
    const speech = await speaker.generate('The little dog runs across the green field.', { voice: 'af_heart' });
    const samples: Float32Array = speech.audio;
    const energy = samples.reduce((sum, sample) => sum + sample * sample, 0);
    return [
      { name: 'seconds', data: [samples.length / speech.sampling_rate] },
      { name: 'loudness', data: [Math.sqrt(energy / samples.length)] },
    ];
  });
};
