// What this environment can run.

/** Whether a function of type () -> v128 with these instructions is valid. */
function validates(instructions: number[]): boolean {
  const header = [0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0];
  const body = [instructions.length + 2, 0, ...instructions, 11];
  return (
    typeof WebAssembly === 'object' &&
    WebAssembly.validate(new Uint8Array([...header, 10, body.length + 1, 1, ...body]))
  );
}

/** i32.const 0, i8x16.splat */
const VECTOR = [65, 0, 253, 15];
/** i32x4.relaxed_dot_i8x16_i7x16_add_s */
const RELAXED_DOT = [253, 147, 2];

export const hasSimd = (): boolean => validates(VECTOR);

export const hasRelaxedSimd = (): boolean => validates([...VECTOR, ...VECTOR, ...VECTOR, ...RELAXED_DOT]);

/** Safari, and every browser on iOS, from 16 to 17.1. Their optimizing compiler gives wrong values for SIMD. */
const FAULTY_WEBKIT = /Mac OS X.* Version\/(16\.|17\.[01](?!\d))|OS (16_|17_[01](?!\d))\S* like Mac OS X/;

/** Why the engine cannot run here, if it cannot. */
export function engineObstacle(): string | undefined {
  const wanted = 'Chrome 100, Firefox 105, Safari 17.2 or later';
  if (!hasSimd()) return `Whippet needs WebAssembly SIMD, which this environment lacks: use ${wanted}`;
  if (FAULTY_WEBKIT.test(globalThis.navigator?.userAgent)) return `this Safari computes SIMD wrongly: use ${wanted}`;
  // The latest addition to the language that the code calls.
  return 'findLast' in [] ? undefined : `this browser's JavaScript is too old for Whippet: use ${wanted}`;
}

export const isNode = (): boolean => typeof globalThis.process?.versions?.node === 'string';

/** Why workers cannot share memory here, if they cannot. */
export function sharedMemoryObstacle(): string | undefined {
  if (isNode()) return undefined;
  if (!globalThis.crossOriginIsolated) {
    return 'the page is not cross-origin isolated: serve it with Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp';
  }
  return typeof Worker === 'undefined' ? 'workers cannot be started from here' : undefined;
}
