declare module '#build/onnx-*' {
  const reader: import('./wasm.js').PackedModule;
  export default reader;
}

declare module '#build/*' {
  const build: import('./wasm.js').Build;
  export default build;
}

/** The script of a model's worker. */
declare module '#build/host-text' {
  const text: string;
  export default text;
}

/** wasm-bindgen's glue for the builds without threads. */
declare module '#glue' {
  export const bindings: import('./wasm.js').Bindings;
}

declare module 'base64-js' {
  export function toByteArray(base64: string): Uint8Array;
}

interface ImportMeta {
  /** Vite replaces these with constants. */
  readonly env?: { PROD: boolean; SSR: boolean };
}
