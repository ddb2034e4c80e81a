// Chooses a build of the engine and starts it. Every entry in a page shares that one instance.
import { importBuild, importOnnxReader, type BuildName } from './builds.js';
import * as errors from './errors.js';
import { engineObstacle, hasRelaxedSimd, sharedMemoryObstacle } from './features.js';
import { WorkerPool } from './pool.js';
import { unpackWasm } from './unpack.js';
import type { Bindings, Build, PackedModule } from './wasm.js';

export interface Engine {
  bindings: Bindings;
  memory: WebAssembly.Memory;
  build: string;
  pool: WorkerPool;
  /** Fetches the side module without which the engine cannot read an ONNX file. */
  linkOnnxReader(): Promise<unknown>;
}

const ERRORS = {
  INVALID_MODEL: errors.InvalidModelError,
  UNSUPPORTED: errors.UnsupportedError,
  INVALID_INPUT: errors.InvalidInputError,
  OUT_OF_MEMORY: errors.OutOfMemoryError,
  LIMIT_EXCEEDED: errors.LimitExceededError,
};

/** In pages of 64 KiB. It covers the module's data and stack. */
const INITIAL_PAGES = 32;
/** Shared memory reserves its maximum at once, and iOS refuses a large one. These go from 4 GiB down to 256 MiB. */
const MAXIMUM_PAGES = [65536, 32768, 16384, 8192, 4096];

/** A module's magic number and version, which alone are a valid module. */
const HEADER_BYTES = 8;

let start = startBestBuild;

/** Makes the engine start from a build that is at hand, on one thread for the reason given. */
export function useBuild(name: BuildName, build: Build, onnxReader: PackedModule, obstacle: string): void {
  start = () => startBuild(name, build, obstacle, async () => onnxReader);
}

/** Gives every caller the same promise, until that fails. */
export function once<T>(attempt: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () =>
    (result ??= attempt().catch((error: unknown) => {
      result = undefined;
      throw error;
    }));
}

const startOnce = once(() => start());

/** The engine for the CPU. A failed start is tried again by the next call. */
export function loadEngine(): Promise<Engine> {
  const obstacle = engineObstacle();
  return obstacle ? Promise.reject(new errors.UnsupportedError(obstacle)) : startOnce();
}

async function startBestBuild(): Promise<Engine> {
  const memory = reserveSharedMemory();
  const name = `${hasRelaxedSimd() ? 'relaxed' : 'simd'}${typeof memory === 'string' ? '' : '-threads'}` as const;
  const build: Build & { started?: Promise<Engine> } = await importBuild(name);
  // The script tag's file has its own copy of this loader, but imports the same build as the modules do.
  build.started ??= startBuild(name, build, memory).catch((error: unknown) => {
    build.started = undefined;
    throw error;
  });
  return build.started;
}

/** Memory that workers can share, or the reason why there is none. */
function reserveSharedMemory(): WebAssembly.Memory | string {
  let obstacle = sharedMemoryObstacle();
  for (const maximum of obstacle ? [] : MAXIMUM_PAGES) {
    try {
      return new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum, shared: true });
    } catch (error) {
      obstacle = `shared memory could not be reserved (${String(error)})`;
    }
  }
  return obstacle!;
}

/** Starts a build on shared memory, or on its own if given the reason why there is none. */
export async function startBuild(
  build: BuildName,
  { bindings, packed }: Build,
  shared: WebAssembly.Memory | string,
  importReader = importOnnxReader,
): Promise<Engine> {
  const module = await compile(await packed);
  const engine = await bindings.default({
    module_or_path: module,
    memory: typeof shared === 'string' ? undefined : shared,
  });
  const pool = new WorkerPool(module, shared, () => bindings.allocate_stack());
  bindings.connect(
    {
      error: (code, message) => new ERRORS[code](message),
      abandonCall: () => pool.abandonCall(),
    },
    // A worklet has no finer clock.
    globalThis.performance ?? Date,
  );
  const linkOnnxReader = once(async () =>
    WebAssembly.instantiate(await compile(await (await importReader(build)).packed), { engine }),
  );
  return { bindings, memory: engine.memory, build, pool, linkOnnxReader };
}

async function compile(packed: string): Promise<WebAssembly.Module> {
  const bytes = unpackWasm(packed);
  try {
    // Safari applies the policy only to an instance, so an empty one is made first.
    await WebAssembly.instantiate(bytes.slice(0, HEADER_BYTES));
    return await WebAssembly.compile(bytes);
  } catch (cause) {
    throw new errors.UnsupportedError(
      `WebAssembly could not be compiled. A Content-Security-Policy must allow 'wasm-unsafe-eval' in script-src. (${String(cause)})`,
      { cause },
    );
  }
}
