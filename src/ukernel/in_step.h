// A function of one float is a long chain of dependent steps. Taking four vectors in step is twice as quick.
#pragma once

#include "vector.h"

enum { BLOCK_BYTES = 64 };
#define FOUR UNROLLED for (int at = 0; at < 4; at++)
// LLVM would otherwise finish one vector's chain before it starts the next.
#define IN_STEP(vectors) FOUR OPAQUE(vectors[at])

// One load, where V8 would build a literal from scalars each time.
#define K(value)                                  \
  ({                                              \
    static const volatile float constant = value; \
    const float lane = constant;                  \
    (vf){lane, lane, lane, lane};                 \
  })

#define EACH_BLOCK \
  ROLLED for (; blocks; blocks--, from = opaque_offset(from, BLOCK_BYTES), to = (char *)opaque_offset(to, BLOCK_BYTES))

// Horner's rule, from the highest coefficient down.
INLINE void polynomial(const vf x[4], const volatile float *coefficients, int count, vf sums[4]) {
  UNROLLED for (int index = 0; index < count; index++) {
    const float lane = coefficients[index];
    const vf coefficient = {lane, lane, lane, lane};
    FOUR sums[at] = index ? multiply_add(sums[at], x[at], coefficient) : coefficient;
    if (index) IN_STEP(sums);
  }
}
