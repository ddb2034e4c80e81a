// The file for a script tag or importScripts, which sets the global `ort`.
import * as ort from './index.js';

Object.assign(globalThis, { ort });
