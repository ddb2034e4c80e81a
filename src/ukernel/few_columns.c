// Float GEMM with four columns at most, which would leave most lanes of a panel idle. Here the lanes run along a row,
// so a panel holds, for each four steps, a vector for each column.
#include "gemm.h"

#define SHUFFLE __builtin_shufflevector
#define ROWS UNROLLED for (int line = 0; line < 4; line++)
#define COLUMNS UNROLLED for (int lane = 0; lane < width; lane++)

// The total of each vector's lanes.
INLINE vf totals(const vf sums[4]) {
  const vf low = SHUFFLE(sums[0], sums[1], 0, 4, 1, 5) + SHUFFLE(sums[0], sums[1], 2, 6, 3, 7);
  const vf high = SHUFFLE(sums[2], sums[3], 0, 4, 1, 5) + SHUFFLE(sums[2], sums[3], 2, 6, 3, 7);
  return SHUFFLE(low, high, 0, 1, 4, 5) + SHUFFLE(low, high, 2, 3, 6, 7);
}

// Stores four rows of one column.
INLINE void store_column(const struct gemm *g, const uint32_t *out_rows, size_t column, vf sum) {
  const struct epilogue *epilogue = &g->to.epilogue;
  sum += load_splat(epilogue->start + 4 * column);
  EACH_AFFINE(pair) {
    sum = multiply_add(sum, load_splat(pair + 4 * column), load_splat(pair + epilogue->vector_bytes + 4 * column));
  }
  if (epilogue->residual) {
    vf residual = sum;
    ROWS residual[line] = ((const float *)(epilogue->residual + out_rows[line]))[column];
    sum += residual;
  }
  if (epilogue->slopes) {
    const vf slope = load_splat(epilogue->slopes + column);
    sum = epilogue->slopes_by_abs ? prelu_by_abs(sum, slope) : prelu_by_min(sum, slope);
  }
  sum = at_most(at_least(sum, load_splat(&epilogue->min)), load_splat(&epilogue->max));
  ROWS((float *)(g->to.out + out_rows[line]))[column] = sum[line];
}

INLINE void tiles(int width, const struct gemm *g, size_t column) {
  ROLLED for (size_t row = 0; row < g->rows; row += 4) {
    const uint32_t *data_rows = (const uint32_t *)opaque_offset(g->data_rows, 4 * row);
    vf sums[2][4];
    COLUMNS ROWS sums[lane][line] = (vf){0};
    const struct run *run = g->runs, *end = run + g->run_count;
    ROLLED for (; run != end; run++) {
      const char *data[4], *weights = g->weights + run->weights + 16 * column;
      ROWS data[line] = g->data + run->data + data_rows[line];
      size_t steps = g->steps;
      ROLLED for (;;) {
        UNROLLED for (int block = 0; block < 2; block++) {
          ROWS COLUMNS {
            const vf four = load(weights + 16 * (PANEL * block + lane));
            sums[lane][line] = multiply_add(load(data[line] + 16 * block), four, sums[lane][line]);
          }
          if (steps == 4 * (size_t)block + 4) goto next_run;
        }
        steps -= 8;
        weights = opaque_offset(weights, 32 * PANEL);
        ROWS data[line] = opaque_offset(data[line], 32);
      }
    next_run:;
    }
    COLUMNS store_column(g, (const uint32_t *)opaque_offset(g->to.rows, 4 * row), column + lane, totals(sums[lane]));
  }
}

// `steps` must be a multiple of four.
void whippet_gemm_few_columns(const struct gemm *restrict g) {
  size_t column = 0;
  ROLLED for (; column + 1 < g->to.columns; column += 2) tiles(2, g, column);
  if (column < g->to.columns) tiles(1, g, column);
}
