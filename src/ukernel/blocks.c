// The tiles for weights of a few bits, with a scale for each block along the depth.
//
// A panel has eight columns, and a step of it has a 32-bit word of each. A word's lowest bits are its first weight.
#include "tile.h"

// Strides are in bytes.
struct blocks {
  // Floats or, for the integer tiles, groups. A row covers whole blocks.
  const char *data;
  size_t row_bytes, rows;
  const char *weights;
  // For each panel and each block, a float for each column. Without zero points, they are the middle of the range.
  const char *scales, *zero_points;
  size_t bits, blocks, block_steps, group_steps;
  // Room for a panel, widened.
  char *widened;
  struct destination to;
};
ASSERT_WORD(blocks, data, 0);
ASSERT_WORD(blocks, row_bytes, 1);
ASSERT_WORD(blocks, rows, 2);
ASSERT_WORD(blocks, weights, 3);
ASSERT_WORD(blocks, scales, 4);
ASSERT_WORD(blocks, zero_points, 5);
ASSERT_WORD(blocks, bits, 6);
ASSERT_WORD(blocks, blocks, 7);
ASSERT_WORD(blocks, block_steps, 8);
ASSERT_WORD(blocks, group_steps, 9);
ASSERT_WORD(blocks, widened, 10);
ASSERT_WORD(blocks, to, 11);
ASSERT_SIZE(blocks, 23, 16);

enum { STEP_BYTES = 4 * PANEL, HEIGHT = 4 };
#define HALVES UNROLLED for (int half = 0; half < 2; half++)

// LLVM would otherwise make the vector anew, from scalars, wherever it is used.
INLINE vu hidden_splat(uint32_t word) {
  volatile uint32_t hidden = word;
  const uint32_t lane = hidden;
  return (vu){lane, lane, lane, lane};
}

// All tiles share these two copies of the epilogue.
INLINE void finish(int height, const struct blocks *b, size_t row, size_t column, vf from[][2]) {
  vf sums[MAX_HEIGHT][2];
  SUMS SUM = from[line][half] + load(b->to.epilogue.start + 4 * column + 16 * half);
  store_tile(FLOAT, height, false, false, &b->to, row, column, sums);
}
OUTLINE void finish_row(const struct blocks *b, size_t row, size_t column, vf low, vf high) {
  finish(1, b, row, column, (vf[][2]){{low, high}});
}
OUTLINE void finish_tile(const struct blocks *b, size_t row, size_t column, vf sums[][2]) {
  finish(HEIGHT, b, row, column, sums);
}

// Floats: a weight is widened in registers, for one row, or else into a panel for the tiles of gemm.c.

INLINE void float_panel(int bits, bool widens, const struct blocks *b, size_t row, size_t column) {
  const size_t first = column / PANEL * b->blocks * STEP_BYTES;
  const char *weights = b->weights + first * b->block_steps;
  const char *floats = widens ? b->widened : b->data + row * b->row_bytes;
  const vu mask = hidden_splat((1 << bits) - 1);
  const vf middle = to_float((vf)hidden_splat(1 << (bits - 1)));
  vf totals[2] = {{0}, {0}};
  ROLLED for (size_t at = first; at != first + b->blocks * STEP_BYTES; at += STEP_BYTES) {
    vf zero_points[2], scales[2], sums[2][2] = {{{0}, {0}}, {{0}, {0}}};
    HALVES zero_points[half] = b->zero_points ? load(b->zero_points + at + 16 * half) : middle;
    HALVES scales[half] = load(b->scales + at + 16 * half);
    // A round takes four weights of each word, which keeps the code small.
    ROLLED for (size_t step = 0; step < b->block_steps; step++, weights = opaque_offset(weights, STEP_BYTES)) {
      vu words[2];
      HALVES words[half] = (vu)load(weights + 16 * half);
      ROLLED for (int round = 0; round < 8 / bits; round++) {
        UNROLLED for (int index = 0; index < 4; index++) HALVES {
          const vf weight = to_float((vf)(words[half] & mask)) - zero_points[half];
          // After an unsigned shift, LLVM would choose the unsigned conversion, which is slow on x86.
          words[half] = (vu)((vi)words[half] >> bits);
          if (widens) store((char *)floats + STEP_BYTES * index + 16 * half, weight * scales[half]);
          else sums[index % 2][half] = multiply_add(load_splat(floats + 4 * index), weight, sums[index % 2][half]);
        }
        floats = opaque_offset(floats, widens ? 4 * STEP_BYTES : 16);
      }
    }
    HALVES totals[half] = multiply_add(sums[0][half] + sums[1][half], scales[half], totals[half]);
  }
  if (!widens) finish_row(b, row, column, totals[0], totals[1]);
}

