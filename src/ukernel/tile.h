// A tile of a matrix product: sums in registers, the loop that adds to them, and their epilogue.
#pragma once

#include "epilogue.h"

// `Arithmetic` in machine.rs. A step takes four bytes of a row: one float, two 16-bit integers or four bytes.
enum { FLOAT, PAIRS, QUADS, SHORTS };
// The columns in a panel, the rows in the taller tile, and the steps in one round of the loop.
enum { PANEL = 8, MAX_HEIGHT = 6, UNROLL = 8 };

// `Destination` in epilogue.rs. The tables with an entry for each row can be read up to the end of the last tile, and
// repeat the last row there.
struct destination {
  char *out;
  // The byte offset of each row, in `out` and in the residual.
  const uint32_t *rows;
  size_t columns;
  const int32_t *row_terms;
  const float *row_scales;
  struct epilogue epilogue;
};
ASSERT_WORD(destination, out, 0);
ASSERT_WORD(destination, rows, 1);
ASSERT_WORD(destination, columns, 2);
ASSERT_WORD(destination, row_terms, 3);
ASSERT_WORD(destination, row_scales, 4);
ASSERT_WORD(destination, epilogue, 5);
ASSERT_SIZE(destination, 12, 16);

// A tile has `height` lines of eight sums. They are rows of one panel or, in a `gemv` tile, panels of one row.
#define LINES UNROLLED for (int line = 0; line < height; line++)
#define SUMS LINES UNROLLED for (int half = 0; half < 2; half++)
#define BY_HALVES UNROLLED for (int half = 0; half < 2; half++) LINES
#define SUM sums[line][half]
#define OUT_ROW out_rows[gemv ? 0 : line]
#define COLUMN (gemv ? column + PANEL * line : column)
#define OF_COLUMNS(array) load((const char *)(array) + (gemv ? 4 * PANEL * line : 0) + 16 * half)
#define OF_ROW(array) load_splat((array) + (gemv ? 0 : 4 * line))

INLINE vf accumulate(int kind, vf data, vf weights, vf sum) {
  if (kind == QUADS) return dot_quads(weights, data, sum);
  if (kind == SHORTS) return add_shorts(dot_shorts(weights, data, (vf){0}), sum);
  return kind == PAIRS ? dot_pairs(data, weights, sum) : multiply_add(data, weights, sum);
}

// A pack holds pairs as bytes. GEMV tiles widen them as they go, and the others share a widened copy.
INLINE vf load_weights(bool as_bytes, const char *panel, int vector, vf zero_points) {
  return as_bytes ? (vf)((vs)load_widened(panel + 8 * vector) - (vs)zero_points) : load(panel + 16 * vector);
}

// Adds `steps` steps, at least one. Wasm has no prefetch instruction, so each round of a GEMM tile loads a byte that a
// later tile will need, and moves `prefetch` on, unless that is null.
INLINE void add_steps(int kind, int height, bool gemv, const char *data[], const char *weights[], size_t steps,
                      vf zero_points, const char **prefetch, const size_t *prefetch_stride, vf sums[][2]) {
  const bool as_bytes = kind == PAIRS && gemv;
  const int step_bytes = as_bytes ? 16 : 32, unroll = gemv ? 1 : UNROLL;
  ROLLED for (;;) {
    if (prefetch) {
      (void)*(const volatile char *)*prefetch;
      *prefetch += *prefetch_stride;
    }
    // The exit after each step also ends a basic block. Without it LLVM gathers each sum's steps into one
    // expression, whose operands do not fit in the registers.
    UNROLLED for (int step = 0; step < unroll; step++) {
      vf loaded[MAX_HEIGHT][2];
      SUMS if (gemv || line == 0) {
        loaded[line][half] = load_weights(as_bytes, weights[line] + step * step_bytes, half, zero_points);
      }
      SUMS SUM = accumulate(kind, load_splat(data[gemv ? 0 : line] + 4 * step), loaded[gemv ? line : 0][half], SUM);
      if (steps == (size_t)step + 1) return;
    }
    steps -= unroll;
    LINES {
      if (gemv || line == 0) weights[line] = opaque_offset(weights[line], unroll * step_bytes);
      if (!gemv || line == 0) data[line] = opaque_offset(data[line], unroll * 4);
    }
  }
}

// The last panel may have fewer than eight columns. These take one line at a time, to stay small.
OUTLINE void store_edge(char *to, vf low, vf high, size_t columns, bool bytes) {
  if (bytes) return store_part(to, pack_bytes(low_byte(low), low_byte(high), low, low), columns);
  if (columns >= 4) store(to, low);
  store_part(to + (columns & 4) * 4, columns >= 4 ? high : low, (columns & 3) * 4);
}

