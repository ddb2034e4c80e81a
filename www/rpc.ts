// Calls into a worker by the names of its methods.
import { messageOf } from './format.js';

type Methods<Api> = { [Name in keyof Api]: (...args: never[]) => unknown };
type Call = { resolve(value: never): void; reject(error: unknown): void };
type Reply<News> = { news: News } | { id: number; value: never; error?: string };

/** In the worker: answers calls to `api`. */
export function expose(api: Record<string, (...args: never[]) => unknown>): void {
  self.onmessage = async ({ data: { id, name, args } }: MessageEvent<{ id: number; name: string; args: never[] }>) => {
    try {
      self.postMessage({ id, value: await api[name]!(...args) });
    } catch (error) {
      self.postMessage({ id, error: messageOf(error) });
    }
  };
}

/** In the worker: tells the page how a call is getting on. */
export const report = <News>(news: News): void => self.postMessage({ news });

/** In the page: a worker that exposes `Api`, and reports `News`. */
export class Remote<Api extends Methods<Api>, News = never> {
  onNews: ((news: News) => void) | undefined;
  readonly #worker: Worker;
  readonly #calls = new Map<number, Call>();
  #lastId = 0;
  #end: Error | undefined;

  /** `script` is a path in the site. */
  constructor(script: string, type: WorkerType = 'module') {
    this.#worker = new Worker(script, { type });
    this.#worker.onmessage = ({ data }: MessageEvent<Reply<News>>) => {
      if (this.#end) return;
      if ('news' in data) return this.onNews?.(data.news);
      if (data.error === undefined) this.#calls.get(data.id)!.resolve(data.value);
      else this.#calls.get(data.id)!.reject(new Error(data.error));
      this.#calls.delete(data.id);
    };
    this.#worker.onerror = ({ message }) => this.close(message || `${script} could not be downloaded`);
  }

  get isOpen(): boolean {
    return !this.#end;
  }

  /** A worker that computes reads no messages, so `signal` cancels the call by closing the worker. */
  async call<Name extends keyof Api>(
    signal: AbortSignal,
    name: Name,
    ...args: Parameters<Api[Name]>
  ): Promise<Awaited<ReturnType<Api[Name]>>> {
    const close = () => this.close();
    if (signal.aborted) close();
    if (this.#end) throw this.#end;
    signal.addEventListener('abort', close);
    this.#worker.postMessage({ id: ++this.#lastId, name, args });
    const reply = new Promise<never>((resolve, reject) => this.#calls.set(this.#lastId, { resolve, reject }));
    return reply.finally(() => signal.removeEventListener('abort', close));
  }

  /** Like `call`, for the call without which the worker is of no use: if it fails, the worker is closed. */
  readonly start: typeof this.call = (...args) =>
    this.call(...args).catch((error: unknown) => {
      this.close();
      throw error;
    });

  /** Gives the worker's memory back. Calls that are waiting, and later ones, reject. */
  close(reason = 'the worker was closed'): void {
    this.#end ??= new Error(reason);
    this.#worker.terminate();
    for (const call of this.#calls.values()) call.reject(this.#end);
  }
}
