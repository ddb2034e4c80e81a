// ONNX Runtime's own operators for transformers, against onnxruntime-web.
import { agrees, fed, floats, scalar, weight } from '../../support/against-ort.mjs';
import { float } from '../../support/onnx.mjs';

const F32 = 'float32';
const WITH_CACHE = { outputs: [F32, F32, F32] };
const ints = (...values) => fed('int32', [values.length], values);
const flags = (...shape) => fed('int32', shape, { from: 0, to: 2 });

function blockwise(title, { rows, K, N = 19, bits = 4, size = 32, zeroPoints, bias, level = 0 }) {
  const blocks = Math.ceil(K / size);
  const zeros = {
    packed: weight('uint8', [N, Math.ceil((blocks * bits) / 8)]),
    float: weight(F32, [N, blocks], { from: 0, to: 15 }),
  };
  const matrix = [weight('uint8', [N, blocks, (size * bits) / 8]), weight(F32, [N, blocks]), zeros[zeroPoints]];
  const inputs = [floats(...rows, K), ...matrix, null, bias && weight(F32, [N])];
  // Rounding to 8 bits moves each input by up to 1/254 of the largest, and onnxruntime-web does not round.
  const tolerance = level === 4 ? 1e-2 : 1e-5;
  const attributes = { K, N, bits, block_size: size, accuracy_level: level };
  agrees(`MatMulNBits, ${title}, rows ${rows}`, inputs, attributes, { tolerance });
}

for (const rows of [[1], [2, 7]]) {
  blockwise('plain', { rows, K: 96 });
  blockwise('a bias and a ragged depth', { rows, K: 75, size: 16, bias: true });
  blockwise('float zero points', { rows, K: 128, size: 64, zeroPoints: 'float' });
  for (const bits of [2, 4, 8])
    blockwise(`${bits} bits, packed zero points`, { rows, K: 160, bits, zeroPoints: 'packed' });
  for (const bits of [2, 8]) blockwise(`${bits} bits`, { rows, K: 64, bits });
  for (const size of [16, 32, 256]) {
    blockwise(`rounded, blocks of ${size}`, { rows, K: 300, size, level: 4, bias: true });
    blockwise(`rounded, blocks of ${size} with zero points`, { rows, K: 300, size, level: 4, zeroPoints: 'packed' });
  }
}
for (const type of [0, 1]) {
  const inputs = [floats(3, 48), weight('uint8', [120]), weight(F32, [8])];
  agrees(`MatMulBnb4, type ${type}`, inputs, { K: 48, N: 5, block_size: 32, quant_type: type });
}

for (const hasZeros of [false, true]) {
  const picks = () => fed('int64', [2, 3], [0, 10, 3, -1, 8, 3]);
  const title = (what) => `GatherBlockQuantized, ${what}${hasZeros ? ', zero points' : ''}`;
  for (const dtype of ['int4', 'uint4']) {
    for (const depth of [96, 70]) {
      const inputs = [weight(dtype, [11, depth]), picks(), weight(F32, [11, 3]), hasZeros && weight(dtype, [11, 3])];
      agrees(title(`${depth} ${dtype}`), inputs, { block_size: 32 });
    }
    const inputs = [weight(dtype, [32, 11]), picks(), weight(F32, [2, 11]), hasZeros && weight(dtype, [2, 11])];
    agrees(title(`columns of ${dtype}`), inputs, { block_size: 16, gather_axis: 1, quantize_axis: 0 });
  }
  for (const bits of [4, 8]) {
    const zeros = hasZeros && weight('uint8', [11, bits / 2]);
    agrees(title(`bytes of ${bits} bits`), [weight('uint8', [11, 8 * bits]), picks(), weight(F32, [11, 4]), zeros], {
      block_size: 16,
      bits,
    });
  }
}

function grouped(
  title,
  { lasts, length, past, total = past + length, packed, added = length, more = [] },
  attributes = {},
) {
  const batch = lasts.length;
  const heads = (count, tokens = length) => floats(batch, tokens, 16 * count);
  const operands = packed ? [heads(10), null, null] : [heads(6), heads(2, added), heads(2, added)];
  const cache = [0, 1].map(() => floats(batch, 2, past, 16));
  const angles = [0, 1].map(() => attributes.do_rotary && weight(F32, [64, 8]));
  const inputs = [...operands, ...cache, ints(...lasts), scalar('int32', total), ...angles, ...more];
  agrees(`GroupQueryAttention, ${title}`, inputs, { num_heads: 6, kv_num_heads: 2, ...attributes }, WITH_CACHE);
}

for (const [step, sizes] of Object.entries({
  'a prompt': { lasts: [29, 29], length: 30, past: 0 },
  'a token': { lasts: [13, 13], length: 1, past: 13 },
  'more of a prompt': { lasts: [17], length: 5, past: 13 },
  'tokens at different places': { lasts: [13, 6], length: 1, past: 13 },
})) {
  grouped(step, sizes);
  grouped(`${step}, packed and rotary`, { ...sizes, packed: true }, { do_rotary: 1 });
  grouped(`${step}, interleaved`, sizes, { do_rotary: 1, rotary_interleaved: 1 });
  grouped(`${step}, a window and a cap`, sizes, { local_window_size: 4, softcap: 0.7, scale: 0.4 });
  const positions = fed('int64', [sizes.lasts.length, sizes.length], { from: 0, to: 64 - sizes.length });
  const bias = floats(1, 6, sizes.length, sizes.past + sizes.length);
  grouped(`${step}, a bias`, { ...sizes, more: [null, bias] });
  grouped(`${step}, positions`, { ...sizes, more: [positions] }, { do_rotary: 1 });
}

