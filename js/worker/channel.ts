// Calls between a page and its model's worker, in both directions. They start in the order in which they were made.
import * as errors from '../engine/errors.js';

/** One end of the line to the other thread. */
export interface Port {
  postMessage(message: unknown, transfer: Transferable[]): void;
}

/** A method adds to `transfer` whatever of its result is to be moved, not copied. */
type Methods<T> = { [Name in keyof T]: (argument: never, transfer: Transferable[]) => unknown };

export interface Message {
  id: number;
  /** A reply has none. */
  method?: string;
  value?: unknown;
  /** Whippet's own errors go by name, since a clone would lose their class. */
  failure?: { name: string; message: string } | { thrown: unknown };
}

type ErrorName = Exclude<keyof typeof errors, 'WhippetError'>;

export class Channel<Remote extends Methods<Remote>> {
  readonly #port: Port;
  readonly #methods: object;
  readonly #waiting = new Map<number, { resolve(value: unknown): void; reject(reason: unknown): void }>();
  #calls = 0;
  #closure: { reason: unknown } | undefined;

  constructor(port: Port, methods: object) {
    this.#port = port;
    this.#methods = methods;
  }

  call<Name extends keyof Remote>(
    method: Name,
    value: Parameters<Remote[Name]>[0],
    transfer: Transferable[] = [],
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    return new Promise((resolve, reject) => {
      if (this.#closure) throw this.#closure.reason;
      const id = this.#calls++;
      this.#port.postMessage({ id, method, value }, transfer);
      this.#waiting.set(id, { resolve, reject });
    });
  }

  receive({ id, method, value, failure }: Message): void {
    if (method) return void this.#answer(id, method, value);
    const caller = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (!failure) caller?.resolve(value);
    else caller?.reject('thrown' in failure ? failure.thrown : new errors[failure.name as ErrorName](failure.message));
  }

  /** Rejects the calls that are waiting, and all later ones. */
  close(reason: unknown): void {
    this.#closure ??= { reason };
    for (const { reject } of this.#waiting.values()) reject(reason);
    this.#waiting.clear();
  }

  async #answer(id: number, method: string, argument: unknown): Promise<void> {
    try {
      const transfer: Transferable[] = [];
      const value: unknown = await Reflect.get(this.#methods, method)(argument, transfer);
      this.#port.postMessage({ id, value }, transfer);
    } catch (thrown) {
      const failure =
        thrown instanceof errors.WhippetError ? { name: thrown.name, message: thrown.message } : { thrown };
      this.#port.postMessage({ id, failure }, []);
    }
  }
}