INLINE void float_panel_of_any_bits(bool widens, const struct blocks *b, size_t row, size_t column) {
  if (b->bits == 4) float_panel(4, widens, b, row, column);
  else if (b->bits == 8) float_panel(8, widens, b, row, column);
  else float_panel(2, widens, b, row, column);
}

void whippet_blocks_widen(const struct blocks *restrict b) { float_panel_of_any_bits(true, b, 0, 0); }

void whippet_blocks_gemv_float(const struct blocks *restrict b) {
  ROLLED for (size_t column = 0; column < b->to.columns; column += PANEL) {
    ROLLED for (size_t row = 0; row < b->rows; row++) float_panel_of_any_bits(false, b, row, column);
  }
}

// Integers: weights of four bits, by data that is rounded to eight. See `Group` in blocks.rs for a row's layout.
// The weights stay unsigned, which makes them valid operands of the relaxed dot products on every processor.

// `BlockDot` in blocks.rs.
enum { BY_PAIRS, BY_SHORTS, BY_QUADS };
enum { GROUP_START = 0, GROUP_SCALE = 4, GROUP_SUM = 8, GROUP_VALUES = 16, MAX_GROUP_STEPS = 4 };

// A step is cut into parts, each of which meets four bytes of a row.
#define PARTS(kind) ((kind) == BY_PAIRS ? 4 : 2)

INLINE vu part_mask(int kind) { return hidden_splat(kind == BY_PAIRS ? 0x000f000f : 0x0f0f0f0f); }
INLINE vf part_of(const char *step, int part, int half, vu mask) {
  return (vf)((vu)load(step + 16 * half) >> 4 * part & mask);
}

INLINE vf add_products(int kind, vf data, vf weights, vf sum) {
  if (kind == BY_QUADS) return dot_quads(data, weights, sum);
  if (kind == BY_SHORTS) return dot_shorts(data, weights, sum);
  return dot_pairs(data, weights, sum);
}

