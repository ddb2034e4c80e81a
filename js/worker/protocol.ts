// What a page and its model's worker ask of each other.
import type { CpuRunOptions } from '../cpu/model.js';
import type { BuildName } from '../engine/builds.js';
import type { FileParts } from '../model/file.js';
import type { ParseOptions } from '../model/parse.js';
import type { Input, Model } from '../model/types.js';

/** What a run may change. */
export type Status = Pick<Model, 'threads' | 'threadsObstacle' | 'memory'>;

export type Description = Status & Pick<Model, 'inputs' | 'outputs' | 'signatures' | 'device' | 'build'>;

export interface RunRequest {
  method: 'run' | 'profile';
  inputs: Input[];
  options: CpuRunOptions;
}

export interface WorkerMethods {
  /** `threadScript` is where the script of the engine's threads is, if the page knows. */
  load(request: { options: ParseOptions; threadScript: string | undefined }): Promise<Description>;
  run(request: RunRequest, transfer: Transferable[]): Promise<{ results: { name: string }[]; status: Status }>;
  reset(): void;
}

/** The page fetches everything, since only it knows where a bundler has put the builds, and what a URL is relative to. */
export interface PageMethods {
  /** This and the next give the module's `packed`. */
  build(name: BuildName): Promise<string>;
  onnxReader(name: BuildName): Promise<string>;
  /** The external weights at that path, or else the model's own file. */
  file(path: string | undefined, transfer: Transferable[]): Promise<FileParts>;
}