INLINE void add_residual(int height, bool gemv, bool is_whole, const struct destination *d, const uint32_t *out_rows,
                         size_t column, vf sums[][2]) {
  const size_t columns = d->columns - column;
  if (is_whole || columns >= PANEL) {
    LINES {
      const char *residual = opaque_offset(d->epilogue.residual + 4 * COLUMN, OUT_ROW);
      sums[line][0] += load(residual);
      sums[line][1] += load(residual + 16);
    }
  } else if (columns == 4) {
    LINES sums[line][0] += load(d->epilogue.residual + OUT_ROW + 4 * column);
  } else {
    float padded[MAX_HEIGHT][PANEL];
    SUMS store(padded[line] + 4 * half, (vf){0});
    ROLLED for (size_t at = 0; at < columns; at++) {
      LINES padded[line][at] = ((const float *)(d->epilogue.residual + OUT_ROW))[column + at];
    }
    SUMS SUM += load(padded[line] + 4 * half);
  }
}

// Runs the epilogue, and stores the lines in their order. `is_whole` promises that no panel is short of columns.
INLINE void store_tile(int kind, int height, bool gemv, bool is_whole, const struct destination *d, size_t row,
                       size_t column, vf sums[][2]) {
  const struct epilogue *epilogue = &d->epilogue;
  const size_t columns = d->columns - column;
  const uint32_t *out_rows = (const uint32_t *)opaque_offset(d->rows, 4 * row);
  if (kind != FLOAT) {
    if (d->row_terms) {
      const char *of_rows = opaque_offset(d->row_terms, 4 * row);
      const char *of_columns = opaque_offset(epilogue->column_terms, 4 * column);
      SUMS SUM = (vf)((vi)SUM + (vi)OF_ROW(of_rows) * (vi)OF_COLUMNS(of_columns));
    }
    SUMS SUM = to_float(SUM);
    if (d->row_scales) {
      const char *scales = opaque_offset(d->row_scales, 4 * row);
      SUMS SUM *= OF_ROW(scales);
    }
  }
  EACH_AFFINE(pair) {
    const char *scale = opaque_offset(pair, 4 * column), *offset = opaque_offset(scale, epilogue->vector_bytes);
    BY_HALVES SUM = (kind == FLOAT ? multiply_add : requantize)(SUM, OF_COLUMNS(scale), OF_COLUMNS(offset));
  }
  if (epilogue->residual) add_residual(height, gemv, is_whole, d, out_rows, column, sums);
  if (epilogue->slopes) {
    if (epilogue->slopes_by_abs) BY_HALVES SUM = prelu_by_abs(SUM, OF_COLUMNS(epilogue->slopes + column));
    else BY_HALVES SUM = prelu_by_min(SUM, OF_COLUMNS(epilogue->slopes + column));
  }
  if (epilogue->has_min) SUMS SUM = at_least(SUM, load_splat(&epilogue->min));
  if (epilogue->has_max) SUMS SUM = at_most(SUM, load_splat(&epilogue->max));

  const bool bytes = kind != FLOAT && epilogue->store == STORE_BYTES;
  if (kind != FLOAT && epilogue->store == STORE_CENTERED) {
    SUMS SUM -= load_splat(epilogue->affine + epilogue->vector_bytes);
  }
  if (!is_whole && columns < PANEL) {
    if (columns == 4 && !bytes) {
      LINES store(d->out + 4 * column + OUT_ROW, sums[line][0]);
    } else {
      vf spilled[MAX_HEIGHT][2];
      SUMS spilled[line][half] = SUM;
      ROLLED for (int line = 0; line < height; line++) {
        char *to = d->out + OUT_ROW + (bytes ? column : 4 * column);
        store_edge(to, spilled[line][0], spilled[line][1], columns, bytes);
      }
    }
  } else if (bytes) {
    UNROLLED for (int first = 0; first < height; first += 2) {
      typedef int64_t halves __attribute__((vector_size(16)));
      const halves both = (halves)pack_bytes(low_byte(sums[first][0]), low_byte(sums[first][1]),
                                             low_byte(sums[first + 1][0]), low_byte(sums[first + 1][1]));
      UNROLLED for (int line = first; line < first + 2; line++) {
        const int64_t eight = both[line - first];
        __builtin_memcpy(d->out + COLUMN + OUT_ROW, &eight, 8);
      }
    }
  } else {
    LINES {
      char *out = (char *)opaque_offset(d->out + 4 * COLUMN, OUT_ROW);
      store(out, sums[line][0]);
      store(out + 16, sums[line][1]);
    }
  }
}
