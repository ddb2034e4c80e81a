// The two passes that resample RGBA bytes, in 16-bit fixed point and two taps at a time. image.rs has their contracts.
#include "vector.h"

enum { WEIGHT_BITS = 14, COLOR_BITS = 7, DROPPED_BITS = WEIGHT_BITS - COLOR_BITS, UNROLL = 4 };
#define FOUR UNROLLED for (int at = 0; at < 4; at++)

// Each takes two of four pixels, and puts the two colors of each channel side by side in 16 bits.
static const volatile vi PAIRINGS[2] = {{0x80048000, 0x80058001, 0x80068002, 0x80078003},
                                        {0x800c8008, 0x800d8009, 0x800e800a, 0x800f800b}};

// Adds `fours` times four taps to the sum of each line.
INLINE void add_taps(const char *lines[4], const char *weights, size_t fours, const vf pairings[2], vf sums[4]) {
  ROLLED for (;; fours -= UNROLL) {
    UNROLLED for (int four = 0; four < UNROLL; four++) {
      const vf first = load_splat(weights + 8 * four), second = load_splat(weights + 8 * four + 4);
      FOUR {
        const vf pixels = load(lines[at] + 16 * four);
        sums[at] = dot_pairs(pick_bytes(pixels, pairings[0]), first, sums[at]);
        sums[at] = dot_pairs(pick_bytes(pixels, pairings[1]), second, sums[at]);
      }
      if (fours == (size_t)four + 1) return;
    }
    weights = opaque_offset(weights, 8 * UNROLL);
    FOUR lines[at] = opaque_offset(lines[at], 16 * UNROLL);
  }
}

INLINE vf join(vf upper, vf lower) { return (vf)((vu)upper >> DROPPED_BITS | (vu)lower >> DROPPED_BITS << 16); }

void whippet_filter_rows(const char *rows, size_t stride, const char *table, size_t fours, size_t pixels, char *pairs,
                         size_t pair_stride) {
  const vf pairings[2] = {(vf)PAIRINGS[0], (vf)PAIRINGS[1]};
  vf half = (vf)((vi){0} + (1 << (DROPPED_BITS - 1)));
  OPAQUE(half);
  ROLLED for (const char *end = pairs + 16 * pixels; pairs != end; pairs = (char *)opaque_offset(pairs, 16)) {
    const char *lines[4];
    vf sums[4];
    FOUR lines[at] = at ? opaque_offset(lines[at - 1], stride) : opaque_offset(rows, 4 * *(const uint32_t *)table);
    FOUR sums[at] = half;
    add_taps(lines, table + 8, fours, pairings, sums);
    store(pairs, join(sums[0], sums[1]));
    store(pairs + pair_stride, join(sums[2], sums[3]));
    table = opaque_offset(table, 8 + 8 * fours);
  }
}

void whippet_filter_columns(const char *pairs, size_t pair_stride, const char *weights, size_t count,
                            const float affine[8], char *values, size_t pitch) {
  const vf scale = load(affine), offset = load(affine + 4);
  ROLLED for (const char *end = pairs + pair_stride; pairs != end; pairs = opaque_offset(pairs, 64)) {
    vf sums[4] = {0};
    const char *line = pairs, *weight = weights;
    ROLLED do {
      FOUR sums[at] = dot_pairs(load(line + 16 * at), load_splat(weight), sums[at]);
      line = opaque_offset(line, pair_stride);
      weight = opaque_offset(weight, 4);
    } while (weight != weights + 4 * count);
    FOUR {
      store(values, to_float(sums[at]) * scale + offset);
      values += pitch;
    }
  }
}
