// Writes down the words in a sample, a file or a recording.
import { Activity, type Job } from '../activity.js';
import { byId, onFilesChosen } from '../dom.js';
import { download } from '../downloads.js';
import { seconds } from '../format.js';
import { announce, LanguageModel } from './model.js';
import { decode, record, SAMPLE_RATE } from './sound.js';

const MAX_RECORDING_SECONDS = 30;

const activity = new Activity('speech-activity');
const model = new LanguageModel('automatic-speech-recognition', 'whisper');
const [transcript, recordButton] = [byId('transcript'), byId('record')];
const player = byId<HTMLAudioElement>('player');
/** Set while the microphone is on. */
let finishRecording: (() => void) | undefined;

async function transcribe(file: Blob, job: Job): Promise<string> {
  job.say('Reading the sound…');
  const samples = await decode(file);
  job.signal.throwIfAborted();
  URL.revokeObjectURL(player.src);
  Object.assign(player, { src: URL.createObjectURL(file), hidden: false });
  transcript.replaceChildren();
  const worker = await model.open(job);
  job.say('Writing it down…');
  worker.onNews = (news) => 'words' in news && transcript.append(news.words);
  const start = performance.now();
  transcript.textContent = (await worker.call(job.signal, 'transcribe', samples)).trim();
  return `Wrote down ${seconds((1000 * samples.length) / SAMPLE_RATE)} of sound in ${seconds(performance.now() - start)}.`;
}

async function listen(job: Job): Promise<Blob> {
  let timer: ReturnType<typeof setInterval> | undefined;
  job.say('Waiting for the microphone…');
  const untilFinished = () =>
    new Promise<void>((finish) => {
      finishRecording = finish;
      recordButton.textContent = 'Stop recording';
      job.say('The microphone is on. Say something in English.');
      let elapsed = 0;
      timer = setInterval(() => {
        job.showProgress(++elapsed / MAX_RECORDING_SECONDS, `${elapsed} s of ${MAX_RECORDING_SECONDS} s`);
        if (elapsed === MAX_RECORDING_SECONDS) finish();
      }, 1000);
    });
  try {
    return await record(job.signal, untilFinished);
  } finally {
    clearInterval(timer);
    if (timer) [finishRecording, recordButton.textContent] = [undefined, 'Record'];
  }
}

/** A second try keeps the sound of the first, which may have been spoken. */
function writeDown(failure: string, getSound: (job: Job) => Promise<Blob>): void {
  let sound: Blob | undefined;
  void activity.run(failure, async (job) => transcribe((sound ??= await getSound(job)), job));
}

export const showSound = (file: File): void => writeDown(`${file.name} could not be written down`, async () => file);

export function startSpeech(): void {
  void announce('speech-model', 'whisper');
  const sample = async (job: Job) => (await download('recording', job)).get('call.wav')!;
  byId('sample-sound').onclick = () => writeDown('The sample could not be written down', sample);
  onFilesChosen('choose-sound', ([file]) => showSound(file));
  recordButton.onclick = () =>
    finishRecording ? finishRecording() : writeDown('The microphone could not be used', listen);
}
