// 3x3 convolutions of one 24x24x16 image, with SAME padding, that an algorithm which mixes windows gets wrong.
import assert from 'node:assert/strict';

const SIDE = 24;
const CHANNELS = 16;
export const IMAGE = [1, SIDE, SIDE, CHANNELS];

/** `weight` takes an index into [height, width, in, out]. `allowed` is the error that a true sum may have. */
const PROBLEMS = {
  'a count of ones is a whole number': { value: (at) => +(Math.sin(at * at) > 0), weight: () => 1, allowed: () => 0 },
  'one huge pixel leaves other windows alone': {
    value: (at) => (at === (9 * SIDE + 9) * CHANNELS ? 1e9 : Math.sin(at)),
    weight: (at) => Math.cos(at * at) / 10,
    allowed: (sum) => 1e-5 + 1e-4 * Math.abs(sum),
  },
  'a sum of non-negative products is not negative, and zeros give zero': {
    value: (at) => ((at >> 4) % 37 ? 0 : Math.abs(Math.sin(at))),
    weight: (at) => Math.abs(Math.cos(at)),
    allowed: (sum) => 1e-5 * sum,
  },
};

function trueSum(data, filter, at) {
  const [y, x, out] = [Math.floor(at / CHANNELS / SIDE), Math.floor(at / CHANNELS) % SIDE, at % CHANNELS];
  let sum = 0;
  for (let tap = 0; tap < 9; tap++) {
    const [row, column] = [y + Math.floor(tap / 3) - 1, x + (tap % 3) - 1];
    if (Math.min(row, column) < 0 || Math.max(row, column) >= SIDE) continue;
    for (let channel = 0; channel < CHANNELS; channel++) {
      sum += data[(row * SIDE + column) * CHANNELS + channel] * filter[(tap * CHANNELS + channel) * CHANNELS + out];
    }
  }
  return sum;
}

export const problems = Object.entries(PROBLEMS).map(([name, { value, weight, allowed }]) => {
  const data = Float32Array.from({ length: SIDE * SIDE * CHANNELS }, (_, at) => value(at));
  const filter = Float32Array.from({ length: 9 * CHANNELS * CHANNELS }, (_, at) => weight(at));
  function check(outputs) {
    assert.equal(outputs.length, data.length);
    outputs.forEach((got, at) => {
      const sum = trueSum(data, filter, at);
      assert.ok(Math.abs(got - sum) <= allowed(sum), `[${at}] is ${got}, not ${sum}`);
    });
  }
  return { name, data, filter, check };
});
