// The tiles of depthwise convolution, over a padded plane of floats that holds sixteen channels of each pixel.
#include "epilogue.h"

enum { PIXEL = 64, MAX_WIDTH = 8 };

// Offsets and strides are in bytes.
struct depthwise {
  // It can be read up to the end of each row's last tile.
  const char *plane;
  // From one output's window to the next in a row, and to the one below.
  size_t stride, row_stride;
  // A window is runs of three neighbouring taps, then runs of two, then single taps.
  const struct run *runs, *runs_of_two, *single_taps, *runs_end;
  // For each four channels, a vector for each tap.
  const char *weights;
  size_t window_bytes, channels;
  char *out;
  size_t out_stride, width, rows;
  // Without column terms or a residual.
  struct epilogue epilogue;
};
ASSERT_WORD(depthwise, plane, 0);
ASSERT_WORD(depthwise, stride, 1);
ASSERT_WORD(depthwise, row_stride, 2);
ASSERT_WORD(depthwise, runs, 3);
ASSERT_WORD(depthwise, runs_of_two, 4);
ASSERT_WORD(depthwise, single_taps, 5);
ASSERT_WORD(depthwise, runs_end, 6);
ASSERT_WORD(depthwise, weights, 7);
ASSERT_WORD(depthwise, window_bytes, 8);
ASSERT_WORD(depthwise, channels, 9);
ASSERT_WORD(depthwise, out, 10);
ASSERT_WORD(depthwise, out_stride, 11);
ASSERT_WORD(depthwise, width, 12);
ASSERT_WORD(depthwise, rows, 13);
ASSERT_WORD(depthwise, epilogue, 14);
ASSERT_SIZE(depthwise, 21, 16);

#define PIXELS UNROLLED for (int pixel = 0; pixel < width; pixel++)

OUTLINE void store_edge(char *to, size_t stride, const vf *sums, size_t pixels, size_t channels, bool bytes) {
  ROLLED for (size_t pixel = 0; pixel < pixels; pixel++, to += stride) {
    const vf sum = sums[pixel];
    store_part(to, bytes ? pack_bytes(low_byte(sum), sum, sum, sum) : sum, bytes ? channels : 4 * channels);
  }
}

// Stores `pixels` of a tile's `width`, for the four channels from `channel`.
INLINE void store_tile(int width, const struct depthwise *d, size_t channel, char *out, size_t pixels, vf sums[]) {
  const struct epilogue *epilogue = &d->epilogue;
  const bool bytes = epilogue->store == STORE_BYTES;
  EACH_AFFINE(pair) {
    const vf scale = load(pair + 4 * channel), offset = load(pair + epilogue->vector_bytes + 4 * channel);
    if (bytes) PIXELS sums[pixel] = requantize(sums[pixel], scale, offset);
    else PIXELS sums[pixel] = multiply_add(sums[pixel], scale, offset);
  }
  if (epilogue->slopes) {
    const vf slopes = load(epilogue->slopes + channel);
    if (epilogue->slopes_by_abs) PIXELS sums[pixel] = prelu_by_abs(sums[pixel], slopes);
    else PIXELS sums[pixel] = prelu_by_min(sums[pixel], slopes);
  }
  if (epilogue->has_min) PIXELS sums[pixel] = at_least(sums[pixel], load_splat(&epilogue->min));
  if (epilogue->has_max) PIXELS sums[pixel] = at_most(sums[pixel], load_splat(&epilogue->max));

  const size_t stride = d->out_stride;
  out += bytes ? channel : 4 * channel;
  if (d->channels - channel < 4) {
    vf spilled[MAX_WIDTH];
    PIXELS spilled[pixel] = sums[pixel];
    store_edge(out, stride, spilled, pixels < (size_t)width ? pixels : (size_t)width, d->channels - channel, bytes);
  } else if (bytes) {
    UNROLLED for (int first = 0; first < width; first += 4) {
      const vi words = (vi)pack_bytes(low_byte(sums[first]), low_byte(sums[first + 1]), low_byte(sums[first + 2]),
                                  low_byte(sums[first + 3]));
      UNROLLED for (int lane = 0; lane < 4; lane++, out += stride) {
        const int32_t word = words[lane];
        __builtin_memcpy(out, &word, 4);
        if (pixels == (size_t)(first + lane + 1)) return;
      }
    }
  } else if (pixels >= (size_t)width) {
    PIXELS {
      store(out, sums[pixel]);
      out = (char *)opaque_offset(out, stride);
    }
  } else {
    PIXELS {
      store(out, sums[pixel]);
      if (pixels == (size_t)pixel + 1) return;
      out += stride;
    }
  }
}

INLINE void add_runs(int taps, int width, size_t stride, const struct run *run, const struct run *end,
                     const char *plane, const char *window, vf sums[]) {
  ROLLED for (; run != end; run++) {
    const char *data = opaque_offset(plane, run->data), *weights = opaque_offset(window, run->weights);
    PIXELS UNROLLED for (int tap = 0; tap < taps; tap++) {
      sums[pixel] = multiply_add(load(data + pixel * stride + tap * PIXEL), load(weights + 16 * tap), sums[pixel]);
    }
  }
}

