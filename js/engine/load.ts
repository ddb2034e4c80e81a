// Chooses a build of the engine and starts it. Every entry in a page shares that one instance.
import { importBuild } from './builds.js';
import * as errors from './errors.js';
import { hasRelaxedSimd, hasSimd, sharedMemoryObstacle } from './features.js';
import { WorkerPool } from './pool.js';
import type { Bindings, Build } from './wasm.js';

export interface Engine {
  bindings: Bindings;
  memory: WebAssembly.Memory;
  build: string;
  pool: WorkerPool;
}

const ERRORS = {
  INVALID_MODEL: errors.InvalidModelError,
  UNSUPPORTED: errors.UnsupportedError,
  INVALID_INPUT: errors.InvalidInputError,
  OUT_OF_MEMORY: errors.OutOfMemoryError,
  LIMIT_EXCEEDED: errors.LimitExceededError,
};

/** In pages of 64 KiB. The first covers the module's data and stack; the second is all that 32 bits can address. */
const SHARED_MEMORY = { initial: 32, maximum: 65536, shared: true };

let engine: Promise<Engine> | undefined;

/** The engine for the CPU. A failed start is tried again by the next call. */
export function loadEngine(): Promise<Engine> {
  engine ??= startBestBuild().catch((error: unknown) => {
    engine = undefined;
    throw error;
  });
  return engine;
}

async function startBestBuild(): Promise<Engine> {
  if (!hasSimd()) {
    throw new errors.UnsupportedError(
      'Whippet needs WebAssembly SIMD, which this environment lacks (Chrome 91, Firefox 89 and Safari 16.4 have it)',
    );
  }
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
  try {
    return sharedMemoryObstacle() ?? new WebAssembly.Memory(SHARED_MEMORY);
  } catch (error) {
    return `shared memory could not be reserved (${String(error)})`;
  }
}

/** Starts a build on shared memory, or on its own if given the reason why there is none. */
export async function startBuild(
  build: string,
  { bindings, packed }: Build,
  shared: WebAssembly.Memory | string,
): Promise<Engine> {
  const module = await compile(packed);
  const { memory } = await bindings.default({
    module_or_path: module,
    memory: typeof shared === 'string' ? undefined : shared,
  });
  const pool = new WorkerPool(module, shared, () => bindings.allocate_stack());
  bindings.connect(
    {
      error: (code, message) => new ERRORS[code](message),
      abandonCall: () => pool.abandonCall(),
    },
    performance,
  );
  return { bindings, memory, build, pool };
}

async function compile(packed: string): Promise<WebAssembly.Module> {
  const text = atob(packed);
  const gzipped = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) gzipped[at] = text.charCodeAt(at);
  const bytes = await new Response(
    new Response(gzipped).body!.pipeThrough(new DecompressionStream('gzip')),
  ).arrayBuffer();
  try {
    return await WebAssembly.compile(bytes);
  } catch (cause) {
    throw new errors.UnsupportedError(
      `WebAssembly could not be compiled. A Content-Security-Policy must allow 'wasm-unsafe-eval' in script-src. (${String(cause)})`,
      { cause },
    );
  }
}
