// Statistics, and the check that two runtimes agree.

/** How far outputs may be from the peer's; see `distance`. Rounding to 8 bits amplifies any difference. */
export const FLOAT = 1e-3;
export const QUANTIZED = 0.05;

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const rootMeanSquare = (values) => Math.sqrt(mean(values.map((value) => value * value)));

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const geometricMean = (values) => Math.exp(mean(values.map(Math.log)));

/** Outputs smaller than this, such as the mask of an image with nobody in it, are compared as if they were this large. */
const NEGLIGIBLE = 1e-3;

/** The difference as a share of the reference, both by root mean square. Integers are measured from their mean. */
export function distance(got, want) {
  if (got.length !== want.length) return Infinity;
  const centre = want.every(Number.isInteger) ? mean(want) : 0;
  const size = Math.max(rootMeanSquare(want.map((value) => value - centre)), NEGLIGIBLE);
  const share = rootMeanSquare(got.map((value, at) => value - want[at])) / size;
  return Number.isNaN(share) ? Infinity : share;
}

/** The largest distance between `outputs` and their counterparts, by name if the peer has the name, or else by place. */
export function disagreement(outputs, reference) {
  const parse = ({ values }) => values.split(',').map(Number);
  if (outputs.length !== reference.length) return Infinity;
  const distances = outputs.map((output, index) =>
    distance(parse(output), parse(reference.find(({ name }) => name === output.name) ?? reference[index])),
  );
  return Math.max(...distances);
}
