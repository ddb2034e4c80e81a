// The JS side of a registry of tensor ids.
import { MAILBOX_LENGTH } from './constants.js';
import { ARRAYS, bytesOf, copyOfPart, copyOut, DTYPES, type DType, type TypedArray } from './dtype.js';
import { DisposedError, LimitExceededError } from './errors.js';
import type { Engine } from './load.js';
import { WRITERS, type Ops } from './ops.js';
import { isAbandonment } from './pool.js';
import type { Bindings, RawRegistry } from './wasm.js';
import { writeNumbers } from './wire.js';

/** An id under a shape. One id may go by several shapes. */
export interface Handle {
  id: number;
  dtype: DType;
  shape: readonly number[];
}

/** V8 keeps so few bytes inside their array, and asking for its `buffer` is slower than copying them to a lasting one. */
const FEW_BYTES = 64;
const staging = new ArrayBuffer(FEW_BYTES);
const stagedValues: Partial<Record<DType, TypedArray>> = {};
const stagedBytes: Uint8Array[] = [];

function bytesToWrite(values: TypedArray, dtype: DType): Uint8Array {
  if (values.byteLength > FEW_BYTES || values.length === 0) return bytesOf(values);
  (stagedValues[dtype] ??= new ARRAYS[dtype](staging)).set(values as never);
  return (stagedBytes[values.byteLength] ??= new Uint8Array(staging, 0, values.byteLength));
}

/** Reads an id, a dtype, a rank and that many dimensions. An array that grows by `push` would take room for 17. */
function readHandle(reply: Float64Array, at: number): Handle {
  const shape = Array<number>(reply[at + 2]! | 0);
  for (let axis = 0; axis < shape.length; axis++) shape[axis] = reply[at + 3 + axis]! | 0;
  return { id: reply[at]! | 0, dtype: DTYPES[reply[at + 1]!]!, shape };
}

export class Registry {
  private readonly memory: WebAssembly.Memory;
  private readonly bindings: Bindings;
  private readonly rawAddress: number;
  private readonly mailboxAddress: number;
  private held: RawRegistry | undefined;
  private view = new Float64Array();
  /** All of the memory, as it was at the last read that it did not reach. A new view costs a tenth of a small call. */
  private floats: Float32Array = new Float32Array();

  /** One that `defers` records large operations, and runs them fused when a value is read. */
  constructor(engine: Engine, options: { defers: boolean; threads: number }) {
    this.memory = engine.memory;
    this.held = engine.bindings.RawRegistry.create(options.defers, options.threads);
    this.bindings = engine.bindings;
    this.rawAddress = this.held.address();
    this.mailboxAddress = this.held.mailbox();
  }

  /** The entry points that need no translation, and run no operator. Do not keep it: `salvage` replaces it. */
  get raw(): RawRegistry {
    this.checkAlive();
    return this.held!;
  }

  checkAlive(): void {
    if (!this.held) throw new DisposedError('this engine has been disposed');
  }

  /** Growing unshared memory empties its views; views of shared memory stay valid. */
  private get mailbox(): Float64Array {
    if (this.view.length === 0) this.view = new Float64Array(this.memory.buffer, this.mailboxAddress, MAILBOX_LENGTH);
    return this.view;
  }

  /** Copies the values in, under `id` or a fresh one. */
  write(values: TypedArray, dtype: DType, id = this.raw.fresh_id()): number {
    // The engine would see only the low 32 bits of the length.
    if (values.byteLength >= 2 ** 32) throw new LimitExceededError('the values are above the limit of 2 GiB');
    try {
      this.raw.register_tensor(id, DTYPES.indexOf(dtype), bytesToWrite(values, dtype));
    } catch (error) {
      this.salvage(error);
      return this.write(values, dtype, id);
    }
    return id;
  }

  /** The tensor as a vector. */
  describe(id: number): Handle {
    this.raw.describe(id);
    return { id, dtype: DTYPES[this.mailbox[0]!]!, shape: [this.mailbox[1]!] };
  }

  /** A copy of the values. */
  read(id: number): TypedArray {
    let address: number;
    try {
      address = this.raw.locate(id);
    } catch (error) {
      address = this.salvage(error).locate(id);
    }
    const reply = this.mailbox;
    const dtype = DTYPES[reply[0]!]!;
    const count = reply[1]!;
    if (dtype !== 'float32') return copyOut(this.memory, address, dtype, count);
    if (address / 4 + count > this.floats.length) this.floats = new Float32Array(this.memory.buffer);
    return copyOfPart(this.floats, address / 4, count);
  }

  /** Runs or records an operator. The caller owns the outputs' ids. */
  apply<Name extends keyof Ops>(name: Name, inputs: readonly Handle[], attributes: Ops[Name]): Handle[] {
    const raw = this.raw;
    const call = this.mailbox;
    let at = 0;
    call[at++] = inputs.length;
    for (let index = 0; index < inputs.length; index++) call[at++] = inputs[index]!.id;
    at = WRITERS[name](call, at, attributes);
    for (let index = 0; index < inputs.length; index++) at = writeNumbers(call, at, inputs[index]!.shape);
    let count: number;
    try {
      count = raw.apply(at);
    } catch (error) {
      count = this.salvage(error).apply(at);
    }
    const reply = this.mailbox;
    const outputs = [readHandle(reply, 0)];
    for (at = 0; outputs.length < count;) outputs.push(readHandle(reply, (at += 3 + reply[at + 2]!)));
    return outputs;
  }

  /** Runs what is recorded. */
  flush(): void {
    try {
      this.raw.flush();
    } catch (error) {
      this.salvage(error).flush();
    }
  }

  /** After an abandoned call, gives the registry on which to make it again. Any other error is thrown on. */
  private salvage(error: unknown): RawRegistry {
    if (!isAbandonment(error)) throw error;
    return (this.held = this.bindings.RawRegistry.salvage(this.rawAddress));
  }

  /** Frees every tensor. A second call does nothing. */
  dispose(): void {
    this.held?.free();
    this.held = undefined;
  }
}
