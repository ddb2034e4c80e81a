export interface WorkerJob {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  stackTop: number;
  lane: number;
}

/**
 * A worker's whole life. It is also sent as source text, so it must not refer to anything outside itself.
 * Tasks never call JS, so the imports are inert.
 */
export function serve(job: WorkerJob, ready: () => void): void {
  const imports: Record<string, WebAssembly.ModuleImports> = {};
  WebAssembly.Module.imports(job.module).forEach((entry) => {
    imports[entry.module] = imports[entry.module] || {};
    imports[entry.module]![entry.name] = entry.kind === 'memory' ? job.memory : Function.prototype;
  });
  const wasm = new WebAssembly.Instance(job.module, imports).exports;
  (wasm['__stack_pointer'] as WebAssembly.Global).value = job.stackTop;
  ready();
  (wasm['serve'] as (lane: number) => void)(job.lane);
}
