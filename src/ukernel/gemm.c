// The tiles of GEMM, deep and shallow, and those of GEMV for a product with one or two rows.
#include "gemm.h"

INLINE const char *widen_panel(const struct gemm *g, const char *panel) {
  const vf zero_points = load_splat(g->zero_points);
  const char *end = panel + g->panel_bytes;
  char *to = g->widened;
  ROLLED for (; panel != end; panel = opaque_offset(panel, 16), to = (char *)opaque_offset(to, 32)) {
    UNROLLED for (int half = 0; half < 2; half++) store(to + 16 * half, load_weights(true, panel, half, zero_points));
  }
  return g->widened;
}

enum { MAX_SPAN = 16 };

// Adds a run of `steps` steps, each span of them in 16 bits, and gives the span after its last.
INLINE const uint8_t *add_spans(int height, const char *data[], const char *weights, size_t steps, const uint8_t *span,
                                const char **prefetch, const size_t *prefetch_stride, vf sums[][2]) {
  ROLLED do {
    (void)*(const volatile char *)*prefetch;
    *prefetch += *prefetch_stride;
    const size_t len = *span++;
    vf shorts[MAX_HEIGHT][2];
    SUMS shorts[line][half] = (vf){0};
    UNROLLED for (int step = 0; step < MAX_SPAN; step++) {
      const vf loaded[2] = {load(weights + 32 * step), load(weights + 32 * step + 16)};
      SUMS shorts[line][half] = dot_shorts(loaded[half], load_splat(data[line] + 4 * step), shorts[line][half]);
      if (len == (size_t)step + 1) break;
    }
    SUMS SUM = add_shorts(shorts[line][half], SUM);
    weights = opaque_offset(weights, 32 * len);
    LINES data[line] = opaque_offset(data[line], 4 * len);
    steps -= len;
  } while (steps);
  return span;
}

INLINE void add_excesses(int height, const struct gemm *g, size_t row, size_t panel, vf sums[][2]) {
  const struct excess *excess = g->excesses + g->starts[panel].excess, *end = g->excesses + g->starts[panel + 1].excess;
  ROLLED for (; excess != end; excess++) {
    const char *data = g->data + g->runs[excess->run].data + excess->data;
    SUMS SUM = accumulate(SHORTS, load_splat(data + g->data_rows[row + line]), load(excess->weights + 16 * half), SUM);
  }
}

INLINE void tile(int kind, int height, bool gemv, const struct gemm *g, size_t row, size_t column, const char *panel,
                 const char **prefetch) {
  vf sums[MAX_HEIGHT][2];
  SUMS SUM = OF_COLUMNS(g->to.epilogue.start + 4 * column);
  // A widened panel is twice as long as the one that the runs describe.
  const int growth = kind == PAIRS && !gemv ? 2 : 1;
  const vf zero_points = load_splat(g->zero_points);
  const struct run *run = g->runs, *end = run + g->run_count;
  const uint8_t *span = kind == SHORTS ? g->spans + g->starts[column / PANEL].span : NULL;
  ROLLED for (; run != end; run++) {
    const uint32_t *data_rows = (const uint32_t *)opaque_offset(g->data_rows, 4 * row);
    const char *data[MAX_HEIGHT], *weights[MAX_HEIGHT], *start = opaque_offset(g->data, run->data);
    LINES data[line] = start + data_rows[gemv ? 0 : line];
    LINES weights[line] = panel + growth * run->weights + (gemv ? line * g->panel_bytes : 0);
    if (kind == SHORTS && !gemv) {
      span = add_spans(height, data, weights[0], g->steps, span, prefetch, &g->prefetch_stride, sums);
    } else {
      add_steps(kind, height, gemv, data, weights, g->steps, zero_points, prefetch, &g->prefetch_stride, sums);
    }
  }
  if (kind == SHORTS && gemv) LINES add_excesses(1, g, row, column / PANEL + line, sums + line);
  if (kind == SHORTS && !gemv) add_excesses(height, g, row, column / PANEL, sums);
  store_tile(kind, height, gemv, gemv, &g->to, row, column, sums);
}

