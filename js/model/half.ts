// Between numbers and the bits of a float16.
const INFINITY = 0x7c00;

export function fromHalf(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const finite = exponent > 0 ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24;
  return (bits & 0x8000 ? -1 : 1) * (exponent < 31 ? finite : fraction > 0 ? NaN : Infinity);
}

/** Takes a float32. Ties go to even. */
export function toHalf(value: number): number {
  if (Number.isNaN(value)) return INFINITY | 0x200;
  const size = Math.min(Math.abs(value), 65536);
  const exponent = Math.max(Math.floor(Math.log2(size)), -14);
  // Adding 2^52 rounds a double to an even integer at a tie. A carry runs on into the exponent.
  const steps = size * 2 ** (10 - exponent) + 2 ** 52 - 2 ** 52;
  return (1 / value < 0 ? 0x8000 : 0) | (((exponent + 14) << 10) + steps);
}
