// Float GEMM with four columns at most, which would leave most lanes of a panel idle. Here the lanes run along a row,
// so a panel holds, for each four steps, a vector for each column.
#include "gemm.h"

#define ROWS UNROLLED for (int line = 0; line < 4; line++)
#define COLUMNS UNROLLED for (int lane = 0; lane < width; lane++)

// The total of each vector's lanes.
INLINE vf totals(const vf sums[4]) {
  const vf low = __builtin_shufflevector(sums[0], sums[1], 0, 4, 1, 5) + __builtin_shufflevector(sums[0], sums[1], 2, 6, 3, 7);
  const vf high = __builtin_shufflevector(sums[2], sums[3], 0, 4, 1, 5) + __builtin_shufflevector(sums[2], sums[3], 2, 6, 3, 7);
  return __builtin_shufflevector(low, high, 0, 1, 4, 5) + __builtin_shufflevector(low, high, 2, 3, 6, 7);
}

// Stores four rows of one column.
INLINE void finish_column(const struct gemm *g, const uint32_t *out_rows, size_t column, vf sum) {
  const struct finish *finish = &g->finish;
  sum += load_splat(finish->start + 4 * column);
  if (finish->scale) sum = multiply_add(sum, load_splat(finish->scale + column), load_splat(finish->offset + column));
  if (g->residual) {
    vf residual = sum;
    ROWS residual[line] = ((const float *)(g->residual + out_rows[line]))[column];
    sum += residual;
  }
  if (finish->slopes) sum = leak(sum, load_splat(finish->slopes + column));
  sum = at_most(at_least(sum, load_splat(&finish->min)), load_splat(&finish->max));
  ROWS((float *)(g->out + out_rows[line]))[column] = sum[line];
}

INLINE void tiles(int width, const struct gemm *g, size_t column) {
  ROLLED for (size_t row = 0; row < g->rows; row += 4) {
    const uint32_t *data_rows = (const uint32_t *)placed(g->data_rows, 4 * row);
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
        weights = placed(weights, 32 * PANEL);
        ROWS data[line] = placed(data[line], 32);
      }
    next_run:;
    }
    COLUMNS finish_column(g, (const uint32_t *)placed(g->out_rows, 4 * row), column + lane, totals(sums[lane]));
  }
}

// `steps` must be a multiple of four.
void whippet_gemm_narrow(const struct gemm *restrict g) {
  size_t column = 0;
  ROLLED for (; column + 1 < g->columns; column += 2) tiles(2, g, column);
  if (column < g->columns) tiles(1, g, column);
}