INLINE void gemm_tiles(int kind, const struct gemm *restrict g) {
  const char *panel = g->weights;
  ROLLED for (size_t column = 0; column < g->to.columns; column += PANEL, panel += g->panel_bytes) {
    const char *prefetch = g->prefetch + column / PANEL * g->prefetch_panel_stride;
    const char *weights = kind == PAIRS ? widen_panel(g, panel) : panel;
    size_t row = 0;
    ROLLED for (; kind != SHORTS && row < g->tall_rows; row += 6) tile(kind, 6, false, g, row, column, weights, &prefetch);
    ROLLED for (; row < g->rows; row += 4) tile(kind, 4, false, g, row, column, weights, &prefetch);
  }
}

INLINE void shallow_tile(int kind, int height, const struct gemm *g, size_t row, size_t column, const char *panel) {
  const bool gemv = false;
  const uint32_t *data_rows = (const uint32_t *)opaque_offset(g->data_rows, 4 * row);
  const char *data[MAX_HEIGHT], *weights[MAX_HEIGHT] = {opaque_offset(panel, 0)};
  vf sums[MAX_HEIGHT][2];
  SUMS SUM = OF_COLUMNS(g->to.epilogue.start + 4 * column);
  LINES data[line] = opaque_offset(g->data, data_rows[line]);
  add_steps(kind, height, gemv, data, weights, g->steps, (vf){0}, NULL, NULL, sums);
  store_tile(kind, height, gemv, true, &g->to, row, column, sums);
}

// With few steps, much of a tile's time goes to what is round them. So these have no table of runs, no prefetching and
// no edge: a row must be one run from its start, and the columns a multiple of a panel.
INLINE void shallow_tiles(int kind, const struct gemm *restrict g) {
  const char *panel = g->weights;
  ROLLED for (size_t column = 0; column < g->to.columns; column += PANEL, panel += g->panel_bytes) {
    const char *weights = kind == PAIRS ? widen_panel(g, panel) : panel;
    size_t row = 0;
    ROLLED for (; row < g->tall_rows; row += 6) shallow_tile(kind, 6, g, row, column, weights);
    ROLLED for (; row < g->rows; row += 4) shallow_tile(kind, 4, g, row, column, weights);
  }
}

// The columns must be a multiple of four panels.
INLINE void gemv_tiles(int kind, const struct gemm *restrict g) {
  const char *panel = g->weights;
  ROLLED for (size_t column = 0; column < g->to.columns; column += 4 * PANEL, panel += 4 * g->panel_bytes) {
    ROLLED for (size_t row = 0; row < g->rows; row++) tile(kind, 4, true, g, row, column, panel, NULL);
  }
}

#define TILES(name, kind)                                                                \
  void whippet_gemm_##name(const struct gemm *restrict g) { gemm_tiles(kind, g); }       \
  void whippet_shallow_##name(const struct gemm *restrict g) { shallow_tiles(kind, g); } \
  void whippet_gemv_##name(const struct gemm *restrict g) { gemv_tiles(kind, g); }

TILES(float, FLOAT)
TILES(pairs, PAIRS)

#if defined(__wasm_relaxed_simd__) || !defined(__wasm__)
TILES(quads, QUADS)

void whippet_gemm_shorts(const struct gemm *restrict g) { gemm_tiles(SHORTS, g); }
void whippet_gemv_shorts(const struct gemm *restrict g) { gemv_tiles(SHORTS, g); }

int32_t whippet_dot_shorts(const int8_t *weights, const uint8_t *data) {
  return ((vs)dot_shorts(load(weights), load(data), (vf){0}))[0];
}

int32_t whippet_dot_quads(const int8_t *weights, const uint8_t *data) {
  return ((vi)dot_quads(load(weights), load(data), (vf){0}))[0];
}
#endif

#ifndef __wasm__
int whippet_emulated_dot = DOT_SATURATING;
#endif
