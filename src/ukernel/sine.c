// The sine, which vocoders use as an activation. functions.rs has its contract.
#include "in_step.h"

// Below this, a multiple of each of the first three parts of pi is exact.
#define LARGE 4096.0f
// Adding it rounds to an integer, and leaves that in the low bits.
#define ROUNDER 12582912.0f

// Gives what is left of each size after whole half turns, negated if those are odd.
INLINE void reduce(vf sizes[4]) {
  static const volatile float MINUS_PI[] = {-201.0f / 64, -2029.0f / 0x1p21f, -1297.0f / 0x1p33f, -5.126688e-12f};
  const vf rounder = K(ROUNDER), inverse_pi = K(0.318309886f);
  vf turns[4];
  FOUR turns[at] = multiply_add(sizes[at], inverse_pi, rounder) - rounder;
  UNROLLED for (int part = 0; part < 4; part++) {
    const float lane = MINUS_PI[part];
    FOUR sizes[at] = multiply_add(turns[at], (vf){lane, lane, lane, lane}, sizes[at]);
    IN_STEP(sizes);
  }
  FOUR sizes[at] = (vf)((vu)sizes[at] ^ (vu)(turns[at] + rounder) << 31);
}

bool whippet_map_sine(const char *from, char *to, size_t blocks) {
  static const volatile float COEFFICIENTS[] = {2.6056275e-6f, -1.9809537e-4f, 0.0083330655f, -0.1666666f};
  bool has_large = false;
  EACH_BLOCK {
    vf rests[4], squares[4], sines[4];
    FOUR rests[at] = absolute(load(from + 16 * at));
    const vf large = K(LARGE);
    const bool are_small = all_set((rests[0] <= large) & (rests[1] <= large) & (rests[2] <= large) & (rests[3] <= large));
    reduce(rests);
    FOUR squares[at] = rests[at] * rests[at];
    polynomial(squares, COEFFICIENTS, 4, sines);
    const vf one = K(1.0f), minus_one = K(-1.0f), sign = K(-0.0f);
    FOUR {
      const vf sine = at_least(at_most(multiply_add(sines[at] * squares[at], rests[at], rests[at]), one), minus_one);
      sines[at] = (vf)((vi)sine ^ ((vi)load(from + 16 * at) & (vi)sign));
    }
    if (!are_small) {
      has_large = true;
      FOUR sines[at] = choose(absolute(load(from + 16 * at)) > K(LARGE), load(from + 16 * at), sines[at]);
    }
    FOUR store(to + 16 * at, sines[at]);
  }
  return has_large;
}
