// The tiles of GEMM. Rows and runs of the left matrix are found through tables, so they serve convolution too.
#include "finish.h"

// A step takes four bytes of a row: one float, two 16-bit integers or four bytes.
enum { FLOAT, PAIRS, QUADS };
enum { PANEL = 8, MAX_HEIGHT = 6, UNROLL = 4 };

struct run {
  uint32_t data, weights;
};

// `Gemm` in sys.rs mirrors this. Offsets are in bytes.
struct gemm {
  const char *data;
  // The tables with an entry for each row can be read up to the end of the last tile, and repeat the last row there.
  const uint32_t *data_rows;
  const uint32_t *out_rows;
  size_t rows;
  // A row is `run_count` runs of `steps` steps.
  const struct run *runs;
  size_t run_count, steps;
  // Panels of eight columns, each step by step.
  const char *weights;
  size_t panel_bytes, columns;
  char *out;
  // If given, floats to add that are laid out like the output.
  const char *residual;
  // If given, an integer sum gains its row's term times its column's, and is then multiplied by its row's scale.
  const int32_t *row_terms;
  const int32_t *column_terms;
  const float *row_scales;
  struct finish finish;
};

INLINE vf accumulate(int kind, vf data, vf weights, vf sum) {
#if defined(__wasm_relaxed_simd__) || !defined(__wasm__)
  if (kind == QUADS) return dot_quads(weights, data, sum);
#endif
  return kind == PAIRS ? dot_pairs(data, weights, sum) : multiply_add(data, weights, sum);
}

INLINE vf load_weights(int kind, const char *panel, int vector) {
  return kind == PAIRS ? load_widened(panel + 8 * vector) : load(panel + 16 * vector);
}

// A tile has `height` lines of eight sums. They are rows of one panel or, `across`, panels of one row.
#define LINES UNROLLED for (int line = 0; line < height; line++)
#define SUMS LINES UNROLLED for (int half = 0; half < 2; half++)
#define SUM sums[line][half]
#define ROW (across ? row : row + line)
#define COLUMN (across ? column + PANEL * line : column)
#define OF_COLUMNS(array) load((const char *)(array) + 4 * COLUMN + 16 * half)

