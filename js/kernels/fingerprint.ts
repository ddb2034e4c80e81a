// FarmHash's Fingerprint64, by which TensorFlow puts strings into buckets.

const K0 = 0xc3a5c85c97cb3127n;
const K1 = 0xb492b66fbe98f273n;
const K2 = 0x9ae16a3b2f90404fn;

// Sums and products may grow past 64 bits, since only their low bits count. Whatever shifts right cuts them first.
const cut = (value: bigint): bigint => BigInt.asUintN(64, value);
const rotate = (value: bigint, bits: bigint): bigint => cut((cut(value) >> bits) | (value << (64n - bits)));
const scramble = (value: bigint): bigint => cut(value) ^ (cut(value) >> 47n);
const combine = (u: bigint, v: bigint, factor: bigint): bigint =>
  cut(scramble((v ^ scramble((u ^ v) * factor)) * factor) * factor);

type Pair = [bigint, bigint];
type Word = (at: number) => bigint;

export function fingerprint(bytes: Uint8Array): bigint {
  const data = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const word: Word = (at) => data.getBigUint64(at, true);
  const half: Word = (at) => BigInt(data.getUint32(at, true));
  const { length } = bytes;
  const factor = K2 + BigInt(2 * length);
  if (length === 0) return K2;
  if (length < 4) {
    const [y, z] = [bytes[0]! + (bytes[length >> 1]! << 8), length + (bytes[length - 1]! << 2)];
    return cut(scramble((K2 * BigInt(y)) ^ (K0 * BigInt(z))) * K2);
  }
  if (length < 8) return combine((half(0) << 3n) + BigInt(length), half(length - 4), factor);
  if (length <= 16) {
    const [a, b] = [word(0) + K2, word(length - 8)];
    return combine(rotate(b, 37n) * factor + a, (rotate(a, 25n) + b) * factor, factor);
  }
  if (length > 64) return ofLong(word, length);
  const [a, b, c] = [word(0) * (length <= 32 ? K1 : K2), word(8), word(length - 8) * factor];
  const y = rotate(a + b, 43n) + rotate(c, 30n) + word(length - 16) * K2;
  const z = combine(y, a + rotate(b + K2, 18n) + c, factor);
  if (length <= 32) return z;
  const [e, f, g] = [word(16) * factor, word(24), (y + word(length - 32)) * factor];
  const h = (z + word(length - 24)) * factor;
  return combine(rotate(e + f, 43n) + rotate(g, 30n) + h, e + rotate(f + a, 18n) + g, factor);
}

function ofLong(word: Word, length: number): bigint {
  const weak = (at: number, seed: bigint, other: bigint): Pair => {
    const [first, last] = [seed + word(at), word(at + 24)];
    const all = first + word(at + 8) + word(at + 16);
    return [cut(all + last), cut(rotate(other + first + last, 21n) + rotate(all, 44n) + first)];
  };
  let [x, y] = [81n * K2 + word(0), 81n * K1 + 113n];
  let z = scramble(y * K2 + 113n) * K2;
  let [v, w]: [Pair, Pair] = [
    [0n, 0n],
    [0n, 0n],
  ];
  const round = (at: number, factor: bigint, weight: bigint) => {
    x = (rotate(x + y + v[0] + word(at + 8), 37n) * factor) ^ (w[1] * weight);
    y = rotate(y + v[1] + word(at + 48), 42n) * factor + v[0] * weight + word(at + 40);
    z = rotate(z + w[0], 33n) * factor;
    [v, w] = [weak(at, v[1] * factor, x + w[0]), weak(at + 32, z + w[1], y + word(at + 16))];
    [x, z] = [z, x];
  };
  for (let at = 0; at + 64 < length; at += 64) round(at, K1, 1n);
  const factor = K1 + ((z & 0xffn) << 1n);
  w[0] += BigInt((length - 1) & 63);
  v[0] += w[0];
  w[0] += v[0];
  round(length - 64, factor, 9n);
  return combine(combine(v[0], w[0], factor) + scramble(y) * K0 + z, combine(v[1], w[1], factor) + x, factor);
}
