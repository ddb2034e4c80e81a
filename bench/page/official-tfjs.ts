import * as backend from '@tensorflow/tfjs-backend-wasm';
import * as tf from '@tensorflow/tfjs-core';
import type { Enter } from './contestant.js';
import { enterWith } from './tfjs.js';

export const enter: Enter = (entry) => {
  backend.setWasmPaths(entry.binaries);
  if (entry.threads === 1) tf.env().set('WASM_HAS_MULTITHREAD_SUPPORT', false);
  return enterWith(backend, entry);
};
