// The tiles of GEMM.
#include "gemm.h"

// A step takes four bytes of a row: one float, two 16-bit integers or four bytes.
enum { FLOAT, PAIRS, QUADS };
enum { MAX_HEIGHT = 6 };

INLINE vf accumulate(int kind, vf data, vf weights, vf sum) {
#if defined(__wasm_relaxed_simd__) || !defined(__wasm__)
  if (kind == QUADS) return dot_quads(weights, data, sum);
#endif
  return kind == PAIRS ? dot_pairs(data, weights, sum) : multiply_add(data, weights, sum);
}

// A pack holds pairs as bytes. Tiles of one row widen them as they go, and the others share a widened copy.
INLINE vf load_weights(bool as_bytes, const char *panel, int vector, vf zero_points) {
  return as_bytes ? (vf)((vs)load_widened(panel + 8 * vector) - (vs)zero_points) : load(panel + 16 * vector);
}

INLINE const char *widen_panel(const struct gemm *g, const char *panel) {
  const vf zero_points = load_splat(g->zero_points);
  const char *end = panel + g->panel_bytes;
  ROLLED for (char *to = g->widened; panel != end; panel = placed(panel, 16), to = (char *)placed(to, 32)) {
    UNROLLED for (int half = 0; half < 2; half++) store(to + 16 * half, load_weights(true, panel, half, zero_points));
  }
  return g->widened;
}

// A tile has `height` lines of eight sums. They are rows of one panel or, `across`, panels of one row.
#define LINES UNROLLED for (int line = 0; line < height; line++)
#define SUMS LINES UNROLLED for (int half = 0; half < 2; half++)
#define BY_HALVES UNROLLED for (int half = 0; half < 2; half++) LINES
#define SUM sums[line][half]
#define OUT_ROW out_rows[across ? 0 : line]
#define COLUMN (across ? column + PANEL * line : column)
#define OF_COLUMNS(array) load((const char *)(array) + (across ? 4 * PANEL * line : 0) + 16 * half)
#define OF_ROW(array) load_splat((array) + (across ? 0 : 4 * line))

INLINE void multiply(int kind, int height, bool across, const struct gemm *g, size_t row, const char *panel,
                     const char **ahead, vf sums[][2]) {
  const bool as_bytes = kind == PAIRS && across;
  const int step_bytes = as_bytes ? 16 : 32, growth = kind == PAIRS && !across ? 2 : 1, unroll = across ? 1 : UNROLL;
  const vf zero_points = load_splat(g->zero_points);
  const struct run *run = g->runs, *end = run + g->run_count;
  ROLLED for (; run != end; run++) {
    const uint32_t *data_rows = (const uint32_t *)placed(g->data_rows, 4 * row);
    const char *data[MAX_HEIGHT], *weights[MAX_HEIGHT], *start = placed(g->data, run->data);
    LINES data[line] = start + data_rows[across ? 0 : line];
    LINES weights[line] = panel + growth * run->weights + (across ? line * g->panel_bytes : 0);
    size_t steps = g->steps;
    ROLLED for (;;) {
      if (!across) {
        (void)*(const volatile char *)*ahead;
        *ahead += g->ahead_step;
      }
      // The exit after each step also ends a basic block. Without it LLVM gathers each sum's steps into one
      // expression, whose operands do not fit in the registers.
      UNROLLED for (int step = 0; step < unroll; step++) {
        vf loaded[MAX_HEIGHT][2];
        SUMS if (across || line == 0) {
          loaded[line][half] = load_weights(as_bytes, weights[line] + step * step_bytes, half, zero_points);
        }
        SUMS SUM = accumulate(kind, load_splat(data[across ? 0 : line] + 4 * step), loaded[across ? line : 0][half], SUM);
        if (steps == (size_t)step + 1) goto next_run;
      }
      steps -= unroll;
      LINES {
        if (across || line == 0) weights[line] = placed(weights[line], unroll * step_bytes);
        if (!across || line == 0) data[line] = placed(data[line], unroll * 4);
      }
    }
  next_run:;
  }
}

// The last panel may be narrower than eight columns. These take one line at a time, to stay small.
static __attribute__((noinline)) void store_narrow(char *to, vf low, vf high, size_t columns, bool bytes) {
  if (bytes) return store_part(to, narrow(low_byte(low), low_byte(high), low, low), columns);
  if (columns >= 4) store(to, low);
  store_part(to + (columns & 4) * 4, columns >= 4 ? high : low, (columns & 3) * 4);
}

INLINE void add_residual(int height, bool across, const struct gemm *g, const uint32_t *out_rows, size_t column,
                         vf sums[][2]) {
  const size_t columns = g->columns - column;
  if (across || columns >= PANEL) {
    LINES {
      const char *residual = placed(g->residual + 4 * COLUMN, OUT_ROW);
      sums[line][0] += load(residual);
      sums[line][1] += load(residual + 16);
    }
  } else if (columns == 4) {
    LINES sums[line][0] += load(g->residual + OUT_ROW + 4 * column);
  } else {
    float padded[MAX_HEIGHT][PANEL];
    SUMS store(padded[line] + 4 * half, (vf){0});
    ROLLED for (size_t at = 0; at < columns; at++) {
      LINES padded[line][at] = ((const float *)(g->residual + OUT_ROW))[column + at];
    }
    SUMS SUM += load(padded[line] + 4 * half);
  }
}

