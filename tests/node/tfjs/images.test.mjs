import { differential, run, tf } from '../../support/tfjs/differential.mjs';

const images = (random, dtype) =>
  random.tensor(
    [random.int(1, 2), ...random.list(2, () => random.int(1, random.large ? 40 : 6)), random.int(1, 9)],
    dtype,
  );
const size = (random) => random.list(2, () => random.int(1, random.large ? 40 : 7));
const corners = (random) =>
  random.pick([
    [false, false],
    [true, false],
    [false, true],
  ]);
const BLENDS = { tolerance: 1e-4 };

differential(
  'resizing',
  (random) => {
    const options = [images(random, random.pick(['float32', 'int32'])), size(random), ...corners(random)];
    return [tf.image.resizeBilinear(...options), tf.image.resizeNearestNeighbor(...options)];
  },
  BLENDS,
);

// The cpu backend's gradients ignore halfPixelCenters, and the bilinear one swaps height and width.
for (const name of ['ResizeBilinear', 'ResizeNearestNeighbor']) {
  differential(
    `the gradient of ${name} is its transpose`,
    (random, isReference) => {
      const [height, width, channels] = [random.int(1, 6), random.int(1, 6), random.int(1, 5)];
      const [alignCorners, halfPixelCenters] = corners(random);
      const attrs = { size: size(random), alignCorners, halfPixelCenters };
      const dy = random.tensor([1, ...attrs.size, channels]);
      const shape = [1, height, width, channels];
      if (!isReference) return run(`${name}Grad`, { images: tf.zeros(shape), dy }, attrs);
      const weights = run(name, { images: tf.reshape(tf.eye(height * width), [-1, height, width, 1]) }, attrs);
      return tf.reshape(tf.matMul(tf.reshape(weights, [height * width, -1]), tf.reshape(dy, [-1, channels])), shape);
    },
    { tolerance: 1e-3 },
  );
}

differential(
  'cropAndResize, with boxes that are flipped or stick out',
  (random) => {
    const [x, count] = [images(random), random.int(0, 4)];
    const boxes = tf.tensor(
      random.list(count * 4, () => random.pick([0, 1, random.float() * 1.4 - 0.2])),
      [count, 4],
    );
    return tf.image.cropAndResize(
      x,
      boxes,
      random.indices([count], 0, x.shape[0] - 1),
      size(random),
      random.pick(['bilinear', 'nearest']),
      7,
    );
  },
  BLENDS,
);

differential(
  'projective transforms of every image in a batch',
  (random, isReference) => {
    const x = images(random);
    const entry = (at) => (at % 8 < 6 ? random.float() * 6 - 3 : random.float() / 50) * (at % 3 === 2 ? 4 : 1);
    const maps = tf.tensor(random.list(x.shape[0] * 8, entry), [x.shape[0], 8]);
    const options = [
      random.pick(['nearest', 'bilinear']),
      random.pick(['constant', 'reflect', 'wrap', 'nearest']),
      2,
      size(random),
    ];
    if (!isReference) return tf.image.transform(x, maps, ...options);
    // The cpu backend transforms only the first image.
    return tf.concat(
      tf.split(x, x.shape[0]).map((image, at) => tf.image.transform(image, tf.slice(maps, at, 1), ...options)),
    );
  },
  { ...BLENDS, rounds: 60 },
);

differential('rotateWithOffset', (random) => {
  const x = random.tensor([2, ...size(random), random.pick([1, 3, 4])]);
  const radians = random.pick([Math.PI / 2, Math.PI, random.float() * 7]);
  return tf.image.rotateWithOffset(x, radians, random.pick([0, 9, [1, 2, 3]]), random.pick([0.5, [0.25, 0.75]]));
});
