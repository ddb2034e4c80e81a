// A call of the GEMM tiles. Rows and runs of the left matrix are found through tables, so it serves convolution too.
#pragma once

#include "finish.h"

enum { PANEL = 8, UNROLL = 8 };

// `Gemm` in sys.rs mirrors this. Offsets are in bytes.
struct gemm {
  const char *data;
  // The tables with an entry for each row can be read up to the end of the last tile, and repeat the last row there.
  const uint32_t *data_rows;
  const uint32_t *out_rows;
  // The first `tall_rows` go in tiles of six, and the rest in tiles of four.
  size_t rows, tall_rows;
  // A row is `run_count` runs of `steps` steps.
  const struct run *runs;
  size_t run_count, steps;
  // Panels of eight columns, each step by step.
  const char *weights;
  size_t panel_bytes, columns;
  // For pairs: room for twice `panel_bytes`, and what to subtract from the two weights of a pair.
  char *widened;
  int16_t zero_points[2];
  // Wasm has no prefetch, so each round of `UNROLL` steps loads a byte that a later tile will need. A panel's tiles
  // start from its own place, `ahead_stride` after the last one's, and move on by `ahead_step` each time.
  const char *ahead;
  size_t ahead_stride, ahead_step;
  char *out;
  // If given, floats to add that are laid out like the output.
  const char *residual;
  // If given, an integer sum gains its row's term times its column's, and is then multiplied by its row's scale.
  const int32_t *row_terms;
  const int32_t *column_terms;
  const float *row_scales;
  struct finish finish;
};
