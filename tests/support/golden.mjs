// Whole models against golden files, which hold LiteRT's outputs for generated inputs. Runs in a browser too.
import { ARRAYS } from './model.mjs';

export const decode = (dtype, base64) =>
  new ARRAYS[dtype](Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);

/** The values that the model's input number `index` had. */
export function noise({ dtype, shape }, index) {
  let x = 2463534242 + index;
  const data = ARRAYS[dtype].from({ length: shape.reduce((count, dim) => count * dim, 1) }, () => {
    x ^= x << 13;
    x ^= x >>> 17;
    x = (x ^ (x << 5)) >>> 0;
    if (dtype === 'float32') return (x >>> 8) / 2 ** 24;
    if (dtype === 'int64') return BigInt(x % 100);
    return dtype === 'int32' ? x % 100 : dtype === 'int16' ? x >>> 16 : dtype === 'bool' ? x >>> 31 : x >>> 24;
  });
  return { data, shape };
}

/** What is wrong with an output, if anything. `want.data` may hold only every `want.stride`th element. */
export function mismatch(got, want, allowed) {
  const [own, wanted] = [got, want].map(({ dtype, shape }) => `${dtype}[${shape}]`);
  const { data, stride = 1 } = want;
  if (own !== wanted) return `${got.name} is ${own}, but should be ${wanted}`;
  if (Math.ceil(got.data.length / stride) !== data.length) return `${got.name} has ${got.data.length} values`;
  const isZero = (value) => want.dtype === 'float16' && (value & 0x7fff) === 0;
  const near = (a, b) => Object.is(a, b) || (isZero(a) && isZero(b)) || Math.abs(Number(a - b)) <= allowed(Number(b));
  const at = data.findIndex((value, at) => !near(got.data[at * stride], value));
  if (at >= 0) return `element ${at * stride} of ${got.name} is ${got.data[at * stride]}, but should be ${data[at]}`;
}

/** The tolerance grows with how far LiteRT's own kernels are from each other. */
function tolerance({ dtype, max_abs, spread, spread_optimized }) {
  const apart = Math.max(spread ?? 0, spread_optimized ?? 0);
  return dtype === 'float32' ? 1e-6 + 2e-4 * max_abs + 4 * apart : 2 + 2 * apart;
}

/** Lists what is wrong with a run's outputs. */
export function faultsOf(outputs, golden) {
  if (outputs.length !== golden.outputs.length) return [`got ${outputs.length} outputs, not ${golden.outputs.length}`];
  return golden.outputs.flatMap(
    (want, index) =>
      mismatch(outputs[index], { ...want, data: decode(want.dtype, want.data) }, () => tolerance(want)) ?? [],
  );
}

/** Runs a model once on noise, and lists what is wrong with its outputs. */
export const checkModel = async (model, golden) => faultsOf(await model.run(golden.inputs.map(noise)), golden);
