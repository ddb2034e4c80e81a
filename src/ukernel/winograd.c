// Dense 3 by 3 convolution by Winograd's F(2x2, 3x3): a patch of 4 by 4 inputs gives 4 outputs with 16 products,
// not 36. Along each axis, with inputs d and weights g:
//
//   m0 = (d0 - d2) g0    m1 = (d1 + d2) (g0 + g1 + g2)    m2 = (d2 - d1) (g0 - g1 + g2)    m3 = (d1 - d3) g2
//   y0 = (m1 + m2) / 2 + m0                               y1 = (m1 - m2) / 2 - m3
//
// y0 never meets d3, nor y1 d0, so an output depends on its own window alone. No larger form has that property.
// In integers both halvings are exact, and the sums are those of the direct product.
#include "tile.h"

// SUMS_STRIDE holds the most patches of a call and a last tile. It is an odd number of cache lines, so that a patch's
// 16 points fall in different sets of the cache.
enum { POINTS = 16, SUMS_STRIDE = 51 * 64 };

// Offsets and strides are in bytes.
struct winograd {
  // The padded image. 16 bytes can be read beyond its end.
  const char *image;
  size_t pixel_bytes, row_bytes;
  // Where each patch starts. Up to `padded_patches` it repeats the last one.
  const uint32_t *corners;
  // The first `tall_patches` go in tiles of six, and the rest in tiles of four.
  size_t patches, tall_patches, padded_patches;
  // The ordinary pack. It is transformed as it is used, which costs less than reading a larger one from memory.
  const char *weights, *weights_end;
  size_t panel_bytes;
  int16_t zero_points[2];
  size_t prefetch_stride;
  // Scratch for the transformed image: [point][patch][channel].
  char *data;
  size_t point_stride, patch_stride;
  // Scratch for four points of one panel, [point][step][column], and for its sums, [point][patch][column].
  char *filter, *sums;
  // Four rows for each patch, from its last output to its first. One that is outside the image names the first.
  struct destination to;
};
ASSERT_WORD(winograd, image, 0);
ASSERT_WORD(winograd, pixel_bytes, 1);
ASSERT_WORD(winograd, row_bytes, 2);
ASSERT_WORD(winograd, corners, 3);
ASSERT_WORD(winograd, patches, 4);
ASSERT_WORD(winograd, tall_patches, 5);
ASSERT_WORD(winograd, padded_patches, 6);
ASSERT_WORD(winograd, weights, 7);
ASSERT_WORD(winograd, weights_end, 8);
ASSERT_WORD(winograd, panel_bytes, 9);
ASSERT_WORD(winograd, zero_points, 10);
ASSERT_WORD(winograd, prefetch_stride, 11);
ASSERT_WORD(winograd, data, 12);
ASSERT_WORD(winograd, point_stride, 13);
ASSERT_WORD(winograd, patch_stride, 14);
ASSERT_WORD(winograd, filter, 15);
ASSERT_WORD(winograd, sums, 16);
ASSERT_WORD(winograd, to, 17);
ASSERT_SIZE(winograd, 29, 16);

#define EACH(index, count) UNROLLED for (int index = 0; index < count; index++)

// Factors are floats or 16-bit integers, and sums are floats or 32-bit integers.
INLINE vf add_factors(int kind, vf a, vf b) { return kind == FLOAT ? a + b : (vf)((vs)a + (vs)b); }
INLINE vf subtract_factors(int kind, vf a, vf b) { return kind == FLOAT ? a - b : (vf)((vs)a - (vs)b); }
INLINE vf add_sums(int kind, vf a, vf b) { return kind == FLOAT ? a + b : (vf)((vu)a + (vu)b); }
INLINE vf subtract_sums(int kind, vf a, vf b) { return kind == FLOAT ? a - b : (vf)((vu)a - (vu)b); }

INLINE vf data_point(int kind, int point, const vf d[4]) {
  switch (point) {
  case 0: return subtract_factors(kind, d[0], d[2]);
  case 1: return add_factors(kind, d[1], d[2]);
  case 2: return subtract_factors(kind, d[2], d[1]);
  default: return subtract_factors(kind, d[1], d[3]);
  }
}

INLINE vf weight_point(int kind, int point, const vf g[3]) {
  switch (point) {
  case 0: return g[0];
  case 1: return add_factors(kind, add_factors(kind, g[0], g[2]), g[1]);
  case 2: return subtract_factors(kind, add_factors(kind, g[0], g[2]), g[1]);
  default: return g[2];
  }
}