INLINE void multiply(int kind, int height, bool across, const struct gemm *g, size_t row, const char *panel,
                     vf sums[][2]) {
  const int step_bytes = kind == PAIRS ? 16 : 32;
  // Six lines fill the registers of x86, and any unrolling then spills.
  const int unroll = height > 4 || across ? 1 : UNROLL;
  const struct run *run = g->runs;
  ROLLED for (size_t runs = g->run_count; runs > 0; runs--, run++) {
    const char *data[MAX_HEIGHT], *weights[MAX_HEIGHT];
    LINES data[line] = g->data + run->data + g->data_rows[ROW];
    LINES weights[line] = panel + run->weights + (across ? line * g->panel_bytes : 0);
    size_t steps = g->steps;
    ROLLED for (;;) {
      // The exit after each step also ends a basic block. Without it LLVM gathers each sum's steps into one
      // expression, whose operands do not fit in the registers.
      UNROLLED for (int step = 0; step < unroll; step++) {
        vf loaded[MAX_HEIGHT][2];
        SUMS if (across || line == 0) loaded[line][half] = load_weights(kind, weights[line] + step * step_bytes, half);
        SUMS SUM = accumulate(kind, load_splat(data[across ? 0 : line] + 4 * step), loaded[across ? line : 0][half], SUM);
        if (steps == (size_t)step + 1) goto next_run;
      }
      steps -= unroll;
      LINES {
        if (across || line == 0) {
          weights[line] += unroll * step_bytes;
          OPAQUE(weights[line]);
        }
        if (!across || line == 0) {
          data[line] += unroll * 4;
          OPAQUE(data[line]);
        }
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

INLINE void finish_tile(int kind, int height, bool across, const struct gemm *g, size_t row, size_t column,
                        vf sums[][2]) {
  const struct finish *finish = &g->finish;
  const size_t columns = g->columns - column;
  if (kind != FLOAT) {
    if (g->row_terms) SUMS SUM = (vf)((vi)SUM + (vi)load_splat(g->row_terms + ROW) * (vi)OF_COLUMNS(g->column_terms));
    SUMS SUM = to_float(SUM);
    if (g->row_scales) SUMS SUM *= load_splat(g->row_scales + ROW);
  }
  if (finish->scale) SUMS SUM = multiply_add(SUM, OF_COLUMNS(finish->scale), OF_COLUMNS(finish->offset));
  if (g->residual && (across || columns >= PANEL)) {
    SUMS SUM += OF_COLUMNS(g->residual + g->out_rows[ROW]);
  } else if (g->residual && columns == 4) {
    LINES sums[line][0] += load(g->residual + g->out_rows[ROW] + 4 * column);
  } else if (g->residual) {
    float padded[MAX_HEIGHT][PANEL];
    SUMS store(padded[line] + 4 * half, (vf){0});
    ROLLED for (size_t at = 0; at < columns; at++) {
      LINES padded[line][at] = ((const float *)(g->residual + g->out_rows[ROW]))[column + at];
    }
    SUMS SUM += load(padded[line] + 4 * half);
  }
  if (finish->slopes) SUMS SUM = leak(SUM, OF_COLUMNS(finish->slopes));
  const vf min = load_splat(&finish->min), max = load_splat(&finish->max);
  SUMS SUM = at_most(at_least(SUM, min), max);

  const bool bytes = kind != FLOAT && finish->store == STORE_BYTES;
  if (kind != FLOAT && finish->store == STORE_STEPS) SUMS SUM -= OF_COLUMNS(finish->offset);
  char *out[MAX_HEIGHT];
  LINES out[line] = g->out + g->out_rows[ROW] + (bytes ? COLUMN : 4 * COLUMN);
  if (!across && columns < PANEL) {
    if (columns == 4 && !bytes) {
      LINES store(out[line], sums[line][0]);
    } else {
      vf spilled[MAX_HEIGHT][2];
      SUMS spilled[line][half] = SUM;
      ROLLED for (int line = 0; line < height; line++) {
        store_narrow(g->out + g->out_rows[ROW] + (bytes ? column : 4 * column), spilled[line][0], spilled[line][1],
                     columns, bytes);
      }
    }
  } else if (bytes) {
    SUMS SUM = low_byte(SUM);
    UNROLLED for (int line = 0; line < height; line += 2) {
      typedef int64_t halves __attribute__((vector_size(16)));
      const halves both = (halves)narrow(sums[line][0], sums[line][1], sums[line + 1][0], sums[line + 1][1]);
      const int64_t first = both[0], second = both[1];
      __builtin_memcpy(out[line], &first, 8);
      __builtin_memcpy(out[line + 1], &second, 8);
    }
  } else {
    SUMS store(out[line] + 16 * half, SUM);
  }
}

// Tiles `across` need a whole number of them in `columns`.
INLINE void tiles(int kind, int height, bool across, const struct gemm *restrict g) {
  const char *panel = g->weights;
  const size_t panels = across ? height : 1;
  ROLLED for (size_t column = 0; column < g->columns; column += panels * PANEL, panel += panels * g->panel_bytes) {
    ROLLED for (size_t row = 0; row < g->rows; row += across ? 1 : height) {
      vf sums[MAX_HEIGHT][2];
      SUMS SUM = OF_COLUMNS(g->finish.start);
      multiply(kind, height, across, g, row, panel, sums);
      finish_tile(kind, height, across, g, row, column, sums);
    }
  }
}

#define TILES(name, kind)                                                                 \
  void whippet_gemm_##name##_4x8(const struct gemm *restrict g) { tiles(kind, 4, false, g); } \
  void whippet_gemm_##name##_6x8(const struct gemm *restrict g) { tiles(kind, 6, false, g); } \
  void whippet_gemm_##name##_1x32(const struct gemm *restrict g) { tiles(kind, 4, true, g); }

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
