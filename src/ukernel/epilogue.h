// What all tiles share: where their sums come from, and how those become outputs.
#pragma once

#include "vector.h"

// sys.rs asserts the same numbers for its side of each struct. A word is as wide as a pointer.
#define AT(words, bytes) ((words) * sizeof(void *) + (bytes))
#define ASSERT_OFFSET(type, field, words, bytes) \
  _Static_assert(offsetof(struct type, field) == AT(words, bytes), #field)
#define ASSERT_WORD(type, field, words) ASSERT_OFFSET(type, field, words, 0)
#define ASSERT_SIZE(type, words, bytes) _Static_assert(sizeof(struct type) == AT(words, bytes), #type)

// A stretch of a sum that is contiguous in both the data and the weights: its byte offsets in them.
struct run {
  uint32_t data, weights;
};
ASSERT_OFFSET(run, weights, 0, 4);
ASSERT_SIZE(run, 0, 8);

enum { STORE_FLOATS, STORE_BYTES, STORE_CENTERED };

// `TileEpilogue`, in epilogue.rs, says what each field does. A null pointer skips its stage. The arrays have an entry
// for each column, and can be read up to the end of the last panel.
struct epilogue {
  const char *start;
  const int32_t *column_terms;
  // Vectors of scales and of offsets in turn, `vector_bytes` apart.
  const char *affine, *affine_end;
  size_t vector_bytes;
  const char *residual;
  const float *slopes;
  float min, max;
  bool has_min, has_max, slopes_by_abs;
  uint32_t store;
};
ASSERT_WORD(epilogue, start, 0);
ASSERT_WORD(epilogue, column_terms, 1);
ASSERT_WORD(epilogue, affine, 2);
ASSERT_WORD(epilogue, affine_end, 3);
ASSERT_WORD(epilogue, vector_bytes, 4);
ASSERT_WORD(epilogue, residual, 5);
ASSERT_WORD(epilogue, slopes, 6);
ASSERT_OFFSET(epilogue, min, 7, 0);
ASSERT_OFFSET(epilogue, max, 7, 4);
ASSERT_OFFSET(epilogue, has_min, 7, 8);
ASSERT_OFFSET(epilogue, has_max, 7, 9);
ASSERT_OFFSET(epilogue, slopes_by_abs, 7, 10);
ASSERT_OFFSET(epilogue, store, 7, 12);
ASSERT_SIZE(epilogue, 7, 16);

// Loops over an epilogue's pairs of vectors.
#define EACH_AFFINE(pair) \
  ROLLED for (const char *pair = epilogue->affine; pair != epilogue->affine_end; pair += 2 * epilogue->vector_bytes)

// Never a fused multiply-add, which only some processors have: a quantized result is the same on all.
INLINE vf requantize(vf sums, vf scale, vf offset) { return sums * scale + offset; }

INLINE vf low_byte(vf rounded) { return (vf)((vi)rounded & 0xff); }

INLINE vf prelu_by_abs(vf lanes, vf slopes) { return at_least(lanes, (vf){0}) + slopes * (lanes - absolute(lanes)); }

INLINE vf prelu_by_min(vf lanes, vf slopes) {
  const vf zero = {0};
  return multiply_add(at_most(lanes, zero), slopes, at_least(lanes, zero));
}
