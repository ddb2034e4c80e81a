// The workers behind the engine's parallel-for. They start on demand, and sleep in wasm when idle.
import { MAX_THREADS } from './constants.js';
import { InvalidInputError, LimitExceededError } from './errors.js';
import { shown } from './shown.js';
import { hardwareThreads, spawn, type Spawned } from './spawn.js';

/** Beyond this, typical models gain little, and phones start to use their slow cores. */
const MAX_DEFAULT_THREADS = 4;
/** Workers get three seconds to start, and a little more for each. */
const START_TICKS = 30;
const TICK_MS = 100;

/** Aborts after that many ticks of a timer, so that the time in which the page is too busy to listen does not count. */
function deadlineAfter(ticks: number): { signal: AbortSignal; cancel(): void } {
  const controller = new AbortController();
  const timer = setInterval(() => --ticks === 0 && controller.abort('it did not answer in time'), TICK_MS);
  return { signal: controller.signal, cancel: () => clearInterval(timer) };
}

const ABANDONED = 'a worker stopped responding';
/** Registered, because the script tag's file has its own copy of this module. */
const ABANDONMENT = Symbol.for('whippet.abandonment');

/**
 * Whether the engine left a call because a worker is dead or paused: see `Watchdog` in src/pool/team.rs. The object that
 * was called must then be salvaged. This happens once at most, since the engine is on one thread from then on.
 */
export const isAbandonment = (error: unknown): boolean => error instanceof Error && ABANDONMENT in error;

export class WorkerPool {
  /** Why no more workers can start, once that is known. */
  obstacle: string | undefined;
  readonly #module: WebAssembly.Module;
  readonly #memory: WebAssembly.Memory | undefined;
  readonly #allocateStack: () => number;
  #workers: Spawned[] = [];
  #starting: Promise<void> = Promise.resolve();

  constructor(module: WebAssembly.Module, shared: WebAssembly.Memory | string, allocateStack: () => number) {
    this.#module = module;
    this.#allocateStack = allocateStack;
    if (typeof shared === 'string') this.obstacle = shared;
    else this.#memory = shared;
  }

  /** The threads that can run now, the caller's included. */
  get threads(): number {
    return this.#workers.length + 1;
  }

  /** Starts the workers that `wanted` threads need. Resolves to how many of those threads there are; see `obstacle`. */
  async reserve(wanted?: number): Promise<number> {
    if (wanted !== undefined && !(Number.isInteger(wanted) && wanted >= 1)) {
      throw new InvalidInputError(`the number of threads must be a positive integer, but is ${shown(wanted)}`);
    }
    const threads = Math.min(wanted ?? Math.min(await hardwareThreads(), MAX_DEFAULT_THREADS), MAX_THREADS);
    if (threads > this.threads) await (this.#starting = this.#starting.then(() => this.#grow(threads)));
    return Math.min(threads, this.threads);
  }

  /** Why a user of `threads` of the pool has fewer than it `wanted`, if it has. */
  shortfall(threads: number, wanted = Infinity): string | undefined {
    return Math.min(threads, this.threads) < wanted ? this.obstacle : undefined;
  }

  /** Ends every worker for good, and throws through the engine's frames. */
  abandonCall(): never {
    this.obstacle = ABANDONED;
    for (const worker of this.#workers.splice(0)) worker.terminate();
    throw Object.assign(new LimitExceededError(ABANDONED), { [ABANDONMENT]: true });
  }

  async #grow(threads: number): Promise<void> {
    if (this.obstacle !== undefined) return;
    const lanes = Array.from({ length: Math.max(threads - this.threads, 0) }, (_, index) => this.threads + index);
    // Lanes must have no gaps, so the workers after a failed one are not used either.
    for (const result of await Promise.allSettled(lanes.map((lane) => this.#start(lane, lanes.length)))) {
      if (result.status === 'rejected') this.obstacle ??= `a worker could not start (${String(result.reason)})`;
      else if (this.obstacle === undefined) this.#workers.push(result.value);
      else result.value.terminate();
    }
  }

  async #start(lane: number, among: number): Promise<Spawned> {
    const job = { module: this.#module, memory: this.#memory!, stackTop: this.#allocateStack(), lane };
    const { signal, cancel } = deadlineAfter(START_TICKS + 2 * among);
    return spawn(job, signal).finally(cancel);
  }
}
