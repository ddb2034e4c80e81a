// Takes one model out of a MediaPipe .task bundle: a zip of models, metadata and further bundles.
import { Inflate } from 'fflate';
import { InvalidInputError, InvalidModelError, LimitExceededError, WhippetError } from '../engine/errors.js';
import { ModelFile } from './file.js';
import { quoted } from './signatures.js';
import { membersOf, type Member } from './zip.js';

/** MediaPipe's deepest, the gesture recognizer, has bundles in a bundle. */
const MAX_DEPTH = 3;
/** Weights hardly compress, so a bundle that unpacks to more than this many times its size is a zip bomb. */
const MAX_EXPANSION = 64;
/** Small, so that one step of inflating gives at most a thousand times as much. */
const STEP_BYTES = 1 << 14;

/** MediaPipe puts up to three zeros first, which align the first model. */
// oxlint-disable-next-line no-control-regex
const isZip = (file: ModelFile): boolean => /^\0{0,3}PK\x03\x04/.test(String.fromCharCode(...file.slice(0, 8)));

class Bundle {
  /** By path, as in `hand_landmarker.task/hand_detector.tflite`. */
  readonly models = new Map<string, () => ModelFile>();
  /** The bytes that may still be unpacked. */
  #room: number;

  constructor(file: ModelFile) {
    this.#room = MAX_EXPANSION * file.size;
    this.#list(file, '', 1);
  }

  #list(file: ModelFile, prefix: string, depth: number): void {
    for (const [name, member] of membersOf(file)) {
      const open = () => this.#unpack(file, member, prefix + name);
      // The archiver of macOS adds a file of attributes for each member.
      if (name.startsWith('__MACOSX/')) continue;
      if (/\.(tflite|circle)$|^TF_LITE_/i.test(name)) this.models.set(prefix + name, open);
      else if (name.endsWith('.task') && depth < MAX_DEPTH) this.#list(open(), `${prefix}${name}/`, depth + 1);
    }
  }

  #unpack(file: ModelFile, { start, length, isStored }: Member, path: string): ModelFile {
    const unpacked = new ModelFile();
    const append = (bytes: Uint8Array) => {
      if ((this.#room -= bytes.length) >= 0) return unpacked.append(bytes);
      throw new LimitExceededError(`the bundle unpacks to more than the limit of ${MAX_EXPANSION} times its size`);
    };
    const inflate = new Inflate(append);
    const end = Math.min(start + length, file.size);
    try {
      for (let at = start; at < end; at += STEP_BYTES) {
        const part = file.slice(at, Math.min(at + STEP_BYTES, end));
        if (isStored) append(part);
        else inflate.push(part, at + STEP_BYTES >= end);
      }
    } catch (cause) {
      if (cause instanceof WhippetError) throw cause;
      throw new InvalidModelError(`"${path}" in the bundle is damaged, or is neither stored nor deflated`, { cause });
    }
    return unpacked;
  }
}

/** The model that `entry` names, by its path or its last part, or else the only one. Any other file is given back. */
export function unbundle(file: ModelFile, entry: string | undefined): ModelFile {
  const { models } = isZip(file) ? new Bundle(file) : { models: new Map<string, never>() };
  if (models.size === 0) {
    if (entry === undefined || isZip(file)) return file;
    throw new InvalidInputError(`entry names "${entry}", but the file is not a .task bundle`);
  }
  const paths = [...models.keys()];
  const chosen =
    entry === undefined ? paths : models.has(entry) ? [entry] : paths.filter((path) => path.endsWith(`/${entry}`));
  if (chosen.length === 1) return models.get(chosen[0]!)!();
  const problem =
    entry === undefined ? 'several models' : `${chosen.length > 0 ? 'several models' : 'no model'} named "${entry}"`;
  throw new InvalidInputError(`the bundle has ${problem}: set the option entry to one of ${quoted(paths)}`);
}
