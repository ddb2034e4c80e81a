// Speaks a sentence with kokoro-js, and has Whisper write it down.
import { KokoroTTS } from 'kokoro-js';
import { transcribe } from './transformers.js';

const VOICE = 'https://huggingface.co/onnx-community/Kokoro-82M-v1.0-ONNX/resolve/main/voices/af_heart.bin';

async function resample({ audio, sampling_rate: from }, to) {
  const context = new OfflineAudioContext(1, Math.ceil((audio.length * to) / from), to);
  const buffer = context.createBuffer(1, audio.length, from);
  buffer.copyToChannel(audio, 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  source.start();
  return (await context.startRendering()).getChannelData(0);
}

export async function speak(library, places, options) {
  // The library looks in this cache before it goes to the Hub.
  await (await caches.open('kokoro-voices')).put(VOICE, await fetch('/node_modules/kokoro-js/voices/af_heart.bin'));
  const settings = { allowRemoteModels: false, allowLocalModels: true, useBrowserCache: false };
  Object.assign(library.env, settings, { localModelPath: places.models });
  const speaker = await KokoroTTS.from_pretrained('kokoro', options);
  const speech = await speaker.generate('The little dog runs across the green field.', { voice: 'af_heart' });
  const { text } = await transcribe(library, places, options, await resample(speech, 16_000));
  return { text, values: [speech.audio.length / speech.sampling_rate] };
}
