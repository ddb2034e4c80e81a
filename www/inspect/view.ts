// The second section: any model's inputs and outputs, and its time by operator.
import type { TensorInfo } from 'whippet-ml/lite';
import { chosenDevice } from '../device.js';
import { barChart, byId, element, milliseconds, onFileChosen, say } from '../dom.js';
import { connect, messageOf } from '../rpc.js';
import type { Inspector } from './worker.js';

const status = byId('inspect-status');
const runButton = byId<HTMLButtonElement>('run');
let worker: Worker | undefined;

const short = (value: number) => String(Number.isInteger(value) ? value : Number(value.toPrecision(3)));

function describe({ name, dtype, shape, quantization }: TensorInfo): HTMLElement {
  const dimensions = shape.map((size) => (size < 0 ? '?' : size)).join(' × ') || 'scalar';
  const facts = [dtype, dimensions];
  if (quantization) facts.push(`scale ${short(quantization.scale)}, zero ${quantization.zeroPoint}`);
  return element('li', '', element('code', '', name), element('span', '', facts.join(' · ')), element('samp', ''));
}

function showRun(name: string, run: Awaited<ReturnType<Inspector['run']>>): void {
  const { ms, previews, operators, device, threads, memory } = run;
  byId('outputs')
    .querySelectorAll('samp')
    .forEach((place, index) => {
      const { first, length } = previews[index]!;
      place.textContent = first.map(short).join(', ') + (length > first.length ? ', …' : '');
    });
  const bars = [...operators].map(([op, sum]) => ({ label: `${op} × ${sum.count}`, ms: sum.ms }));
  const chart = bars.length ? barChart(bars.toSorted((a, b) => b.ms - a.ms)) : 'Only the CPU times each operator.';
  byId('profile').replaceChildren(chart);
  const where = device === 'cpu' ? `${threads} thread${threads === 1 ? '' : 's'}` : 'WebGPU';
  say(
    status,
    `${name} runs in ${milliseconds(ms)} on ${where}, with random inputs, and takes ${short(memory / 1e6)} MB.`,
  );
}

/** Each model gets a new worker, so that a slow one holds up nothing and gives all its memory back. */
export async function inspect(source: File | URL): Promise<void> {
  const name = source instanceof File ? source.name : source.pathname.split('/').at(-1)!;
  worker?.terminate();
  worker = new Worker(new URL('inspect/worker.js', import.meta.url), { type: 'module' });
  const inspector = connect<Inspector>(worker, (share) => say(status, `Loading ${name}… ${Math.floor(100 * share)}%`));
  const fail = (error: unknown) => say(status, `${name} cannot run: ${messageOf(error)}`, true);
  async function run() {
    say(status, `Running ${name}…`);
    await inspector.run().then((result) => showRun(name, result), fail);
  }

  byId('model').hidden = runButton.hidden = true;
  say(status, `Loading ${name}…`);
  const model = await inspector.load(source instanceof File ? source : source.href, chosenDevice()).catch(fail);
  if (!model) return;
  byId('inputs').replaceChildren(...model.inputs.map(describe));
  byId('outputs').replaceChildren(...model.outputs.map(describe));
  byId('profile').replaceChildren();
  byId('model').hidden = runButton.hidden = false;
  runButton.onclick = run;
  await run();
}

export function startInspector(): void {
  onFileChosen('choose-model', inspect);
  byId('sample-model').onclick = () => inspect(new URL('models/hand_landmark_full.tflite', import.meta.url));
}
