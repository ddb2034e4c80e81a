// The tiles of depthwise convolution, over a padded plane of floats that holds sixteen channels of each pixel.
#include "finish.h"

enum { PIXEL = 64, MAX_WIDTH = 8 };

// `Depthwise` in sys.rs mirrors this. Offsets and steps are in bytes.
struct depthwise {
  // It can be read up to the end of each row's last tile.
  const char *plane;
  // From one output to the next, across and down.
  size_t step, row_step;
  // A window is `run_count` runs of neighbouring taps; each kernel knows how many.
  const uint32_t *runs;
  size_t run_count;
  // For each four channels, a vector for each tap.
  const char *weights;
  size_t channels;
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
  const vf min = load_splat(&finish->min), max = load_splat(&finish->max);
  PIXELS sums[pixel] = at_most(at_least(sums[pixel], min), max);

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
  } else {
    PIXELS {
      store(out, sums[pixel]);
      if (pixels == (size_t)pixel + 1) return;
      out += step;
    }
  }
}

// `width` outputs in a row, for all channels. A `stride` of zero is read from `d`.
INLINE void tile(int stride, int taps, int width, const struct depthwise *d, const char *plane, char *out, size_t pixels) {
  const size_t step = stride ? (size_t)stride * PIXEL : d->step;
  const char *weights = d->weights;
  ROLLED for (size_t channel = 0; channel < d->channels; channel += 4, plane += 16) {
    vf sums[MAX_WIDTH];
    PIXELS sums[pixel] = load(d->finish.start + 4 * channel);
    const uint32_t *run = d->runs, *end = run + d->run_count;
    ROLLED do {
      const char *data = plane + *run;
      OPAQUE(data);
      OPAQUE(weights);
      PIXELS UNROLLED for (int tap = 0; tap < taps; tap++) {
        sums[pixel] = multiply_add(load(data + pixel * step + tap * PIXEL), load(weights + 16 * tap), sums[pixel]);
      }
      weights += 16 * taps;
    } while (++run != end);
    finish_tile(width, d, channel, out, pixels, sums);
  }
}

INLINE void tiles(int stride, int taps, const struct depthwise *restrict d) {
  const size_t step = stride ? (size_t)stride * PIXEL : d->step;
  ROLLED for (size_t row = 0; row < d->rows; row++) {
    const char *plane = d->plane + row * d->row_step;
    char *out = d->out + row * d->width * d->out_step;
    size_t done = 0;
    ROLLED for (; done + 4 < d->width; done += 8) {
      tile(stride, taps, 8, d, plane + done * step, out + done * d->out_step, d->width - done);
    }
    if (done < d->width) tile(stride, taps, 4, d, plane + done * step, out + done * d->out_step, d->width - done);
  }
}

void whippet_depthwise_stride1_taps3(const struct depthwise *restrict d) { tiles(1, 3, d); }
void whippet_depthwise_stride1_taps1(const struct depthwise *restrict d) { tiles(1, 1, d); }
void whippet_depthwise_stride2_taps1(const struct depthwise *restrict d) { tiles(2, 1, d); }
void whippet_depthwise_taps1(const struct depthwise *restrict d) { tiles(0, 1, d); }
