// A model's inputs and outputs, and how the arguments of a run are matched to them. Every device shares this.
import type { DType } from '../engine/dtype.js';
import { InvalidInputError } from '../engine/errors.js';
import { kindOf, shown } from '../engine/shown.js';
import type { RawPort, RawSignature } from '../engine/wasm.js';
import type { Labels } from './labels.js';
import type { RunOptions, Signature, TensorInfo } from './types.js';

/** The model's main graph is the first. */
export interface KeyedSignature extends Signature {
  index: number;
  key: string;
}

/** A signature as the engine knows it. */
export interface EngineSignature extends KeyedSignature {
  canRun: boolean;
  /** The engine's numbers for the inputs and the outputs. */
  tensors: { inputs: number[]; outputs: number[] };
}

export function readSignatures(signatures: RawSignature[], labels: Labels): EngineSignature[] {
  const described = ({ name, tensor, dtype, shape, axis_names: axisNames, quantization }: RawPort): TensorInfo => ({
    name,
    dtype: dtype as DType,
    shape: Object.freeze(shape ?? []),
    ...(!shape && { anyRank: true as const }),
    ...(axisNames.some(Boolean) && { axisNames: Object.freeze(axisNames) }),
    ...(quantization?.scale && {
      quantization: Object.freeze({ scale: quantization.scale, zeroPoint: quantization.zero_point }),
    }),
    ...(labels.has(tensor) && { labels: labels.get(tensor) }),
  });
  // Metadata describes the main graph, whose tensors a signature may share.
  const normalizations = new Map(signatures[0]!.inputs.map((port) => [port.tensor, port.normalization]));
  const inColors = (bytes: number[]) => bytes.map((value) => value / 255);
  const info = (port: RawPort): TensorInfo => {
    const own = normalizations.get(port.tensor);
    const value = own && { mean: inColors(own.mean), std: inColors(own.std) };
    return Object.freeze(Object.defineProperty(described(port), 'normalization', { value }));
  };
  return signatures.map(({ key, inputs, outputs, can_run: canRun }, index) => ({
    index,
    key,
    canRun,
    inputs: Object.freeze(inputs.map(info)),
    outputs: Object.freeze(outputs.map(info)),
    tensors: { inputs: inputs.map((port) => port.tensor), outputs: outputs.map((port) => port.tensor) },
  }));
}

export const signaturesByKey = (signatures: EngineSignature[]): Record<string, Signature> =>
  Object.freeze(Object.fromEntries(signatures.slice(1).map(({ key, inputs, outputs }) => [key, { inputs, outputs }])));

export const quoted = (names: readonly string[]): string => names.map((name) => `"${name}"`).join(', ') || 'none';

/** Finds the signature that a run means, and puts its inputs in that one's order. */
export function arrange<S extends KeyedSignature>(
  signatures: S[],
  inputs: unknown,
  options?: RunOptions,
): { signature: S; values: unknown[] } {
  const byName = kindOf(inputs) === 'Object' ? (inputs as Record<string, unknown>) : undefined;
  const signature = choose(signatures, byName && Object.keys(byName), options?.signature);
  const names = signature.inputs.map(({ name }) => name);
  const expected = () => `the model takes ${names.length} input${names.length === 1 ? '' : 's'} (${quoted(names)})`;
  if (Array.isArray(inputs)) {
    if (inputs.length !== names.length) throw new InvalidInputError(`${expected()}, but got ${inputs.length}`);
    return { signature, values: [...inputs] };
  }
  if (!byName) throw new InvalidInputError(`${expected()} in an array or by name, but got ${kindOf(inputs)}`);
  if (!hasInputs(signature, Object.keys(byName))) {
    throw new InvalidInputError(`${expected()}, but got ${quoted(Object.keys(byName))}`);
  }
  return { signature, values: names.map((name) => byName[name]) };
}

const hasInputs = ({ inputs }: Signature, keys: string[]): boolean =>
  keys.length === inputs.length && keys.every((key) => inputs.some(({ name }) => name === key));

/** Without a key, names are those of the main graph's tensors or else of the first signature. */
function choose<S extends KeyedSignature>(signatures: S[], names: string[] | undefined, key: string | undefined): S {
  const [main, first] = signatures;
  if (key === undefined) return names && first && !hasInputs(main!, names) && hasInputs(first, names) ? first : main!;
  const found = signatures.findLast((signature) => signature.index > 0 && signature.key === key);
  if (found) return found;
  const keys = quoted(signatures.slice(1).map((signature) => signature.key));
  throw new InvalidInputError(`the model has no signature "${shown(key)}"; it has ${keys}`);
}

/** Outputs go by name if the inputs did. */
export const nameOutputs = <T extends { name: string }>(inputs: unknown, outputs: T[]): T[] | Record<string, T> =>
  Array.isArray(inputs) ? outputs : Object.fromEntries(outputs.map((output) => [output.name, output]));
