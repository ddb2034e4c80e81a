// A model's files: its own, and those of its external weights.
import { InvalidInputError, InvalidModelError } from '../engine/errors.js';
import { kindOf } from '../engine/shown.js';
import { unbundle } from './bundle.js';
import type { ModelFile } from './file.js';
import { expectModel } from './kinds.js';
import { isPath, readFile, type Fetch, type ReadOptions } from './source.js';
import type { ModelSource } from './types.js';

type Source = ModelSource | ModelFile;

export interface FilesOptions extends ReadOptions {
  entry?: string;
  externalData?: readonly (string | { path: string; data: Source })[];
}

/** What a device needs of them. */
export type Files = Pick<ModelFiles, 'main' | 'external'>;

/** Starts to read at once. Each file is read once, however many devices are tried. */
export class ModelFiles {
  readonly main: Promise<ModelFile>;
  readonly #external = new Map<string, Promise<ModelFile>>();
  /** The model's URL or path, if it has one. */
  readonly #place: string;
  readonly #read: (source: Source) => Promise<ModelFile>;

  constructor(source: Source, options: FilesOptions, get?: Fetch) {
    const { externalData = [], signal } = options;
    if (!Array.isArray(externalData)) {
      throw new InvalidInputError(`externalData must be an array, but is ${kindOf(externalData)}`);
    }
    this.#read = (own) => readFile(own, { signal }, get);
    for (const item of externalData) {
      const { path, data } = typeof item === 'string' ? { path: item, data: item } : { ...item };
      if (typeof path !== 'string') throw new InvalidInputError('each item of externalData needs a path and data');
      this.#external.set(keyOf(path), handled(this.#read(data)));
    }
    const kind = kindOf(source);
    this.#place = kind === 'Response' ? (source as Response).url : ['String', 'URL'].includes(kind) ? `${source}` : '';
    this.main = handled(
      readFile(source, options, get)
        .then((file) => unbundle(file, options.entry))
        .then((file) => (expectModel(file), file)),
    );
  }

  /** The file that the model calls `path`: the caller's, or else the one beside the model. */
  external(path: string): Promise<ModelFile> {
    const key = keyOf(path);
    if (!this.#external.has(key)) this.#external.set(key, this.#read(this.#beside(path)));
    return this.#external.get(key)!;
  }

  #beside(path: string): string | URL {
    const parts = partsOf(path);
    if (/^([/\\]|[a-z][a-z\d+.-]*:)/i.test(path) || parts.includes('..') || parts.length === 0) {
      throw new InvalidModelError(`the model's external data "${path}" must lie inside the model's folder`);
    }
    const place = this.#place;
    if (!place || /^(data|blob):/i.test(place)) {
      throw new InvalidInputError(`the model keeps weights in "${path}", so it needs that file in externalData`);
    }
    if (isPath(place) && !/^file:/i.test(place)) return place.replace(/[^/\\]*$/, '') + parts.join('/');
    const page = globalThis.document?.baseURI ?? globalThis.location?.href;
    return new URL(parts.map(encodeURIComponent).join('/'), new URL(place, page));
  }
}

/** A file that was written on Windows may have backslashes. */
const partsOf = (path: string): string[] => path.split(/[/\\]/).filter((part) => part !== '' && part !== '.');

/** The same for every spelling of a path. */
export const keyOf = (path: string): string => partsOf(path).join('/');

/** A file may fail before anything awaits it, or when nothing will. */
function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}