INLINE void finish_tile(int kind, int height, bool across, const struct gemm *g, size_t row, size_t column,
                        vf sums[][2]) {
  const struct finish *finish = &g->finish;
  const size_t columns = g->columns - column;
  const uint32_t *out_rows = (const uint32_t *)placed(g->out_rows, 4 * row);
  if (kind != FLOAT) {
    if (g->row_terms) {
      const char *of_rows = placed(g->row_terms, 4 * row), *of_columns = placed(g->column_terms, 4 * column);
      SUMS SUM = (vf)((vi)SUM + (vi)OF_ROW(of_rows) * (vi)OF_COLUMNS(of_columns));
    }
    SUMS SUM = to_float(SUM);
    if (g->row_scales) {
      const char *scales = placed(g->row_scales, 4 * row);
      SUMS SUM *= OF_ROW(scales);
    }
  }
  if (finish->scale) {
    const char *scale = placed(finish->scale, 4 * column), *offset = placed(finish->offset, 4 * column);
    BY_HALVES SUM = multiply_add(SUM, OF_COLUMNS(scale), OF_COLUMNS(offset));
  }
  if (g->residual) add_residual(height, across, g, out_rows, column, sums);
  if (finish->slopes) BY_HALVES SUM = leak(SUM, OF_COLUMNS(finish->slopes + column));
  if (finish->has_min) SUMS SUM = at_least(SUM, load_splat(&finish->min));
  if (finish->has_max) SUMS SUM = at_most(SUM, load_splat(&finish->max));

  const bool bytes = kind != FLOAT && finish->store == STORE_BYTES;
  if (kind != FLOAT && finish->store == STORE_STEPS) SUMS SUM -= load_splat(finish->offset);
  if (!across && columns < PANEL) {
    if (columns == 4 && !bytes) {
      LINES store(g->out + 4 * column + OUT_ROW, sums[line][0]);
    } else {
      vf spilled[MAX_HEIGHT][2];
      SUMS spilled[line][half] = SUM;
      ROLLED for (int line = 0; line < height; line++) {
        store_narrow(g->out + OUT_ROW + (bytes ? column : 4 * column), spilled[line][0], spilled[line][1], columns, bytes);
      }
    }
  } else if (bytes) {
    UNROLLED for (int first = 0; first < height; first += 2) {
      typedef int64_t halves __attribute__((vector_size(16)));
      const halves both = (halves)narrow(low_byte(sums[first][0]), low_byte(sums[first][1]), low_byte(sums[first + 1][0]),
                                         low_byte(sums[first + 1][1]));
      UNROLLED for (int line = first; line < first + 2; line++) {
        const int64_t eight = both[line - first];
        __builtin_memcpy(g->out + COLUMN + OUT_ROW, &eight, 8);
      }
    }
  } else {
    LINES {
      char *out = (char *)placed(g->out + 4 * COLUMN, OUT_ROW);
      store(out, sums[line][0]);
      store(out + 16, sums[line][1]);
    }
  }
}

INLINE void tile(int kind, int height, bool across, const struct gemm *g, size_t row, size_t column, const char *panel,
                 const char **ahead) {
  vf sums[MAX_HEIGHT][2];
  SUMS SUM = OF_COLUMNS(g->finish.start + 4 * column);
  multiply(kind, height, across, g, row, panel, ahead, sums);
  finish_tile(kind, height, across, g, row, column, sums);
}

INLINE void tiles_down(int kind, const struct gemm *restrict g) {
  const char *panel = g->weights;
  ROLLED for (size_t column = 0; column < g->columns; column += PANEL, panel += g->panel_bytes) {
    const char *ahead = g->ahead + column / PANEL * g->ahead_stride;
    const char *weights = kind == PAIRS ? widen_panel(g, panel) : panel;
    size_t row = 0;
    ROLLED for (; row < g->tall_rows; row += 6) tile(kind, 6, false, g, row, column, weights, &ahead);
    ROLLED for (; row < g->rows; row += 4) tile(kind, 4, false, g, row, column, weights, &ahead);
  }
}

// It needs a whole number of tiles in `columns`.
INLINE void tiles_across(int kind, const struct gemm *restrict g) {
  const char *panel = g->weights;
  ROLLED for (size_t column = 0; column < g->columns; column += 4 * PANEL, panel += 4 * g->panel_bytes) {
    ROLLED for (size_t row = 0; row < g->rows; row++) tile(kind, 4, true, g, row, column, panel, NULL);
  }
}

#define TILES(name, kind)                                                                  \
  void whippet_gemm_##name##_down(const struct gemm *restrict g) { tiles_down(kind, g); } \
  void whippet_gemm_##name##_across(const struct gemm *restrict g) { tiles_across(kind, g); }

TILES(float, FLOAT)
TILES(pairs, PAIRS)

#if defined(__wasm_relaxed_simd__) || !defined(__wasm__)
TILES(quads, QUADS)

int32_t whippet_dot_quads(const int8_t *weights, const uint8_t *data) {
  return ((vi)dot_quads(load(weights), load(data), (vf){0}))[0];
}
#endif

#ifndef __wasm__
int whippet_emulated_dot = DOT_SATURATING;
#endif
