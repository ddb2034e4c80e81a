// The file for a script tag or importScripts, which sets the global `tf.wasm`.
import * as entry from './index.js';
import { isInUse } from './register.js';

const { tf } = globalThis as unknown as { tf: { wasm?: object } };

/** The official package's script assigns its exports to the `tf.wasm` that it finds, and must not replace these. */
const lasting = ([name, value]: [string, unknown]) => [name, { enumerable: true, get: () => value, set() {} }];

if (!tf.wasm || !isInUse())
  tf.wasm = Object.defineProperties({}, Object.fromEntries(Object.entries(entry).map(lasting)));
