// Imports a build of the engine for the CPU, or a build's ONNX reader, however the package was bundled.
//
// Vite cannot split a worker's code: it inlines whatever the worker may import, or before version 8 refuses to build.
// So Vite is shown the builds as assets instead. It drops the other branch only if the condition is written in place.
import { bindings } from '#glue';
import { UnsupportedError } from './errors.js';
import { workerScript } from './files.js';
import type { Build, PackedModule } from './wasm.js';

export type CpuBuild = `${'simd' | 'relaxed'}${'' | '-threads'}`;
export type BuildName = CpuBuild | 'gpu';

/** Imports a module that a bundler has copied as it is. */
export const importAsset = <T>(url: URL): Promise<{ default: T }> =>
  import(/* webpackIgnore: true */ /* @vite-ignore */ url.href);

export function importBuild(name: CpuBuild): Promise<Build> {
  if (import.meta.env?.PROD && !import.meta.env.SSR) {
    const locate = {
      simd: () => new URL('./simd.js', import.meta.url),
      'simd-threads': () => new URL('./simd-threads.js', import.meta.url),
      relaxed: () => new URL('./relaxed.js', import.meta.url),
      'relaxed-threads': () => new URL('./relaxed-threads.js', import.meta.url),
    }[name];
    return orFetch(() => importAsset<Build>(locate()), locate);
  } else {
    const start = {
      simd: () => import('#build/simd'),
      'simd-threads': () => import('#build/simd-threads'),
      relaxed: () => import('#build/relaxed'),
      'relaxed-threads': () => import('#build/relaxed-threads'),
    }[name];
    return orFetch(start, () => new URL(`${name}.js`, workerScript()));
  }
}

export function importOnnxReader(name: BuildName): Promise<PackedModule> {
  if (import.meta.env?.PROD && !import.meta.env.SSR) {
    const locate = {
      simd: () => new URL('./onnx-simd.js', import.meta.url),
      'simd-threads': () => new URL('./onnx-simd-threads.js', import.meta.url),
      relaxed: () => new URL('./onnx-relaxed.js', import.meta.url),
      'relaxed-threads': () => new URL('./onnx-relaxed-threads.js', import.meta.url),
      gpu: () => new URL('./onnx-gpu.js', import.meta.url),
    }[name];
    return orFetch(() => importAsset<PackedModule>(locate()), locate);
  } else {
    const start = {
      simd: () => import('#build/onnx-simd'),
      'simd-threads': () => import('#build/onnx-simd-threads'),
      relaxed: () => import('#build/onnx-relaxed'),
      'relaxed-threads': () => import('#build/onnx-relaxed-threads'),
      gpu: () => import('#build/onnx-gpu'),
    }[name];
    return orFetch(start, () => new URL(`onnx-${name}.js`, workerScript()));
  }
}

/** How every Zstandard frame starts, in base64. */
const PACKED_TEXT = /["'`](KLUv\/[\w+/=.]+)/;

/** A service worker may not call import(), so it takes the wasm out of the module's text. */
async function orFetch<T>(start: () => Promise<{ default: T }>, locate: () => URL): Promise<T | Build> {
  try {
    return (await start()).default;
  } catch (error) {
    if ('AudioWorkletGlobalScope' in globalThis) {
      throw new UnsupportedError('a worklet cannot load code on demand: import whippet-ml/worklet', { cause: error });
    }
    if (!('ServiceWorkerGlobalScope' in globalThis)) throw error;
    const packed = PACKED_TEXT.exec(await (await fetch(locate())).text())?.[1];
    if (packed) return { bindings, packed };
    throw new UnsupportedError(`${locate()} is not Whippet's engine. Bundle a service worker without code splitting.`);
  }
}
