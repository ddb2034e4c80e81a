// What src/bindings exports, through wasm-bindgen's glue.
export type * from './bindings.js';

/** The glue's default export starts the module. Only the build `gpu` has `RawGpuModel`. */
export type Bindings = typeof import('./bindings.js') & {
  default(options: {
    module_or_path: WebAssembly.Module;
    memory?: WebAssembly.Memory;
  }): Promise<WebAssembly.Exports & { memory: WebAssembly.Memory }>;
};

/** As JS it needs nothing of a bundler, and a gzipping host sends hardly more bytes. */
export interface PackedModule {
  /** What unpack.ts reads. A model's worker has to ask its page for it. */
  packed: string | Promise<string>;
}

/** One build of the engine, as scripts/build-wasm.mjs writes it. */
export interface Build extends PackedModule {
  bindings: Bindings;
}
