// TF.js's view of a registry: data ids, their reference counts, and moves between backends.
import {
  engine,
  KernelBackend,
  type backend_util,
  type BackendTimingInfo,
  type DataType,
  type TensorInfo,
} from '@tensorflow/tfjs-core';
import { ARRAYS, elementCount } from '../engine/dtype.js';
import { DisposedError } from '../engine/errors.js';
import type { Registry } from '../engine/registry.js';
import { cast } from '../kernels/elements.js';
import { NO_ID, Scope, toArray, type Attrs, type Kernel, type Tensor } from '../kernels/kernel.js';
import { stringTensor } from '../kernels/strings.js';
import { encode } from '../kernels/text.js';

type Values = backend_util.BackendValues;
type Infos = readonly (TensorInfo | undefined)[];

/** What a data id stands for. Our own data ids are their entries, which saves a look-up in every kernel. */
class Entry {
  constructor(
    public owner: BackendWasm | undefined,
    public dtype: DataType,
    public refCount: number,
    public id: number,
    /** Values that are not in the registry: strings, and those that were moved in and have not been used yet. */
    public held: Values | undefined,
  ) {}
}

/** Stands for an element of a string buffer that was never set. */
const UNSET = new Uint8Array();

/** Other backends leave numbers in arrays of another type than their dtype's, and strings unencoded. */
function normalize(values: Values | null, shape: readonly number[], dtype: DataType): Values {
  if (dtype === 'string') {
    const strings = (values ?? []) as (Uint8Array | string)[];
    return strings.map((item) => (typeof item === 'string' ? encode(item) : item));
  }
  const length = elementCount(shape) * (dtype === 'complex64' ? 2 : 1);
  return (values ? toArray(values as ArrayLike<number>, dtype) : new ARRAYS[dtype](length)) as Values;
}

/** Runs a row of the kernel table. It is no method, so that it stays out of the package's interface. */
export let runKernel: (
  backend: BackendWasm,
  name: string,
  row: Kernel,
  inputs: Infos,
  attrs: Attrs,
) => TensorInfo | TensorInfo[];

/** The backend that `tf.backend()` gives after `tf.setBackend('wasm')`. */
export class BackendWasm extends KernelBackend {
  private readonly registry: Registry;
  private readonly scope: Scope;
  private readonly foreign = new WeakMap<object, Entry>();
  private count = 0;

  /** TF.js makes the backend; the argument is not a public interface. */
  constructor(registry: unknown) {
    super();
    this.registry = registry as Registry;
    this.scope = new Scope(this.registry);
  }

  static {
    runKernel = (backend, name, row, inputs, attrs) => backend.run(name, row, inputs, attrs);
  }

  override write(values: Values | null, shape: number[], dtype: DataType): object {
    const normal = normalize(values, shape, dtype);
    if (dtype === 'string') return this.create(dtype, NO_ID, normal);
    return this.create(dtype, this.registry.write(normal as Float32Array, dtype), undefined);
  }

  /** The other backend has let go of the values, so this must not fail: they enter the registry at their first use. */
  override move(dataId: object, values: Values, shape: number[], dtype: DataType, refCount: number): void {
    const entry = new Entry(this, dtype, refCount, NO_ID, normalize(values, shape, dtype));
    this.disposeData(dataId, true);
    if (dataId instanceof Entry) Object.assign(dataId, entry);
    else this.foreign.set(dataId, entry);
    this.count++;
  }

  override async read(dataId: object): Promise<Values> {
    return this.readSync(dataId);
  }

  override readSync(dataId: object, start?: number, end?: number): Values {
    const { id, held } = this.entry(dataId);
    if (held) return held.slice(start, end);
    const values = this.registry.read(id) as Float32Array;
    return start === undefined && end === undefined ? values : values.slice(start, end);
  }