// `one_half` is a parameter because V8 would build a constant anew at each use.
INLINE vf output(int kind, int at, const vf m[4], vf one_half) {
  const vf both = at == 0 ? add_sums(kind, m[1], m[2]) : subtract_sums(kind, m[1], m[2]);
  const vf halved = kind == FLOAT ? both * one_half : (vf)((vi)both >> 1);
  return at == 0 ? add_sums(kind, halved, m[0]) : subtract_sums(kind, halved, m[3]);
}

INLINE void transform_data(int kind, const struct winograd *restrict w) {
  const size_t pixel_bytes = w->pixel_bytes, row_bytes = w->row_bytes, point_stride = w->point_stride;
  ROLLED for (size_t patch = 0; patch < w->padded_patches; patch++) {
    EACH(row, 4) {
      const char *from = w->image + w->corners[patch], *end = from + pixel_bytes;
      char *to = w->data + 4 * row * point_stride + patch * w->patch_stride;
      ROLLED for (; from < end; from = opaque_offset(from, 16), to = (char *)opaque_offset(to, 16)) {
        vf line[4], column[4];
        EACH(x, 4) {
          EACH(y, 4) column[y] = load(from + y * row_bytes + x * pixel_bytes);
          line[x] = data_point(kind, row, column);
        }
        EACH(x, 4) store(to + x * point_stride, data_point(kind, x, line));
      }
    }
  }
}

// Writes the four points in one `row` of the 4 by 4.
INLINE void transform_weights(int kind, int row, const struct winograd *restrict w, const char *panel) {
  const int vector_bytes = kind == PAIRS ? 8 : 16;
  const size_t point_bytes = PANEL * w->pixel_bytes, tap_bytes = point_bytes / 16 * vector_bytes;
  const vf zero_points = load_splat(w->zero_points);
  char *to = w->filter, *end = to + point_bytes;
  ROLLED for (; to != end; panel = opaque_offset(panel, vector_bytes), to = (char *)opaque_offset(to, 16)) {
    vf line[3], column[3];
    EACH(x, 3) {
      EACH(y, 3) column[y] = load_weights(kind == PAIRS, panel + (3 * y + x) * tap_bytes, 0, zero_points);
      line[x] = weight_point(kind, row, column);
    }
    EACH(x, 4) store(to + x * point_bytes, weight_point(kind, x, line));
  }
}

INLINE void tile(int kind, int height, const struct winograd *w, const char *first, const char *filter, char *to,
                 const char **prefetch) {
  vf sums[MAX_HEIGHT][2];
  SUMS SUM = (vf){0};
  const char *data[MAX_HEIGHT], *weights[MAX_HEIGHT] = {filter};
  LINES data[line] = opaque_offset(first, line * w->patch_stride);
  add_steps(kind, height, false, data, weights, w->pixel_bytes / 4, (vf){0}, prefetch, &w->prefetch_stride, sums);
  to = (char *)opaque_offset(to, 0);
  SUMS store(to + 4 * PANEL * line + 16 * half, SUM);
}

// The GEMM of one point. It gives the next place to prefetch.
INLINE const char *multiply(int kind, const struct winograd *restrict w, size_t point, const char *prefetch) {
  const char *data = w->data + point * w->point_stride, *filter = w->filter + point % 4 * PANEL * w->pixel_bytes;
  char *sums = w->sums + point * SUMS_STRIDE;
  size_t patch = 0;
  ROLLED for (; patch < w->tall_patches; patch += 6) {
    tile(kind, 6, w, data + patch * w->patch_stride, filter, sums + 4 * PANEL * patch, &prefetch);
  }
  ROLLED for (; patch < w->patches; patch += 4) {
    tile(kind, 4, w, data + patch * w->patch_stride, filter, sums + 4 * PANEL * patch, &prefetch);
  }
  return prefetch;
}

// A float output is trusted if it is at least this share of the sizes of the nine products that made it. Otherwise
// they have cancelled, as when a large value meets a zero or a tiny weight, and what is left may be their rounding
// errors, of either sign. On ordinary data 1 output in 2,000 fails, which costs about 1% of the time.
static const volatile float LEAST_SHARE = 0x1p-14f;
static const volatile float ONE_HALF = 0.5f;

// A NaN or an infinity is never trusted: the transforms may have made it.
INLINE vi is_trusted(vf sum, vf size, vf least_share) {
  return multiply_add(size, least_share, -absolute(sum)) <= 0.0f;
}

