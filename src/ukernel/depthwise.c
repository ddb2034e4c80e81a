// The tiles of depthwise convolution, over a padded plane of floats that holds sixteen channels of each pixel.
#include "finish.h"

enum { PIXEL = 64, MAX_WIDTH = 8 };

// `Depthwise` in sys.rs mirrors this. Offsets and steps are in bytes.
struct depthwise {
  // It can be read up to the end of each row's last tile.
  const char *plane;
  // From one output to the next, across and down.
  size_t step, row_step;
  // A window is runs of three neighbouring taps, then runs of two, then single taps.
  const struct run *runs, *runs_of_two, *single_taps, *runs_end;
  // For each four channels, a vector for each tap.
  const char *weights;
  size_t window_bytes, channels;
  char *out;
  size_t out_step, width, rows;
  struct finish finish;
};

#define PIXELS UNROLLED for (int pixel = 0; pixel < width; pixel++)

static __attribute__((noinline)) void store_narrow(char *to, size_t step, const vf *sums, size_t pixels,
                                                    size_t channels, bool bytes) {
  ROLLED for (size_t pixel = 0; pixel < pixels; pixel++, to += step) {
    const vf sum = sums[pixel];
    store_part(to, bytes ? narrow(low_byte(sum), sum, sum, sum) : sum, bytes ? channels : 4 * channels);
  }
}

// Stores `pixels` of a tile's `width`, for the four channels from `channel`.
INLINE void finish_tile(int width, const struct depthwise *d, size_t channel, char *out, size_t pixels, vf sums[]) {
  const struct finish *finish = &d->finish;
  if (finish->scale) {
    PIXELS sums[pixel] = multiply_add(sums[pixel], load(finish->scale + channel), load(finish->offset + channel));
  }
  if (finish->slopes) PIXELS sums[pixel] = leak(sums[pixel], load(finish->slopes + channel));
  if (finish->has_min) PIXELS sums[pixel] = at_least(sums[pixel], load_splat(&finish->min));
  if (finish->has_max) PIXELS sums[pixel] = at_most(sums[pixel], load_splat(&finish->max));

  const bool bytes = finish->store == STORE_BYTES;
  const size_t step = d->out_step;
  out += bytes ? channel : 4 * channel;
  if (d->channels - channel < 4) {
    vf spilled[MAX_WIDTH];
    PIXELS spilled[pixel] = sums[pixel];
    store_narrow(out, step, spilled, pixels < (size_t)width ? pixels : (size_t)width, d->channels - channel, bytes);
  } else if (bytes) {
    UNROLLED for (int first = 0; first < width; first += 4) {
      const vi words = (vi)narrow(low_byte(sums[first]), low_byte(sums[first + 1]), low_byte(sums[first + 2]),
                                  low_byte(sums[first + 3]));
      UNROLLED for (int lane = 0; lane < 4; lane++, out += step) {
        const int32_t word = words[lane];
        __builtin_memcpy(out, &word, 4);
        if (pixels == (size_t)(first + lane + 1)) return;
      }
    }
  } else if (pixels >= (size_t)width) {
    PIXELS {
      store(out, sums[pixel]);
      out = (char *)placed(out, step);
    }
  } else {
    PIXELS {
      store(out, sums[pixel]);
      if (pixels == (size_t)pixel + 1) return;
      out += step;
    }
  }
}

INLINE void add_runs(int taps, int width, size_t step, const struct run *run, const struct run *end, const char *plane,
                     const char *window, vf sums[]) {
  ROLLED for (; run != end; run++) {
    const char *data = placed(plane, run->data), *weights = placed(window, run->weights);
    PIXELS UNROLLED for (int tap = 0; tap < taps; tap++) {
      sums[pixel] = multiply_add(load(data + pixel * step + tap * PIXEL), load(weights + 16 * tap), sums[pixel]);
    }
  }
}

// `width` outputs in a row, for all channels. A `stride` of zero is read from `d`, and has single taps only.
INLINE void tile(int stride, int width, const struct depthwise *d, const char *plane, char *out, size_t pixels) {
  const size_t step = stride ? (size_t)stride * PIXEL : d->step;
  const char *window = d->weights;
  ROLLED for (size_t channel = 0; channel < d->channels; channel += 4, plane += 16, window += d->window_bytes) {
    vf sums[MAX_WIDTH];
    PIXELS sums[pixel] = load(d->finish.start + 4 * channel);
    if (stride) add_runs(3, width, step, d->runs, d->runs_of_two, plane, window, sums);
    if (d->runs_of_two != d->runs_end) {
      if (stride) add_runs(2, width, step, d->runs_of_two, d->single_taps, plane, window, sums);
      add_runs(1, width, step, d->single_taps, d->runs_end, plane, window, sums);
    }
    finish_tile(width, d, channel, out, pixels, sums);
  }
}

INLINE void tiles(int stride, const struct depthwise *restrict d) {
  const size_t step = stride ? (size_t)stride * PIXEL : d->step;
  ROLLED for (size_t row = 0; row < d->rows; row++) {
    const char *plane = d->plane + row * d->row_step;
    char *out = d->out + row * d->width * d->out_step;
    size_t done = 0;
    if (stride) ROLLED for (; done + 4 < d->width; done += 8) {
      tile(stride, 8, d, plane + done * step, out + done * d->out_step, d->width - done);
    }
    ROLLED for (; done < d->width; done += 4) {
      tile(stride, 4, d, plane + done * step, out + done * d->out_step, d->width - done);
    }
  }
}

void whippet_depthwise_stride1(const struct depthwise *restrict d) { tiles(1, d); }
void whippet_depthwise_stride2(const struct depthwise *restrict d) { tiles(2, d); }
void whippet_depthwise_any_stride(const struct depthwise *restrict d) { tiles(0, d); }
