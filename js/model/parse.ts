// Has the engine read a model's structure, and gives it all that it needs before a device takes it.
import { InvalidInputError } from '../engine/errors.js';
import type { Engine } from '../engine/load.js';
import type { RawParsedModel, RawPort, RawSignature } from '../engine/wasm.js';
import type { Files } from './files.js';
import { isFlatBuffer } from './kinds.js';
import { readLabels, type Labels } from './labels.js';
import { memoryLimitOf } from './options.js';
import { quoted } from './signatures.js';
import type { LoadOptions } from './types.js';

export interface ParseOptions extends LoadOptions {
  /** The lengths of dynamic axes, by the model's names for them. */
  axisLengths?: Readonly<Record<string, number>>;
}

/** The caller must load `raw` on a device at once, which frees it. */
export interface Parsed {
  raw: RawParsedModel;
  labels: Labels;
}

export async function parseModel(engine: Engine, files: Files, options: ParseOptions): Promise<Parsed> {
  const file = await files.main;
  if (!isFlatBuffer(file)) await engine.linkOnnxReader();
  options.signal?.throwIfAborted();
  const raw = engine.bindings.RawParsedModel.parse(file, memoryLimitOf(options));
  try {
    const signatures = raw.describe();
    resizeInputs(raw, signatures, options);
    const paths = raw.external_paths();
    if (paths.length > 0) {
      const external = await Promise.all(paths.map(async (path) => files.external(path)));
      options.signal?.throwIfAborted();
      external.forEach((own, index) => raw.attach(index, own));
    }
    return { raw, labels: readLabels(file, signatures[0]!.outputs) };
  } catch (error) {
    raw.free();
    throw error;
  }
}

function resizeInputs(raw: RawParsedModel, signatures: RawSignature[], options: ParseOptions): void {
  const inputs = signatures.flatMap((signature) => signature.inputs);
  const resize = ({ tensor }: RawPort, shape: readonly number[]) => raw.resize_input(tensor, Int32Array.from(shape));
  const lengths = new Map(Object.entries(options.axisLengths ?? {}));
  for (const input of inputs.filter((port) => port.axis_names.some((name) => lengths.has(name)))) {
    resize(
      input,
      input.shape!.map((dim, axis) => lengths.get(input.axis_names[axis]!) ?? dim),
    );
  }
  for (const [name, shape] of Object.entries(options.shapes ?? {})) {
    const named = inputs.filter((port) => port.name === name);
    if (named.length === 0) {
      const names = quoted([...new Set(inputs.map((port) => port.name))]);
      throw new InvalidInputError(`shapes names "${name}", but the model's inputs are ${names}`);
    }
    for (const input of named) resize(input, shape);
  }
}