// Sums the lanes that are not trusted again, by the definition. `sums` and `sizes` are those of half a panel.
OUTLINE void sum_directly(const struct winograd *w, size_t patch, const char *weights, vf sums[4], const vf sizes[4]) {
  const size_t steps = 3 * w->pixel_bytes / 4;
  const float share = LEAST_SHARE;
  ROLLED for (size_t at = 0; at < 4; at++) {
    const vi trusted = is_trusted(sums[at], sizes[at], load_splat(&share));
    if (all_set(trusted)) continue;
    const char *window = w->image + w->corners[patch] + at / 2 * w->row_bytes + at % 2 * w->pixel_bytes;
    vf rows[3] = {0};
    ROLLED for (size_t step = 0; step < steps; step++) EACH(y, 3) {
      const vf value = load_splat(window + y * w->row_bytes + 4 * step);
      rows[y] = multiply_add(value, load(weights + 4 * PANEL * (y * steps + step)), rows[y]);
    }
    sums[at] = choose(trusted, sums[at], rows[0] + rows[1] + rows[2]);
  }
}

// A patch's four outputs by a panel's eight columns are a tile, and take a tile's epilogue.
INLINE void transform_sums(int kind, const struct winograd *restrict w, size_t column, const char *panel) {
  const float constants[2] = {ONE_HALF, LEAST_SHARE};
  const vf one_half = load_splat(constants), least_share = load_splat(constants + 1);
  const int height = 4;
  const bool gemv = false;
  ROLLED for (size_t patch = 0; patch < w->patches; patch++) {
    vf outputs[2][4];
    ROLLED for (size_t half = 0; half < 2; half++) {
      const char *from = opaque_offset(w->sums, 4 * PANEL * patch + 16 * half);
      vf rows[2][4], row_sizes[2][4], sizes[4];
      EACH(x, 4) {
        vf m[4];
        EACH(y, 4) m[y] = load(from + (4 * y + x) * SUMS_STRIDE);
        EACH(y, 2) rows[y][x] = output(kind, y, m, one_half);
        EACH(y, 2) row_sizes[y][x] = absolute(m[1]) + absolute(m[2]) + absolute(m[3 * y]);
      }
      vi trusted = {-1, -1, -1, -1};
      EACH(y, 2) EACH(x, 2) {
        const vf sum = outputs[half][2 * y + x] = output(kind, x, rows[y], one_half);
        sizes[2 * y + x] = row_sizes[y][1] + row_sizes[y][2] + row_sizes[y][3 * x];
        trusted &= is_trusted(sum, sizes[2 * y + x], least_share);
      }
      if (kind == FLOAT && !all_set(trusted)) {
        const vf spilled[4] = {sizes[0], sizes[1], sizes[2], sizes[3]};
        sum_directly(w, patch, panel + 16 * half, outputs[half], spilled);
      }
    }
    vf sums[4][2];
    SUMS SUM = add_sums(kind, outputs[half][3 - line], OF_COLUMNS(w->to.epilogue.start + 4 * column));
    store_tile(kind, height, gemv, false, &w->to, 4 * patch, column, sums);
  }
}

// Each phase is a function of its own, so that an engine optimizes it soon and gives it all the registers.
#define WINOGRAD(name, kind)                                                                                    \
  OUTLINE void winograd_data_##name(const struct winograd *restrict w) { transform_data(kind, w); }             \
  OUTLINE void winograd_weights_##name(const struct winograd *restrict w, size_t row, const char *panel) {      \
    EACH(each, 4) if (row == (size_t)each) transform_weights(kind, each, w, panel);                             \
  }                                                                                                             \
  OUTLINE const char *winograd_gemm_##name(const struct winograd *restrict w, size_t point, const char *next) { \
    return multiply(kind, w, point, next);                                                                      \
  }                                                                                                             \
  OUTLINE void winograd_sums_##name(const struct winograd *restrict w, size_t column, const char *panel) {      \
    transform_sums(kind, w, column, panel);                                                                     \
  }                                                                                                             \
  void whippet_winograd_##name(const struct winograd *restrict w) {                                             \
    winograd_data_##name(w);                                                                                    \
    const char *panel = w->weights;                                                                             \
    ROLLED for (size_t column = 0; column < w->to.columns; column += PANEL, panel += w->panel_bytes) {          \
      const char *prefetch = panel + w->panel_bytes < w->weights_end ? panel + w->panel_bytes : panel;          \
      ROLLED for (size_t point = 0; point < POINTS; point++) {                                                  \
        if (point % 4 == 0) winograd_weights_##name(w, point / 4, panel);                                       \
        prefetch = winograd_gemm_##name(w, point, prefetch);                                                    \
      }                                                                                                         \
      winograd_sums_##name(w, column, panel);                                                                   \
    }                                                                                                           \
  }

WINOGRAD(float, FLOAT)
WINOGRAD(pairs, PAIRS)
