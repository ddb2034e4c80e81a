// A call of the GEMM tiles. Rows and runs of the left matrix are found through tables, so it serves convolution too.
#pragma once

#include "tile.h"

// `Excess` in shorts.rs.
struct excess {
  uint32_t run, data;
  char weights[32];
};
ASSERT_SIZE(excess, 0, 40);

// `PanelStart` in shorts.rs.
struct panel_start {
  uint32_t span, excess;
};
ASSERT_SIZE(panel_start, 0, 8);

// Offsets and strides are in bytes.
struct gemm {
  const char *data;
  // It can be read up to the end of the last tile, and repeats the last row there.
  const uint32_t *data_rows;
  // The first `tall_rows` go in tiles of six, and the rest in tiles of four.
  size_t rows, tall_rows;
  // A row is `run_count` runs of `steps` steps.
  const struct run *runs;
  size_t run_count, steps;
  // Panels of eight columns, each step by step.
  const char *weights;
  size_t panel_bytes;
  // For pairs: room for twice `panel_bytes`, and what to subtract from the two weights of a pair.
  char *widened;
  int16_t zero_points[2];
  // Each panel's tiles prefetch from a place of their own, `prefetch_panel_stride` after the last panel's.
  const char *prefetch;
  size_t prefetch_panel_stride, prefetch_stride;
  // For shorts: see `ShortSums` in shorts.rs.
  const struct panel_start *starts;
  const uint8_t *spans;
  const struct excess *excesses;
  struct destination to;
};
ASSERT_WORD(gemm, data, 0);
ASSERT_WORD(gemm, data_rows, 1);
ASSERT_WORD(gemm, rows, 2);
ASSERT_WORD(gemm, tall_rows, 3);
ASSERT_WORD(gemm, runs, 4);
ASSERT_WORD(gemm, run_count, 5);
ASSERT_WORD(gemm, steps, 6);
ASSERT_WORD(gemm, weights, 7);
ASSERT_WORD(gemm, panel_bytes, 8);
ASSERT_WORD(gemm, widened, 9);
ASSERT_WORD(gemm, zero_points, 10);
ASSERT_WORD(gemm, prefetch, 11);
ASSERT_WORD(gemm, prefetch_panel_stride, 12);
ASSERT_WORD(gemm, prefetch_stride, 13);
ASSERT_WORD(gemm, starts, 14);
ASSERT_WORD(gemm, spans, 15);
ASSERT_WORD(gemm, excesses, 16);
ASSERT_WORD(gemm, to, 17);
ASSERT_SIZE(gemm, 29, 16);
