// The functions on an exponential that models spend most time in. functions.rs has their contracts.
#include "in_step.h"

// Adding it rounds to an integer, and leaves that with an exponent's bias in the low bits.
#define EXPONENT_ROUNDER (12582912.0f + 127.0f)
#define LOG2_E 1.44269504f

// Multiplies a polynomial of the rest by two to the power that was rounded off.
INLINE void join_power(const vf rounded[4], vf rests[4], const volatile float coefficients[6], vf powers[4]) {
  IN_STEP(rests);
  polynomial(rests, coefficients, 6, powers);
  FOUR powers[at] *= (vf)((vu)rounded[at] << 23);
}

// `exp_quick` in math/exp.rs.
INLINE void exp_quick(vf x[4]) {
  static const volatile float COEFFICIENTS[] = {0.0082902275f, 0.041898392f, 0.1666764f, 0.49999145f, 0.9999997f, 1.0f};
  const vf lowest = K(-88.0f), highest = K(89.0f), log2_e = K(LOG2_E), rounder = K(EXPONENT_ROUNDER);
  vf rounded[4], rests[4];
  FOUR x[at] = at_most(at_least(x[at], lowest), highest);
  FOUR rounded[at] = multiply_add(x[at], log2_e, rounder);
  IN_STEP(rounded);
  const vf minus_ln_2[2] = {K(-355.0f / 512.0f), K(2.1219444e-4f)};
  FOUR {
    const vf n = rounded[at] - rounder;
    rests[at] = multiply_add(n, minus_ln_2[1], multiply_add(n, minus_ln_2[0], x[at]));
  }
  join_power(rounded, rests, COEFFICIENTS, x);
}

// Two to the power of `x`, which is at most 0. It is as exact as `exp_quick`.
INLINE void exp2_quick(vf x[4]) {
  static const volatile float COEFFICIENTS[] = {0.0013264724f, 0.009671513f, 0.055507336f, 0.24022242f, 0.693147f, 1.0f};
  const vf lowest = K(-127.0f), rounder = K(EXPONENT_ROUNDER);
  vf rounded[4], rests[4];
  FOUR x[at] = at_least(x[at], lowest);
  FOUR rounded[at] = x[at] + rounder;
  FOUR rests[at] = x[at] - (rounded[at] - rounder);
  join_power(rounded, rests, COEFFICIENTS, x);
}

INLINE void gelu(const char *from, char *to, size_t blocks) {
  // The logarithm to the base 2 of the normal distribution's tail. It is fitted up to 6, and the tail is 0 by 14.
  static const volatile float TAIL[] = {2.694528e-5f, -7.074344e-4f, 0.007854363f, -0.053032685f, -0.45906603f, -1.1511091f, -1.0f};
  EACH_BLOCK {
    vf sizes[4], tails[4], end = K(14.0f);
    FOUR sizes[at] = at_most(absolute(load(from + 16 * at)), end);
    polynomial(sizes, TAIL, 7, tails);
    exp2_quick(tails);
    const vf zero = K(0.0f);
    end = K(14.0f);
    // Minus infinity times a tail of 0 is NaN, as in the definition.
    FOUR {
      const vf x = load(from + 16 * at);
      store(to + 16 * at, at_least(x, zero) - absolute(at_most(x, end)) * tails[at]);
    }
  }
}

// `Exponential` in functions.rs.
enum { EXP, SIGMOID, SWISH, GELU_TANH, GELU };

void whippet_map_exponential(uint32_t function, const char *from, char *to, size_t blocks) {
  if (function == GELU) return gelu(from, to, blocks);
  EACH_BLOCK {
    vf x[4];
    FOUR x[at] = load(from + 16 * at);
    if (function == GELU_TANH) {
      // (1 + tanh(u)) / 2 = sigmoid(2 * u)
      const vf slope = K(-1.5957692f), cubic = K(0.044715f * -1.5957692f);
      FOUR x[at] *= multiply_add(cubic, x[at] * x[at], slope);
    } else if (function != EXP) {
      const vf sign = K(-0.0f);
      FOUR x[at] = (vf)((vi)x[at] ^ (vi)sign);
    }
    exp_quick(x);
    const vf one = K(1.0f);
    if (function == SIGMOID) FOUR x[at] = one / (one + x[at]);
    else if (function != EXP) FOUR x[at] = load(from + 16 * at) / (one + x[at]);
    FOUR store(to + 16 * at, x[at]);
  }
}

float whippet_exponentiate(char *to, size_t blocks, float top) {
  const char *from = to;
  vf sums = {0};
  EACH_BLOCK {
    const vf log2_e = K(LOG2_E);
    vf powers[4];
    FOUR powers[at] = (load(from + 16 * at) - top) * log2_e;
    exp2_quick(powers);
    FOUR store(to + 16 * at, powers[at]);
    sums += (powers[0] + powers[1]) + (powers[2] + powers[3]);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}
