// Outputs that stay in the engine until they are read, so that a key-value cache is not copied out and in for each token.
//
// The engine holds only the last run's inputs and outputs. Whatever the next run does not take is copied out before it,
// and is then the garbage collector's: nothing waits for a finalizer, and no value is ever lost.
import { bytesOf, type DType, type TypedArray } from '../engine/dtype.js';
import type { RawModel } from '../engine/wasm.js';
import type { TensorInfo } from '../model/types.js';
import { isSameShape, readOutput, startOf } from './outputs.js';

/** A value with all its earlier, shorter states, each of which is its start along every axis. */
interface Store {
  dtype: DType;
  shape: readonly number[];
  /** The engine's tensor that holds the values, or else the values. */
  place: number | TypedArray;
  /** The residents that have not been read. */
  holders: number;
}

/** An output whose `data` is made when it is first read. It may be given as an input. A postponed one has no store. */
export class Resident {
  private values: TypedArray | undefined;

  constructor(
    readonly name: string,
    readonly dtype: DType,
    readonly shape: number[],
    public store: Store | undefined,
    private readonly read: (store: Store, shape: number[]) => TypedArray,
  ) {}

  /** From then on it is an ordinary array, which its reader may change. */
  get data(): TypedArray {
    this.values ??= this.read(this.store!, this.shape);
    this.release();
    return this.values;
  }

  /** Says that `data` will not be read, if it has not been. */
  release(): void {
    if (this.store) this.store.holders--;
    this.store = undefined;
  }
}

/** Of one model. */
export class Residents {
  /** By the engine's tensor. */
  private readonly stores = new Map<number, Store>();

  constructor(
    private readonly memory: WebAssembly.Memory,
    private readonly raw: () => RawModel,
  ) {}

  /** For each of a run's inputs, the store that can serve as it is, if there is one. */
  claim(infos: readonly TensorInfo[], tensors: readonly number[], values: readonly unknown[]): (Store | undefined)[] {
    const claimed = new Set<Store>();
    return infos.map(({ dtype }, index) => {
      const value = values[index];
      const store = value instanceof Resident ? value.store : undefined;
      if (typeof store?.place !== 'number' || this.stores.get(store.place) !== store || claimed.has(store)) return;
      const isOtherInput = store.place !== tensors[index] && tensors.includes(store.place);
      if (isOtherInput || store.dtype !== dtype || !isSameShape(store.shape, (value as Resident).shape)) return;
      claimed.add(store);
      return store;
    });
  }

  /** Moves the claimed stores into their inputs, and copies the others out. */
  arrange(claimed: readonly (Store | undefined)[] = [], tensors: readonly number[] = []): void {
    const staying = new Set(claimed);
    for (const [tensor, store] of this.stores) {
      if (staying.has(store)) continue;
      if (store.holders > 0) store.place = this.read(store, store.shape);
      this.stores.delete(tensor);
    }
    claimed.forEach((store, index) => {
      if (!store || store.place === tensors[index]) return;
      this.raw().carry(store.place as number, tensors[index]!);
      this.move(store, tensors[index]!);
    });
  }

  /** Leaves an output of the last run in the engine. If it has grown from an input, it takes over that one's store. */
  keep({ name, dtype }: TensorInfo, tensor: number, shape: number[], inputs: readonly number[]): Resident {
    const start = this.raw().starts_with(tensor) ?? -1;
    const grown = inputs.includes(start) ? this.stores.get(start) : undefined;
    const store = this.stores.get(tensor) ?? grown ?? { dtype, shape, place: tensor, holders: 0 };
    this.move(store, tensor);
    store.shape = [...shape];
    store.holders++;
    return new Resident(name, dtype, shape, store, (...part) => this.read(...part));
  }

  /** Copies the start of a store that has this shape. */
  read({ dtype, shape: whole, place }: Store, shape: readonly number[]): TypedArray {
    if (typeof place === 'number') return readOutput(this.memory, this.raw(), place, dtype, shape);
    return startOf(bytesOf(place), whole, dtype, shape);
  }

  private move(store: Store, tensor: number): void {
    this.stores.delete(store.place as number);
    this.stores.set(tensor, store);
    store.place = tensor;
  }
}