  /** Whether the data is gone. */
  override disposeData(dataId: object, force = false): boolean {
    const entry = this.find(dataId);
    if (!entry) return true;
    if (--entry.refCount > 0 && !force) return false;
    entry.owner = entry.held = undefined;
    this.count--;
    if (entry.id !== NO_ID) this.registry.raw.dispose_data(entry.id);
    return true;
  }

  override incRef(dataId: object): void {
    this.entry(dataId).refCount++;
  }

  override refCount(dataId: object): number {
    return this.find(dataId)?.refCount ?? 0;
  }

  override numDataIds(): number {
    return this.count;
  }

  /** Runs what is recorded before and after `work`, so that the time is that of its own kernels. */
  override async time(work: () => void): Promise<BackendTimingInfo> {
    this.registry.flush();
    const start = performance.now();
    work();
    this.registry.flush();
    return { kernelMs: performance.now() - start };
  }

  override memory(): { unreliable: boolean } {
    return { unreliable: false };
  }

  override floatPrecision(): 32 {
    return 32;
  }

  override dispose(): void {
    this.registry.dispose();
    this.count = 0;
  }

  private create(dtype: DataType, id: number, held: Values | undefined): Entry {
    this.count++;
    return new Entry(this, dtype, 1, id, held);
  }

  private find(dataId: object): Entry | undefined {
    const entry = dataId instanceof Entry ? dataId : this.foreign.get(dataId);
    return entry?.owner === this ? entry : undefined;
  }

  /** Moves the data in if another backend has it. */
  private entry(dataId: object): Entry {
    const entry = this.find(dataId);
    if (entry) return entry;
    const source = engine().state.tensorInfo.get(dataId)?.backend;
    if (!source || source === this || source.refCount(dataId) === 0) throw new DisposedError('the tensor is disposed');
    engine().moveData(this, dataId);
    return this.find(dataId)!;
  }

  private operand({ dataId, shape }: TensorInfo): Tensor {
    const entry = this.entry(dataId);
    if (entry.held) {
      if (entry.dtype === 'string')
        return stringTensor(
          Array.from(entry.held as Uint8Array[], (bytes) => bytes ?? UNSET),
          shape,
        );
      entry.id = this.registry.write(entry.held as Float32Array, entry.dtype);
      entry.held = undefined;
    }
    return { id: entry.id, dtype: entry.dtype, shape };
  }

  // oxlint-disable-next-line no-unused-private-class-members -- `runKernel` calls it.
  private run(name: string, row: Kernel, infos: Infos, attrs: Attrs): TensorInfo | TensorInfo[] {
    const inputs = infos.map((info) => (info && this.operand(info))!);
    const isRelabelled = inputs.some((input, at) => input?.dtype !== infos[at]?.dtype);
    const outputs = this.scope.run(name, isRelabelled ? converting(row, infos) : row, inputs, attrs);
    if (!Array.isArray(outputs)) return this.publish(outputs, inputs, infos);
    return outputs.map((output) => this.publish(output, inputs, infos));
  }

  /** An output that is an input under another shape shares that input's data id. */
  private publish({ id, dtype, shape, strings }: Tensor, inputs: readonly Tensor[], infos: Infos): TensorInfo {
    let dataId: object | undefined;
    for (let at = 0; at < inputs.length; at++) {
      if (inputs[at]?.id === id && inputs[at]!.strings === strings) dataId = infos[at]!.dataId;
    }
    if (dataId) this.incRef(dataId);
    dataId ??= this.create(dtype as DataType, id, strings);
    return { dataId, shape: shape as number[], dtype: dtype as DataType };
  }
}

/** The cpu backend casts without loss by giving the same data another dtype, and such data may be moved here. */
function converting(row: Kernel, infos: Infos): Kernel {
  const convert = (scope: Scope, input: Tensor, index: number) => input && cast(scope, input, infos[index]!.dtype);
  return {
    ...row,
    lower: (scope, inputs, attrs) => row.lower(scope, inputs.map(convert.bind(null, scope)), attrs),
  };
}