// A GEMM tile is four rows of one panel, and reads its parts from `widened`. A GEMV tile is one row of two panels, the
// second `apart` panels after the first, and reads the pack.
INLINE void integer_tile(int kind, bool gemv, const struct blocks *b, size_t row, size_t column, size_t apart) {
  const int height = gemv ? 2 : HEIGHT, parts = PARTS(kind), step_bytes = gemv ? STEP_BYTES : parts * STEP_BYTES;
  const size_t scale_bytes = b->blocks * STEP_BYTES, first = column / PANEL * scale_bytes, steps = b->group_steps;
  const char *scales = b->scales + first, *end = scales + scale_bytes;
  const char *zero_points = b->zero_points ? b->zero_points + first : NULL;
  const vu mask = part_mask(kind), ones = hidden_splat(0x00010001);
  const char *data[HEIGHT], *weights[HEIGHT];
  LINES data[line] = b->data + (row + line < b->rows ? row + line : b->rows - 1) * b->row_bytes;
  LINES weights[line] = gemv ? b->weights + (first + line * apart * scale_bytes) * b->block_steps : b->widened;
#define OF_DATA(offset) load_splat(data[gemv ? 0 : line] + (offset))
#define OF_BLOCK(pack) load((gemv && line ? opaque_offset(pack, apart * scale_bytes) : pack) + 16 * half)
  vf totals[HEIGHT][2];
  SUMS totals[line][half] = (vf){0};
  size_t steps_left = b->block_steps, group_parts = steps * parts;
  OPAQUE(group_parts);
  ROLLED while (scales != end) {
    vf sums[HEIGHT][2];
    SUMS SUM = OF_DATA(GROUP_START);
    UNROLLED for (int index = 0; index < MAX_GROUP_STEPS * parts; index++) {
      vf loaded[HEIGHT][2];
      SUMS {
        if (gemv) loaded[line][half] = part_of(weights[line] + index / parts * STEP_BYTES, index % parts, half, mask);
        else loaded[line][half] = load(weights[0] + index * STEP_BYTES + 16 * half);
      }
      SUMS SUM = add_products(kind, OF_DATA(GROUP_VALUES + 4 * index), loaded[line][half], SUM);
      // As in `add_steps`, an exit keeps LLVM from reordering the sums. One row needs it only once a step.
      if ((!gemv || (index + 1) % parts == 0) && group_parts == (size_t)index + 1) break;
    }
    SUMS SUM = to_float(kind == BY_SHORTS ? dot_pairs(SUM, (vf)ones, (vf){0}) : SUM);
    if (zero_points) SUMS SUM = multiply_add(8.0f - OF_BLOCK(zero_points), OF_DATA(GROUP_SUM), SUM);
    SUMS totals[line][half] = multiply_add(SUM, OF_BLOCK(scales) * OF_DATA(GROUP_SCALE), totals[line][half]);
    LINES {
      if (gemv || line == 0) weights[line] = opaque_offset(weights[line], steps * step_bytes);
      if (!gemv || line == 0) data[line] = opaque_offset(data[line], GROUP_VALUES + steps * 4 * parts);
    }
    steps_left -= steps;
    if (steps_left == 0) {
      steps_left = b->block_steps;
      scales += STEP_BYTES;
      if (zero_points) zero_points += STEP_BYTES;
    }
    OPAQUE(scales);
  }
  if (!gemv) return finish_tile(b, row, column, totals);
  finish_row(b, row, column, totals[0][0], totals[0][1]);
  if (apart) finish_row(b, row, column + apart * PANEL, totals[1][0], totals[1][1]);
}

// Memory gives two long runs more quickly than one, so a tile takes a panel from each half of the columns. Neighbouring
// panels would be short runs, which are slower. A panel that is left over is paired with itself.
INLINE void integer_gemv(int kind, const struct blocks *b) {
  const size_t panels = (b->to.columns + PANEL - 1) / PANEL, apart = (panels + 1) / 2;
  ROLLED for (size_t panel = 0; panel < apart; panel++) {
    ROLLED for (size_t row = 0; row < b->rows; row++) {
      integer_tile(kind, true, b, row, panel * PANEL, panel + apart < panels ? apart : 0);
    }
  }
}

INLINE void integer_gemm(int kind, const struct blocks *b) {
  const size_t panel_bytes = b->blocks * b->block_steps * STEP_BYTES;
  const char *panel = b->weights;
  ROLLED for (size_t column = 0; column < b->to.columns; column += PANEL, panel += panel_bytes) {
    const vu mask = part_mask(kind);
    char *to = b->widened;
    ROLLED for (const char *step = panel; step != panel + panel_bytes; step = opaque_offset(step, STEP_BYTES)) {
      UNROLLED for (int part = 0; part < PARTS(kind); part++) {
        HALVES store(to + part * STEP_BYTES + 16 * half, part_of(step, part, half, mask));
      }
      to = (char *)opaque_offset(to, PARTS(kind) * STEP_BYTES);
    }
    ROLLED for (size_t row = 0; row < b->rows; row += HEIGHT) integer_tile(kind, false, b, row, column, 0);
  }
}

#define TILES(name, kind)                                                                     \
  void whippet_blocks_gemm_##name(const struct blocks *restrict b) { integer_gemm(kind, b); } \
  void whippet_blocks_gemv_##name(const struct blocks *restrict b) { integer_gemv(kind, b); }

#if defined(__wasm_relaxed_simd__) || !defined(__wasm__)
TILES(shorts, BY_SHORTS)
TILES(quads, BY_QUADS)
#else
TILES(pairs, BY_PAIRS)
#endif
