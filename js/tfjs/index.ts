// A drop-in for @tensorflow/tfjs-backend-wasm. Importing it registers the backend 'wasm'.
import { env, type KernelConfig, type NamedTensorInfoMap, type TensorInfo } from '@tensorflow/tfjs-core';
import { InvalidInputError } from '../engine/errors.js';
import { hasSimd, sharedMemoryObstacle } from '../engine/features.js';
import { loadEngine } from '../engine/load.js';
import type { WorkerPool } from '../engine/pool.js';
import { Registry } from '../engine/registry.js';
import { shown } from '../engine/shown.js';
import { KERNELS } from '../kernels/index.js';
import type { Kernel } from '../kernels/kernel.js';
import { BackendWasm, runKernel } from './backend.js';
import { BACKEND_NAME, register } from './register.js';

export * from '../engine/errors.js';
export { BackendWasm };

/** The version of @tensorflow/tfjs-backend-wasm that this package stands in for. */
export const version_wasm = '4.22.0';

let wantedThreads: number | undefined;
let started: { pool: WorkerPool; threads: number; wanted: number | undefined } | undefined;

/** Sets how many threads the backend will use, if called before it starts. -1 asks for the default. */
export function setThreadsCount(numThreads: number): void {
  if (!Number.isInteger(numThreads) || numThreads < -1) {
    throw new InvalidInputError(`the number of threads must be a positive integer, but is ${shown(numThreads)}`);
  }
  wantedThreads = numThreads === -1 ? undefined : Math.max(numThreads, 1);
}

/** How many threads the backend uses. Throws before it has started. */
export function getThreadsCount(): number {
  if (!started) throw new InvalidInputError('WASM backend not initialized.');
  return Math.min(started.threads, started.pool.threads);
}

/** Why the backend has started with fewer threads than were wanted, if it has. */
export function getThreadsObstacle(): string | undefined {
  return started?.pool.shortfall(started.threads, started.wanted);
}

/** Does nothing, since the WebAssembly is inside the JavaScript. */
export function setWasmPaths(_prefixOrFileMap: string | Record<string, string | undefined>, _useFetch = false): void {}

/** @deprecated Does nothing, like `setWasmPaths`. */
export function setWasmPath(_path: string, _useFetch = false): void {}

async function createBackend(): Promise<BackendWasm> {
  const [engine, mayUseThreads] = await Promise.all([loadEngine(), env().getAsync('WASM_HAS_MULTITHREAD_SUPPORT')]);
  const wanted = wantedThreads;
  const threads = mayUseThreads ? await engine.pool.reserve(wanted) : 1;
  started = { pool: engine.pool, threads, wanted };
  return new BackendWasm(new Registry(engine, { defers: true, threads }));
}

/** Puts TF.js's named inputs in the row's order. The kernels whose only input is a list get it without a name. */
function inputsReader(row: Kernel): (inputs: NamedTensorInfoMap) => (TensorInfo | undefined)[] {
  const names = row.inputs.map((name) => name.replace(/^\.{3}|\?$/, ''));
  if (!row.inputs.some((name) => name.startsWith('...')))
    return (inputs) => names.map((name) => inputs[name] ?? undefined);
  return (inputs) => (Array.isArray(inputs) ? inputs : names.flatMap((name) => inputs[name]!));
}

function configOf([kernelName, row]: [string, Kernel]): KernelConfig {
  const readInputs = inputsReader(row);
  return {
    kernelName,
    backendName: BACKEND_NAME,
    kernelFunc: ({ inputs, attrs, backend }) =>
      runKernel(backend as BackendWasm, kernelName, row, readInputs(inputs), attrs ?? {}),
  };
}

register({
  factory: createBackend,
  kernels: Object.entries(KERNELS).map(configOf),
  flags: {
    WASM_HAS_SIMD_SUPPORT: async () => hasSimd(),
    WASM_HAS_MULTITHREAD_SUPPORT: async () => sharedMemoryObstacle() === undefined,
  },
});
