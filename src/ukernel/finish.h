// What all tiles share: where their sums come from, and how those become outputs. sys.rs mirrors the structs.
#pragma once

#include "vector.h"

// Neighbouring steps of a sum: their byte offsets in the data and in the weights.
struct run {
  uint32_t data, weights;
};

enum { STORE_FLOATS, STORE_BYTES, STORE_STEPS };

// The arrays have an entry for each column, and can be read up to the end of the last panel.
struct finish {
  // What each sum starts from: floats, or integers for an integer tile.
  const char *start;
  // If `scale` is given, a sum becomes `sum * scale + offset`.
  const float *scale;
  const float *offset;
  // If given, negative values are multiplied by these.
  const float *slopes;
  // Quantized values are rounded by an offset of 1.5 * 2^23, which leaves the integer in the float's low bits.
  // The bounds then include that offset. STORE_BYTES keeps the low byte, and STORE_STEPS subtracts `offset` again.
  float min, max;
  bool has_min, has_max;
  uint32_t store;
};

INLINE vf low_byte(vf rounded) { return (vf)((vi)rounded & 0xff); }

INLINE vf leak(vf lanes, vf slopes) {
  const vf zero = {0};
  return multiply_add(at_most(lanes, zero), slopes, at_least(lanes, zero));
}
