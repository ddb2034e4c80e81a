// Strings, and the ragged and sparse tensors that come with them.
import { differential, DTYPES, tf } from '../../support/tfjs/differential.mjs';

const sentence = (random, length) => random.list(length, () => random.pick([...'abcé  ,'])).join('');
const ints = (values) => tf.tensor1d(values, 'int32');

/** The splits of `rows` rows of up to three values. */
function splits(random, rows) {
  let end = 0;
  return [0, ...random.list(rows, () => (end += random.int(0, 3)))];
}

differential(
  'strings of every length hash to the same buckets',
  (random) =>
    tf.string.stringToHashBucketFast(
      random.list(200, (length) => sentence(random, length)),
      2 ** 31 - 1,
    ),
  { rounds: 2 },
);

differential('splitting and replacing', (random) => {
  const input = tf.tensor1d(random.list(4, () => sentence(random, random.int(0, 12))));
  const pieces = tf.string.stringSplit(input, random.pick([' ', ' ,', '']), random.bool());
  return [...Object.values(pieces), tf.string.staticRegexReplace(input, '(a|é)+', '<$1>', random.bool())];
});

differential(
  'n-grams',
  (random) => {
    const rows = [0, ...splits(random, 4).map((end) => end + 1)];
    const data = tf.tensor1d(random.list(rows.at(-1), () => sentence(random, 2)));
    const padWidth = random.int(-1, 2);
    const widths = random.list(2, () => random.int(1, 6));
    return tf.string.stringNGrams(data, ints(rows), '|', widths, '<', '>', padWidth, padWidth >= 0 && random.bool());
  },
  { rounds: 60 },
);

differential(
  'ragged tensors',
  (random) => {
    const outer = [0, ...splits(random, 3).map((end) => end + 1)];
    const inner = splits(random, outer.at(-1));
    const values = random.tensor([inner.at(-1), 3], random.pick(DTYPES));
    const gathered = tf.raggedGather(
      [ints(outer), ints(inner)],
      values,
      random.indices(random.pick([[], [3], [2, 2]]), 0, 3),
      2,
    );
    const shape = ints([...random.list(3, () => random.pick([-1, 2, 5])), 3]);
    const dense = tf.raggedTensorToTensor(
      shape,
      values,
      random.tensor([], values.dtype),
      [ints(outer), ints(inner)],
      ['ROW_SPLITS', 'ROW_SPLITS'],
    );
    const dtype = random.pick(['int32', 'float32']);
    const [starts, limits] = [[4], random.pick([[], [4]])].map((dims) => tf.cast(random.tensor(dims, 'int32'), dtype));
    const ranges = tf.raggedRange(starts, limits, tf.scalar(random.pick([-2, 1, 3]), dtype));
    return [gathered.outputNestedSplits, gathered.outputDenseValues, dense, Object.values(ranges)];
  },
  { rounds: 40 },
);

differential('sparse tensors', (random) => {
  const [count, dtype] = [random.int(1, 8), random.pick(['float32', 'int32'])];
  const indices = random.indices([count, 2], 0, 5);
  const segments = [random.tensor([6, 3], dtype), random.indices([count], 0, 5), ints(splits(random, count).slice(1))];
  return [
    Object.values(
      tf.sparse.sparseFillEmptyRows(indices, random.tensor([count], dtype), [6, 6], random.tensor([], dtype)),
    ),
    Object.values(tf.sparse.sparseReshape(indices, [6, 6], random.pick([[-1], [4, -1], [2, 3, 6]]))),
    tf.sparse.sparseSegmentSum(...segments),
    tf.sparse.sparseSegmentMean(...segments),
  ];
});
