// Any model's inputs and outputs, and its time by operator.
import type { Model, Signature, TensorInfo } from 'whippet-ml/lite';
import { Activity, type Job } from '../activity.js';
import { barChart, byId, element, onFilesChosen, onSubmit } from '../dom.js';
import { download } from '../downloads.js';
import { counted, megabytes, milliseconds } from '../format.js';
import { Remote } from '../rpc.js';
import { Fields } from './fields.js';
import type { Inspector } from './worker.js';

const MODEL_NAME = /\.(onnx|tflite|circle|task)$/i;

interface Subject {
  name: string;
  read(job: Job): Promise<Blob | string>;
  externalData?: { path: string; data: Blob }[];
  loaded?: Loaded;
}

/** It lasts until a job is cancelled, or another device is wanted. The fields last longer. */
interface Loaded extends Signature {
  worker: Remote<Inspector, number>;
  device: Model['device'];
  fields: Fields;
}

const activity = new Activity('inspect-activity');
let subject: Subject | undefined;

const formatShape = (shape: readonly (number | string)[]) => shape.join(' × ') || 'scalar';

/** `run` is what the last run made of the tensor. */
function describe(info: TensorInfo, run?: { shape: number[]; values?: string }): HTMLElement {
  const { name, dtype, shape, anyRank, quantization } = info;
  const declared = anyRank ? 'any shape' : formatShape(shape.map((size) => (size < 0 ? '?' : size)));
  const actual = run ? formatShape(run.shape) : declared;
  const facts = [dtype, actual === declared ? declared : `${declared}, run as ${actual}`];
  if (quantization) facts.push(`scale ${Number(quantization.scale.toPrecision(3))}, zero ${quantization.zeroPoint}`);
  return element(
    'li',
    '',
    element('code', '', name),
    element('span', '', facts.join(' · ')),
    element('samp', '', run?.values ?? ''),
  );
}

function showTensors(id: string, infos: readonly TensorInfo[], runs?: Parameters<typeof describe>[1][]): void {
  byId(id).replaceChildren(...infos.map((info, index) => describe(info, runs?.[index])));
}

/** Each load gets a new worker, so that a slow model can be cancelled, and gives all its memory back. */
async function load(chosen: Subject, job: Job): Promise<Loaded> {
  const device = byId<HTMLSelectElement>('inspect-device').value as Model['device'];
  if (chosen.loaded?.worker.isOpen && chosen.loaded.device === device) return chosen.loaded;
  chosen.loaded?.worker.close();
  const source = await chosen.read(job);
  job.say(`Loading ${chosen.name}…`);
  const worker = new Remote<Inspector, number>('inspect/worker.js');
  worker.onNews = job.showProgress;
  const ports = await worker.start(job.signal, 'load', source, { device, externalData: chosen.externalData });
  const fields = chosen.loaded?.fields ?? new Fields(ports.inputs);
  if (!chosen.loaded) byId('fields').append(...fields.labels);
  return (chosen.loaded = { ...ports, worker, device, fields });
}

async function run(chosen: Subject, job: Job): Promise<string> {
  byId('profile').replaceChildren();
  const { inputs, outputs, worker, device, fields } = await load(chosen, job);
  const feeds = fields.read();
  showTensors('inputs', inputs, feeds);
  showTensors('outputs', outputs);
  byId('model').hidden = false;
  job.say(`Running ${chosen.name}…`);
  const { ms, previews, operators, threads, memory } = await worker.call(job.signal, 'run', feeds);
  showTensors('outputs', outputs, previews);
  const bars = operators?.map((sum) => ({ label: `${sum.op} × ${sum.count}`, value: sum.ms }));
  byId('profile').append(
    bars
      ? barChart(
          bars.toSorted((a, b) => b.value - a.value),
          milliseconds,
        )
      : 'Only the CPU times each operator.',
  );
  const where = device === 'cpu' ? counted(threads, 'thread') : 'WebGPU';
  const feed = fields.labels.length > 0 ? 'inputs as the fields above describe them' : 'random inputs';
  return `${chosen.name} runs in ${milliseconds(ms)} on ${where}, with ${feed}, and takes ${megabytes(memory)}.`;
}

const start = (chosen: Subject) => activity.run(`${chosen.name} cannot run`, (job) => run(chosen, job));

function choose(chosen: Subject): void {
  subject?.loaded?.worker.close();
  subject = chosen;
  byId('model').hidden = true;
  byId('fields').replaceChildren();
  byId('run').hidden = false;
  void start(chosen);
}

/** The files beside the model hold its weights. */
export function inspect(files: [File, ...File[]]): void {
  const file = files.find(({ name }) => MODEL_NAME.test(name)) ?? files[0];
  const externalData = files.filter((other) => other !== file).map((data) => ({ path: data.name, data }));
  choose({ name: file.name, read: async () => file, externalData });
}

export function startInspector(): void {
  onFilesChosen('choose-model', inspect);
  const hand = 'hand_landmark_full.tflite';
  byId('sample-model').onclick = () =>
    choose({ name: hand, read: async () => new URL(`models/${hand}`, location.href).href });
  const text = 'text_detector.onnx';
  byId('sample-onnx').onclick = () =>
    choose({ name: text, read: async (job) => (await download('ocr', job)).get(text)! });
  onSubmit('inspect-form', () => subject && start(subject));
}
