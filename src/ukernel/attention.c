// The two products of attention for a few queries. They read keys and values where they are, once for all the queries.
#include "epilogue.h"

// Strides are in bytes.
struct attend {
  // The keys or the values: `count` rows of `vectors` vectors.
  const char *rows;
  size_t stride, count, vectors;
  // For each query, as many vectors: the query itself, or its result.
  char *queries;
  size_t query_count;
  // For each query, a float for each row, up to a multiple of four.
  char *scores;
  size_t score_stride;
};
ASSERT_WORD(attend, rows, 0);
ASSERT_WORD(attend, stride, 1);
ASSERT_WORD(attend, count, 2);
ASSERT_WORD(attend, vectors, 3);
ASSERT_WORD(attend, queries, 4);
ASSERT_WORD(attend, query_count, 5);
ASSERT_WORD(attend, scores, 6);
ASSERT_WORD(attend, score_stride, 7);
ASSERT_SIZE(attend, 8, 0);

enum { UNROLL = 4 };
#define FOUR_ROWS UNROLLED for (int row = 0; row < 4; row++)

// `lanes` are the rows' sums or, if it `weighs`, their weights.
INLINE void along_rows(bool weighs, const char *rows[4], char *query, size_t vectors, vf lanes[4]) {
  ROLLED for (;; vectors -= UNROLL) {
    UNROLLED for (int vector = 0; vector < UNROLL; vector++) {
      vf own = load(query + 16 * vector);
      FOUR_ROWS {
        if (weighs) own = multiply_add(lanes[row], load(rows[row] + 16 * vector), own);
        else lanes[row] = multiply_add(own, load(rows[row] + 16 * vector), lanes[row]);
      }
      if (weighs) store(query + 16 * vector, own);
      if (vectors == (size_t)vector + 1) return;
    }
    query = (char *)opaque_offset(query, 16 * UNROLL);
    FOUR_ROWS rows[row] = opaque_offset(rows[row], 16 * UNROLL);
  }
}

// Repeating the last row with a weight of zero would turn an infinity into NaN.
INLINE void add_last_rows(const struct attend *a, size_t row, const char *scores, char *result) {
  ROLLED for (; row < a->count; row++, scores += 4) {
    ROLLED for (size_t at = 0; at < 16 * a->vectors; at += 16) {
      store(result + at, multiply_add(load_splat(scores), load(a->rows + row * a->stride + at), load(result + at)));
    }
  }
}

INLINE vf add_neighbours(vf a, vf b) {
  return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
}

INLINE void attend(bool weighs, const struct attend *a) {
  ROLLED for (size_t first = 0; first < a->count; first += 4) {
    const char *starts[4];
    FOUR_ROWS starts[row] = a->rows + (first + row < a->count ? first + row : a->count - 1) * a->stride;
    ROLLED for (size_t query = 0; query < a->query_count; query++) {
      char *scores = (char *)opaque_offset(a->scores + 4 * first, query * a->score_stride);
      const char *rows[4];
      vf lanes[4];
      FOUR_ROWS rows[row] = opaque_offset(starts[row], 0);
      FOUR_ROWS lanes[row] = weighs ? load_splat(scores + 4 * row) : (vf){0};
      char *own = (char *)opaque_offset(a->queries, query * 16 * a->vectors);
      if (weighs && a->count - first < 4) add_last_rows(a, first, scores, own);
      else along_rows(weighs, rows, own, a->vectors, lanes);
      if (!weighs) store(scores, add_neighbours(add_neighbours(lanes[0], lanes[1]), add_neighbours(lanes[2], lanes[3])));
    }
  }
}

// Writes the product of each query with each row.
void whippet_attend_keys(const struct attend *restrict a) { attend(false, a); }

// Adds the rows, times their scores, to each query's result.
void whippet_attend_values(const struct attend *restrict a) { attend(true, a); }