for (const [step, sizes] of Object.entries({
  'a prompt': { lasts: [12, 12], length: 13 },
  'a token': { lasts: [12, 12], length: 1 },
  'more of a prompt': { lasts: [12], length: 5 },
  'tokens at different places': { lasts: [12, 6], length: 1 },
})) {
  const shared = { ...sizes, past: 13, total: 13, added: 0 };
  grouped(`${step}, on another layer's cache`, shared);
  grouped(`${step}, on another layer's cache, rotary, a window`, shared, { do_rotary: 1, local_window_size: 4 });
}

for (const length of [1, 5]) {
  const title = (op, what) => `${op}, ${length} queries, ${what}`;
  const three = (keys = length) => [floats(2, length, 24), floats(2, keys, 24), floats(2, keys, 24)];
  const multi = (what, inputs, attributes, options) =>
    agrees(title('MultiHeadAttention', what), inputs, { num_heads: 3, ...attributes }, options);
  multi('across, with a bias', [floats(2, length, 24), floats(2, 7, 24), floats(2, 7, 12), weight(F32, [60])]);
  multi('heads apart', [floats(2, length, 24), floats(2, 3, 7, 8), floats(2, 3, 7, 8), weight(F32, [72])]);
  multi('lengths', [...three(7), null, ints(7, 3)], { scale: 0.3 });
  multi('flags and a bias', [...three(7), null, flags(2, 7), floats(1, 3, length, 7)], {
    mask_filter_value: float(-3),
  });
  const past = [floats(2, 3, 4, 8), floats(2, 3, 4, 8)];
  const none = [floats(0, length, 24), floats(0, length, 24), floats(0, length, 24), null, null, null];
  multi('an empty batch', [...none, floats(0, 3, 4, 8), floats(0, 3, 4, 8)], {}, WITH_CACHE);
  multi('causal, with a past', [...three(), weight(F32, [72]), null, null, ...past], { unidirectional: 1 }, WITH_CACHE);

  const projected = (width = 72) => [floats(2, length, 10), weight(F32, [10, width]), weight(F32, [width])];
  const projecting = (what, inputs, attributes, options) =>
    agrees(title('Attention', what), inputs, { num_heads: 3, ...attributes }, options);
  projecting('narrow values', projected(60), { qkv_hidden_sizes: [24, 24, 12] });
  projecting('lengths', [...projected(), ints(length, 1)]);
  projecting('ends and starts', [...projected(), ints(length, length, 0, length - 1)]);
  projecting('a flag for each score', [...projected(), flags(2, length, length), null, floats(2, 3, length, length)], {
    mask_filter_value: float(-2),
  });
  const inputs = [...projected(), fed('int32', [2, 4 + length], { from: 1, to: 2 }), floats(2, 2, 3, 4, 8)];
  projecting('causal, with a past', inputs, { unidirectional: 1 }, { outputs: [F32, F32] });
}

for (const interleaved of [0, 1]) {
  const tables = (pairs) => [weight(F32, [20, pairs]), weight(F32, [20, pairs])];
  const each = () => fed('int64', [2, 5], { from: 0, to: 20 });
  const rotary = (what, inputs, attributes) =>
    agrees(`RotaryEmbedding, ${what}, interleaved ${interleaved}`, inputs, { interleaved, ...attributes });
  rotary('heads side by side', [floats(2, 5, 36), each(), ...tables(6)]);
  rotary('from one position', [floats(2, 3, 5, 12), fed('int64', [1], [7]), ...tables(6)]);
  rotary('in part', [floats(2, 5, 36), each(), ...tables(4)], { num_heads: 3, rotary_embedding_dim: 8 });
}

const vectors = (count) => Array.from({ length: count }, () => weight(F32, [12]));
const WITH_SUM = { outputs: [F32, null, null, F32] };
agrees('SkipLayerNormalization', [floats(2, 3, 12), floats(2, 3, 12), ...vectors(3)], { epsilon: 0.1 }, WITH_SUM);
agrees('SkipLayerNormalization, one skip for the batch', [floats(2, 3, 12), floats(3, 12), ...vectors(1)]);
agrees('SkipSimplifiedLayerNormalization', [floats(2, 3, 12), floats(2, 3, 12), ...vectors(2)], {}, WITH_SUM);
{
  const ids = (to) => fed('int32', [2, 3], { from: 0, to });
  const tables = [9, 5, 2].map((rows) => weight(F32, [rows, 12]));
  const mask = fed('int32', [2, 3], [1, 1, 1, 1, 0, 0]);
  const outputs = [F32, 'int32', F32];
  agrees('EmbedLayerNormalization', [ids(9), ids(2), ...tables, ...vectors(2), mask, ids(5)], {}, { outputs });
  agrees('EmbedLayerNormalization, one segment', [ids(9), null, ...tables, ...vectors(2)], {}, { outputs });
  agrees(
    'EmbedLayerNormalization, words alone',
    [ids(9), null, tables[0], tables[1], null, ...vectors(2)],
    {},
    { outputs },
  );
}
