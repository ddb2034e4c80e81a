import { differential, DTYPES, run, tf } from '../../support/tfjs/differential.mjs';

const any = (random, options) => random.tensor(random.shape(options), random.pick(DTYPES), true);
const axisOf = (random, rank) => random.int(-rank, rank - 1);
const ROUNDS = { rounds: 16 };

differential(
  'transpose, reverse and tile',
  (random) => {
    const x = any(random, { minRank: 1 });
    const axes = random.shuffled([...x.shape.keys()]);
    const reps = x.shape.map((_, at) => (at === axes[0] ? random.int(0, 3) : 1));
    return [tf.transpose(x, axes), tf.reverse(x, axes.slice(random.int(0, x.rank - 1))), tf.tile(x, reps)];
  },
  ROUNDS,
);

differential('slice', (random) => {
  const x = any(random, { minRank: 1 });
  const begin = x.shape.map((dim) => random.int(0, dim >> 1));
  return tf.slice(
    x,
    begin,
    x.shape.map((dim, at) => (random.bool() ? -1 : random.int(0, dim - begin[at]))),
  );
});

differential(
  'stridedSlice with every mask',
  (random, isReference) => {
    const x = random.tensor(
      random.list(random.int(1, 5), () => random.int(2, 6)),
      random.pick(DTYPES),
    );
    const count = random.int(1, x.rank);
    const kinds = random.list(count, () => random.pick(['range', 'range', 'range', 'new', 'shrink']));
    if (random.bool()) kinds[random.int(0, count - 1)] = 'ellipsis';
    const mask = (kind) => kinds.reduce((bits, other, at) => bits | (Number(other === kind) << at), 0);
    const bounds = () => kinds.map((kind) => (kind === 'shrink' ? random.int(-2, 1) : random.int(-7, 7)));
    const strides = kinds.map((kind) => (kind === 'range' ? random.pick([-2, -1, 1, 1, 2, 3]) : 1));
    const open = () => random.int(0, 31) | random.int(0, 31);
    const options = [bounds(), bounds(), strides, open(), open(), mask('ellipsis'), mask('new'), mask('shrink')];
    if (!isReference) return tf.stridedSlice(x, ...options);
    // The cpu backend's kernel mixes up the axes when it both shrinks and strides.
    const { begin, end, strides: steps, finalShape } = tf.slice_util.sliceInfo(x.shape, ...options);
    if (finalShape.includes(0)) return tf.zeros(finalShape, x.dtype);
    const pick = (y, first, at) =>
      tf.gather(
        y,
        random.list(Math.ceil((end[at] - first) / steps[at]), (step) => first + step * steps[at]),
        at,
      );
    return tf.reshape(begin.reduce(pick, x), finalShape);
  },
  { rounds: 200 },
);

differential(
  'concat, of more tensors than one operator takes too',
  (random) => {
    const [shape, dtype] = [random.shape({ minRank: 1 }), random.pick(DTYPES)];
    const axis = random.int(0, shape.length - 1);
    const count = random.large ? 3 : random.pick([2, 5, 60]);
    return tf.concat(
      random.list(count, (at) => random.tensor(at ? shape.with(axis, random.int(0, 3)) : shape, dtype, true)),
      axis,
    );
  },
  ROUNDS,
);

differential(
  'stack, unstack and split',
  (random) => {
    const x = any(random, { minRank: 1, maxRank: 7, empty: false });
    const axis = x.shape.indexOf(Math.min(...x.shape));
    const pieces = tf.split(x, [random.int(0, x.shape[axis]), -1], axis);
    return [
      tf.stack([x, x], random.int(0, x.rank)),
      tf.unstack(x, axis).slice(0, 3),
      pieces,
      tf.expandDims(x, axisOf(random, x.rank + 1)),
    ];
  },
  ROUNDS,
);

differential(
  'pad and mirrorPad',
  (random) => {
    const x = any(random, { minRank: 1, maxRank: 6, empty: false });
    const edges = (most) =>
      x.shape.map((dim, at) => random.list(2, () => (at < 3 ? random.int(0, Math.min(most(dim), 2)) : 0)));
    return [
      tf.pad(
        x,
        edges(() => 2),
        1,
      ),
      tf.mirrorPad(
        x,
        edges((dim) => dim),
        'symmetric',
      ),
      tf.mirrorPad(
        x,
        edges((dim) => dim - 1),
        'reflect',
      ),
    ];
  },
  { rounds: 10 },
);

differential('spaceToBatchND and batchToSpaceND', (random) => {
  const block = random.list(random.int(1, 3), () => random.int(1, 3));
  const edges = block.map(() => [random.int(0, 1), random.int(0, 1)]);
  const size = block.map((dim, at) => dim * random.int(3, 4) - edges[at][0] - edges[at][1]);
  const y = tf.spaceToBatchND(
    random.tensor([2, ...size, ...random.list(random.int(0, 2), () => 2)], random.pick(DTYPES)),
    block,
    edges,
  );
  return [y, tf.batchToSpaceND(y, block, edges)];
});

