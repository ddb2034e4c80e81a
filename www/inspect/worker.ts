// Loads a visitor's model, and runs it on noise. Runs are timed here, and not through `worker: true`, whose messages
// would take longer than a small model does.
import {
  loadModel,
  type LoadOptions,
  type Model,
  type Output,
  type ProfileStep,
  type TypedArray,
} from 'whippet-ml/lite';
import { lap, noise } from '../../bench/page/contestant.js';
import { expose, report } from '../rpc.js';
import type { Feed } from './fields.js';

const MEMORY_LIMIT = 2 ** 31;
const LAP_MS = 150;
const PROFILES = 5;
const PREVIEW_LENGTH = 4;

let model: Model;

function fromHalf(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - 15);
}

const short = (value: number | bigint) =>
  String(typeof value === 'bigint' || Number.isInteger(value) ? value : Number(value.toPrecision(3)));

function formatElement({ dtype, data }: Output<TypedArray>, at: number): string {
  if (dtype === 'float16') return short(fromHalf(data[at] as number));
  if (dtype === 'bool') return String(data[at] !== 0);
  if (dtype !== 'complex64') return short(data[at]!);
  const imaginary = data[2 * at + 1] as number;
  return `${short(data[2 * at]!)} ${imaginary < 0 ? '-' : '+'} ${short(Math.abs(imaginary))}i`;
}

function preview(output: Output<TypedArray>) {
  const length = output.shape.reduce((count, size) => count * size, 1);
  const first = Array.from({ length: Math.min(length, PREVIEW_LENGTH) }, (_, at) => formatElement(output, at));
  return { shape: output.shape, values: [...first, ...(length > first.length ? ['…'] : [])].join(', ') };
}

/**
 * A node may take several steps, as SOFTMAX does, or run several times in a loop, so nodes are told apart by the tensor
 * that they give. In a file without names, a node is taken to start at each step that has its operator's first kernel.
 */
function countNodes(steps: ProfileStep[]): number {
  const named = new Set(steps.map(({ name }) => name).filter(Boolean));
  return named.size + steps.filter(({ name, kernel }) => !name && kernel === steps[0]!.kernel).length;
}

async function timeOperators(profile: () => Promise<ProfileStep[]>) {
  const passes: ProfileStep[][] = [];
  while (passes.length < PROFILES) passes.push(await profile());
  const all = passes.flat();
  return [...new Set(passes[0]!.map(({ op }) => op))].map((op) => ({
    op,
    count: countNodes(passes[0]!.filter((step) => step.op === op)),
    ms: all.reduce((sum, step) => (step.op === op ? sum + step.ms : sum), 0) / PROFILES,
  }));
}

const api = {
  /** Reports the share of the file that has arrived. */
  async load(source: Blob | string, options: Pick<LoadOptions, 'device' | 'externalData'>) {
    model = await loadModel(source, {
      ...options,
      memoryLimit: MEMORY_LIMIT,
      onProgress: ({ loaded, total }) => total && report(loaded / total),
    });
    return { inputs: model.inputs, outputs: model.outputs };
  },

  async run(feeds: Feed[]) {
    const inputs = feeds.map(({ shape, fill }, index) => {
      const data = noise(model.inputs[index]!.dtype, shape);
      if (fill === undefined) return { data, shape };
      const isWide = data instanceof BigInt64Array || data instanceof BigUint64Array;
      return { data: isWide ? data.fill(BigInt(fill)) : data.fill(fill), shape };
    });
    const previews = (await model.run<TypedArray>(inputs)).map(preview);
    const contestant = { run: () => model.run(inputs) };
    await lap(contestant, LAP_MS);
    const ms = await lap(contestant, LAP_MS);
    const operators = model.device === 'cpu' ? await timeOperators(() => model.profile(inputs)) : undefined;
    return { ms, previews, operators, threads: model.threads, memory: model.memory };
  },
};

export type Inspector = typeof api;
expose(api);