// `width` outputs in a row, for all channels. If `conv_stride` is zero, `d` has it, and has single taps only.
INLINE void tile(int conv_stride, int width, const struct depthwise *d, const char *plane, char *out,
                 size_t pixels) {
  const size_t stride = conv_stride ? (size_t)conv_stride * PIXEL : d->stride;
  const char *window = d->weights;
  ROLLED for (size_t channel = 0; channel < d->channels; channel += 4, plane += 16, window += d->window_bytes) {
    vf sums[MAX_WIDTH];
    PIXELS sums[pixel] = load(d->epilogue.start + 4 * channel);
    if (conv_stride) add_runs(3, width, stride, d->runs, d->runs_of_two, plane, window, sums);
    if (d->runs_of_two != d->runs_end) {
      if (conv_stride) add_runs(2, width, stride, d->runs_of_two, d->single_taps, plane, window, sums);
      add_runs(1, width, stride, d->single_taps, d->runs_end, plane, window, sums);
    }
    store_tile(width, d, channel, out, pixels, sums);
  }
}

INLINE void tiles(int conv_stride, const struct depthwise *restrict d) {
  const size_t stride = conv_stride ? (size_t)conv_stride * PIXEL : d->stride;
  ROLLED for (size_t row = 0; row < d->rows; row++) {
    const char *plane = d->plane + row * d->row_stride;
    char *out = d->out + row * d->width * d->out_stride;
    size_t done = 0;
    if (conv_stride) ROLLED for (; done + 4 < d->width; done += 8) {
      tile(conv_stride, 8, d, plane + done * stride, out + done * d->out_stride, d->width - done);
    }
    ROLLED for (; done < d->width; done += 4) {
      tile(conv_stride, 4, d, plane + done * stride, out + done * d->out_stride, d->width - done);
    }
  }
}

void whippet_depthwise_stride1(const struct depthwise *restrict d) { tiles(1, d); }
void whippet_depthwise_stride2(const struct depthwise *restrict d) { tiles(2, d); }
void whippet_depthwise_any_stride(const struct depthwise *restrict d) { tiles(0, d); }

// The commonest window, three runs of three, has its weights stay in registers while it slides along a row. Each column
// of the plane is then loaded once, and adds to every window that holds it.
#define THREE(index) UNROLLED for (int index = 0; index < 3; index++)

// Adds a column to the `sums` of the windows in which it is one of the taps from `first` to `last`, `stride` apart.
// There is a register for one value at a time, so the products are held to their order.
INLINE void add_column(const char *rows[3], int column, const vf weights[3][3], int first, int last, int stride,
                       vf sums[3]) {
  THREE(row) {
    const vf value = load(rows[row] + column * PIXEL);
    THREE(tap) if (tap >= first && tap <= last && (tap - first) % stride == 0) {
      sums[tap] = multiply_add(value, weights[row][tap], sums[tap]);
      OPAQUE(sums[tap]);
    }
  }
}

// Four channels of one row of outputs.
INLINE void slide(int stride, const struct depthwise *d, const char *plane, const char *window, const char *start,
                  char *out) {
  const vf min = load_splat(&d->epilogue.min), max = load_splat(&d->epilogue.max);
  const size_t out_stride = d->out_stride;
  const char *rows[3];
  vf weights[3][3];
  THREE(row) rows[row] = opaque_offset(plane, d->runs[row].data);
  THREE(row) THREE(tap) weights[row][tap] = load(window + 16 * (3 * row + tap));
  // Each is of the window whose next tap has that index.
  vf sums[3] = {load(start)};
  add_column(rows, 0, weights, 0, 0, 1, sums);
  sums[1] = sums[0];
  if (stride == 1) {
    sums[0] = load(start);
    add_column(rows, 1, weights, 0, 1, 1, sums);
    sums[2] = sums[1];
    sums[1] = sums[0];
  }
  ROLLED for (size_t left = d->width;; left -= 3) {
    THREE(pixel) {
      if (stride == 2) {
        add_column(rows, 2 * pixel + 1, weights, 1, 1, 1, sums);
        sums[2] = sums[1];
      }
      sums[0] = load(start = opaque_offset(start, 0));
      add_column(rows, stride * pixel + 2, weights, 0, 2, stride, sums);
      store(out, at_most(at_least(sums[2], min), max));
      if (left == (size_t)pixel + 1) return;
      out = (char *)opaque_offset(out, out_stride);
      sums[2] = sums[1];
      sums[1] = sums[0];
    }
    THREE(row) rows[row] = opaque_offset(rows[row], 3 * stride * PIXEL);
  }
}

// For whole vectors of channels, and an epilogue of a start and a clamp.
INLINE void slide_rows(int stride, const struct depthwise *restrict d) {
  ROLLED for (size_t row = 0; row < d->rows; row++) {
    const char *plane = d->plane + row * d->row_stride;
    char *out = d->out + row * d->width * d->out_stride;
    ROLLED for (size_t at = 0; at < 4 * d->channels; at += 16) {
      slide(stride, d, plane + at, opaque_offset(d->weights, 9 * at), d->epilogue.start + at, out + at);
    }
  }
}

void whippet_depthwise_slide1(const struct depthwise *restrict d) { slide_rows(1, d); }
void whippet_depthwise_slide2(const struct depthwise *restrict d) { slide_rows(2, d); }
