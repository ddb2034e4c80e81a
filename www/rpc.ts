// Calls into a worker as if it were an object.

type Method = (...args: never[]) => unknown;
type Remote<Api> = {
  [Name in keyof Api]: Api[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};
type Reply = { progress: number } | { id: number; value?: unknown; error?: string };

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** In the worker: answers calls to `api`. */
export function expose(api: Record<string, Method>): void {
  self.onmessage = async ({ data: { id, name, args } }: MessageEvent<{ id: number; name: string; args: never[] }>) => {
    try {
      self.postMessage({ id, value: await api[name]!(...args) });
    } catch (error) {
      self.postMessage({ id, error: messageOf(error) });
    }
  };
}

/** In the worker: tells the page what share of the work is done. */
export const reportProgress = (progress: number): void => self.postMessage({ progress });

/** In the page: the worker's `api`, whose methods now return promises. */
export function connect<Api>(worker: Worker, onProgress?: (share: number) => void): Remote<Api> {
  const calls = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
  let lastId = 0;
  worker.onmessage = ({ data }: MessageEvent<Reply>) => {
    if ('progress' in data) return onProgress?.(data.progress);
    if (data.error === undefined) calls.get(data.id)!.resolve(data.value);
    else calls.get(data.id)!.reject(new Error(data.error));
    calls.delete(data.id);
  };
  worker.onerror = ({ message }) => {
    for (const call of calls.values()) call.reject(new Error(message || 'A worker could not start.'));
  };
  const method =
    (name: string | symbol) =>
    (...args: unknown[]) =>
      new Promise((resolve, reject) => {
        calls.set(++lastId, { resolve, reject });
        worker.postMessage({ id: lastId, name, args });
      });
  return new Proxy({} as Remote<Api>, { get: (_, name) => method(name) });
}
