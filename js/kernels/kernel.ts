// What a row of the kernel table is, and how one is run.
import { ARRAYS, type DType, type TypedArray } from '../engine/dtype.js';
import { UnsupportedError, WhippetError } from '../engine/errors.js';
import type { Ops } from '../engine/ops.js';
import type { Handle, Registry } from '../engine/registry.js';

export type Shape = readonly number[];

/** The registry's own ids are negative. */
export const NO_ID = 0;

export interface Tensor {
  id: number;
  dtype: DType | 'string';
  shape: Shape;
  /** Strings stay in JS, and a tensor that has them has `NO_ID`. */
  strings?: Uint8Array[] | undefined;
}

/** As TF.js names them. Nothing has checked them: read each through ./attrs.ts. */
export type Attrs = Readonly<Record<string, unknown>>;

export interface Kernel {
  /** The inputs' names, in order. An optional one ends in `?`; a list, which must come last, starts with `...`. */
  inputs: readonly string[];
  /** An output may share its id with an input. */
  lower(scope: Scope, inputs: readonly Tensor[], attrs: Attrs): Tensor | Tensor[];
  takesStrings?: boolean;
  /** Whether its errors go without its name, because TF.js's tests fix their whole text. */
  fixedMessages?: boolean;
}

export const TAKES_STRINGS = { takesStrings: true };
export const FIXED_MESSAGES = { fixedMessages: true };

type Operands<Names extends readonly string[]> = Names extends readonly [infer Name, ...infer Rest extends string[]]
  ? Name extends `...${string}`
    ? [Tensor, ...Tensor[]]
    : [Name extends `${string}?` ? Tensor | undefined : Tensor, ...Operands<Rest>]
  : [];

export function kernel<const Names extends readonly string[]>(
  inputs: Names,
  lower: (scope: Scope, inputs: Operands<Names>, attrs: Attrs) => Tensor | Tensor[],
  options?: Pick<Kernel, 'takesStrings' | 'fixedMessages'>,
): Kernel {
  return { inputs, lower: lower as unknown as Kernel['lower'], takesStrings: false, fixedMessages: false, ...options };
}

const NO_TENSORS: readonly Tensor[] = [];

/** Runs kernels on a registry, and frees what they make on the way. */
export class Scope {
  private readonly registry: Registry;
  private readonly made: number[] = [];

  constructor(registry: Registry) {
    this.registry = registry;
  }

  /** The caller owns those outputs that do not share an input's id. */
  run(name: string, row: Kernel, inputs: readonly Tensor[], attrs: Attrs): Tensor | Tensor[] {
    let outputs = NO_TENSORS;
    try {
      if (!row.takesStrings && inputs.some(hasStrings)) throw new UnsupportedError('an input cannot be of type string');
      const result = row.lower(this, inputs, attrs);
      outputs = Array.isArray(result) ? result : [result];
      return result;
    } catch (error) {
      if (!(error instanceof WhippetError) || row.fixedMessages) throw error;
      throw new (error.constructor as ErrorConstructor)(`${name}: ${error.message}`);
    } finally {
      this.freeAllBut(0, outputs);
    }
  }

  /** Frees what `make` makes, but for its result, at once. */
  tidy(make: () => Tensor): Tensor {
    const first = this.made.length;
    const result = make();
    const isNew = this.made.includes(result.id, first);
    this.freeAllBut(first, [result]);
    if (isNew) this.made.push(result.id);
    return result;
  }

  apply<Name extends keyof Ops>(name: Name, inputs: readonly Tensor[], ...attributes: Ops[Name]): Tensor {
    return this.applyAll(name, inputs, attributes)[0]!;
  }

  applyAll<Name extends keyof Ops>(name: Name, inputs: readonly Tensor[], attributes: Ops[Name]): Tensor[] {
    const outputs = this.registry.apply(name, inputs as readonly Handle[], attributes);
    for (let at = 0; at < outputs.length; at++) this.made.push(outputs[at]!.id);
    return outputs;
  }

  write(values: ArrayLike<number>, dtype: DType, shape: Shape = [values.length]): Tensor {
    const id = this.registry.write(toArray(values, dtype), dtype);
    this.made.push(id);
    return { id, dtype, shape };
  }

  /** Runs whatever is recorded, if this value waits for it. */
  read(tensor: Tensor): Float32Array | Int32Array | Uint8Array {
    return this.registry.read(tensor.id) as Float32Array | Int32Array | Uint8Array;
  }

  private freeAllBut(first: number, kept: readonly Tensor[]): void {
    const made = this.made;
    if (made.length === first + 1 && made[first] === kept[0]?.id) return void made.pop();
    const many = kept.length > 4 ? new Set(kept.map((tensor) => tensor.id)) : undefined;
    while (made.length > first) {
      const id = made.pop()!;
      if (!(many ? many.has(id) : kept.some((tensor) => tensor.id === id))) this.registry.raw.dispose_data(id);
    }
  }
}

export const hasStrings = (tensor: Tensor | undefined): boolean => tensor?.strings !== undefined;

/** The values in the typed array of their dtype, converted only if they are not in one yet. */
export function toArray(values: ArrayLike<number>, dtype: DType): TypedArray {
  const Typed = ARRAYS[dtype] as Float32ArrayConstructor;
  if (values instanceof Typed) return values;
  return dtype === 'bool' ? Uint8Array.from(values, (value) => (value ? 1 : 0)) : new Typed(values);
}