differential(
  'depthToSpace in both formats',
  (random, isReference) => {
    const block = random.int(2, 3);
    const x = random.tensor([2, random.int(1, 4), random.large ? 200 : 3, block * block * random.int(1, 5)]);
    const first = isReference
      ? tf.transpose(tf.depthToSpace(x, block), [0, 3, 1, 2])
      : tf.depthToSpace(tf.transpose(x, [0, 3, 1, 2]), block, 'NCHW');
    return [tf.depthToSpace(x, block), first];
  },
  { rounds: 8 },
);

differential('gather with batch dimensions', (random) => {
  const x = any(random, { minRank: 1, maxRank: 6, empty: false });
  const axis = random.int(0, x.rank - 1);
  const batchDims = random.int(0, axis);
  const shape = [
    ...x.shape.slice(0, batchDims),
    ...random.list(random.int(0, 2), () => random.int(random.large ? 1 : 0, 3)),
  ];
  return tf.gather(x, random.indices(shape, 0, x.shape[axis] - 1), axis, batchDims);
});

differential('gatherND and the scatters', (random) => {
  const x = random.tensor(
    random.list(random.int(1, 5), () => random.int(3, 4)),
    random.pick(DTYPES),
  );
  const depth = random.int(1, x.rank);
  const indices = random.indices([random.int(1, 4), random.int(1, 3), depth], 0, 2);
  const picked = tf.gatherND(x, indices);
  const updates = random.tensor(picked.shape, x.dtype);
  const points = random.indices([4, x.rank], 0, 2);
  const dense = tf.sparseToDense(
    points,
    random.tensor(random.pick([[], [4]]), x.dtype),
    x.shape,
    random.tensor([], x.dtype),
  );
  // Last, because the cpu backend updates its input in place.
  return [picked, tf.scatterND(indices, updates, x.shape), dense, tf.tensorScatterUpdate(x, indices, updates)];
});

differential(
  'unsortedSegmentSum',
  (random) => {
    const x = random.tensor(random.shape({ minRank: 1, maxRank: 4, empty: false }), random.pick(DTYPES));
    return tf.unsortedSegmentSum(x, random.indices([x.shape[0]], -1, 4), 4);
  },
  { rounds: 12, tolerance: 1e-3 },
);

differential('bincount, oneHot and diag', (random) => {
  const x = random.indices([random.int(1, 4), random.int(1, 9)], 0, 6);
  const weights = random.tensor(random.pick([x.shape, [0]]), random.pick(['float32', 'int32']));
  const dtype = random.pick(DTYPES);
  return [
    tf.bincount(tf.reshape(x, [-1]), tf.reshape(weights, [weights.size]), 5),
    tf.denseBincount(x, weights, 5, random.bool()),
    tf.oneHot(tf.sub(x, tf.scalar(1, 'int32')), 5, dtype === 'bool' ? 1 : 3, 0, dtype),
    tf.diag(random.tensor(x.shape, random.pick(DTYPES), true)),
  ];
});

differential('fill, range and linspace', (random) => {
  const [x, start, stop] = [any(random), random.int(-9, 9), random.int(-9, 9)];
  return [
    tf.fill(x.shape, random.int(0, x.dtype === 'bool' ? 1 : 3), x.dtype),
    tf.zerosLike(x),
    tf.onesLike(x),
    tf.range(start, stop, random.pick([1, 2, 3]) * (stop < start ? -1 : 1), random.pick(['int32', 'float32'])),
    tf.range(start, stop),
    tf.linspace(start, stop, random.int(1, 20)),
    tf.broadcastArgs(tf.tensor1d(x.shape, 'int32'), tf.tensor1d(random.within(x.shape), 'int32')),
  ];
});

differential(
  'strings move like numbers',
  (random) => {
    const x = random.tensor([2, random.int(2, 4), 3], 'string');
    const moved = [
      tf.slice(x, [1, 1]),
      tf.tile(x, [1, 2, 1]),
      tf.concat([x, x], 1),
      tf.stack([x, x], 2),
      tf.unstack(x, 2),
    ];
    return [
      ...moved,
      tf.stridedSlice(x, [0, 3], [2, 0], [1, -2]),
      tf.gatherND(x, tf.tensor2d([[1, 0]], [1, 2], 'int32')),
    ];
  },
  { rounds: 4 },
);

differential('flipLeftRight', (random) => run('FlipLeftRight', { image: any(random, { minRank: 4, maxRank: 4 }) }), {
  rounds: 8,
});
