// A float product that skips the zeros of pruned weights. Each column has zeros of its own, so the lanes run across
// rows: a block of rows is transposed, and each weight then multiplies one channel of the whole block.
//
// The terms of a sum keep their order, so it has the bits of GEMM's but for what subnormal weights would add.
#include "tile.h"

// A block's most vectors, of four rows each. With a weight and a value, their sums take the 15 registers that an engine
// can use on x86, and an image of 7 by 7 is one block.
enum { MAX_VECTORS = 13, CHANNEL_BYTES = 16 * MAX_VECTORS };

// The depth is cut into slices, so that a block's part of one stays in the first-level cache for a group of columns.
enum { SLICE = 128, GROUP = 8 * PANEL };

// A weight that is not zero, and the byte offset of its channel in a slice of a block.
struct __attribute__((packed)) term {
  float weight;
  uint16_t offset;
};
ASSERT_OFFSET(term, offset, 0, 4);
ASSERT_SIZE(term, 0, 6);

struct sparse {
  // [block][channel][row]. A vector of rows can be read at any offset that a term can hold.
  const char *blocks;
  size_t rows, depth;
  const struct term *terms;
  // For each slice, the index of each column's first term, up to the column after the last panel.
  const uint32_t *starts;
  size_t starts_per_slice;
  struct destination to;
};
ASSERT_WORD(sparse, blocks, 0);
ASSERT_WORD(sparse, rows, 1);
ASSERT_WORD(sparse, depth, 2);
ASSERT_WORD(sparse, terms, 3);
ASSERT_WORD(sparse, starts, 4);
ASSERT_WORD(sparse, starts_per_slice, 5);
ASSERT_WORD(sparse, to, 6);
ASSERT_SIZE(sparse, 18, 16);

#define SHUFFLE __builtin_shufflevector
#define FOUR(index) UNROLLED for (int index = 0; index < 4; index++)
#define VECTORS UNROLLED for (int vector = 0; vector < width; vector++)

INLINE void transpose(vf v[4]) {
  const vf low[2] = {SHUFFLE(v[0], v[1], 0, 4, 1, 5), SHUFFLE(v[2], v[3], 0, 4, 1, 5)};
  const vf high[2] = {SHUFFLE(v[0], v[1], 2, 6, 3, 7), SHUFFLE(v[2], v[3], 2, 6, 3, 7)};
  v[0] = SHUFFLE(low[0], low[1], 0, 1, 4, 5);
  v[1] = SHUFFLE(low[0], low[1], 2, 3, 6, 7);
  v[2] = SHUFFLE(high[0], high[1], 0, 1, 4, 5);
  v[3] = SHUFFLE(high[0], high[1], 2, 3, 6, 7);
}

// The vectors in the first of the fewest, nearly equal blocks that hold `rows`.
INLINE size_t block_vectors(size_t rows) {
  const size_t vectors = (rows + 3) / 4, blocks = (vectors + MAX_VECTORS - 1) / MAX_VECTORS;
  return (vectors + blocks - 1) / blocks;
}

// Writes the blocks, for a depth of at least four. It gives false if a value is too large, as `SparseData::new` says.
bool whippet_sparse_blocks(const char *data, const uint32_t *data_rows, size_t rows, size_t depth, char *block) {
  const size_t last = 4 * (depth - 4);
  vf total = {0};
  ROLLED for (size_t row = 0; row < rows; block += depth * CHANNEL_BYTES) {
    const size_t vectors = block_vectors(rows - row);
    ROLLED for (size_t vector = 0; vector < vectors; vector++, row += 4) {
      const char *from[4];
      FOUR(line) from[line] = opaque_offset(data, data_rows[row + line]);
      // The last four channels may overlap their neighbours.
      ROLLED for (size_t at = 0;; at = at + 16 < last ? at + 16 : last) {
        vf four[4];
        FOUR(line) four[line] = load(from[line] + at);
        total += (absolute(four[0]) + absolute(four[1])) + (absolute(four[2]) + absolute(four[3]));
        transpose(four);
        char *to = (char *)opaque_offset(block + 16 * vector, at * (CHANNEL_BYTES / 4));
        FOUR(channel) store(to + channel * CHANNEL_BYTES, four[channel]);
        if (at == last) break;
      }
    }
  }
  return all_set(total < 0x1p40f);
}

// One slice of one block, by some columns.
struct part {
  const char *slice;
  const struct term *terms;
  const uint32_t *starts, *starts_end;
  // What each column's sums start from, or null if they go on from those of the slice before.
  const char *first;
  // [column][row].
  char *sums;
};

INLINE void add_terms(int width, struct part p) {
  ROLLED for (; p.starts != p.starts_end; p.starts++, p.sums = (char *)opaque_offset(p.sums, CHANNEL_BYTES)) {
    vf sums[MAX_VECTORS];
    if (p.first) {
      // GEMM's products of zero turn a start of -0 into 0.
      const vf start = load_splat(p.first) + 0.0f;
      VECTORS sums[vector] = start;
      p.first += 4;
    } else {
      VECTORS sums[vector] = load(p.sums + 16 * vector);
    }
    const struct term *term = p.terms + p.starts[0], *end = p.terms + p.starts[1];
    ROLLED for (; term < end; term = (const struct term *)opaque_offset(term, sizeof *term)) {
      const char *channel = opaque_offset(p.slice, term->offset);
      const vf weight = load_splat(term);
      VECTORS sums[vector] = multiply_add(load(channel + 16 * vector), weight, sums[vector]);
    }
    VECTORS store(p.sums + 16 * vector, sums[vector]);
  }
}

OUTLINE void sparse_terms(size_t vectors, const struct part *part) {
#define UP_TO(width) if (vectors <= width) return add_terms(width, *part)
  UP_TO(4);
  UP_TO(7);
  UP_TO(9);
  UP_TO(12);
  UP_TO(MAX_VECTORS);
}

// Turns a panel's sums back into rows, four at a time, and gives them to a tile's epilogue.
OUTLINE void sparse_store(const struct destination *restrict to, size_t row, size_t vectors, size_t column,
                          const char *from) {
  const int height = 4;
  ROLLED for (const size_t end = row + 4 * vectors; row != end; row += 4, from = opaque_offset(from, 16)) {
    vf sums[4][2];
    UNROLLED for (int half = 0; half < 2; half++) {
      vf four[4];
      LINES four[line] = load(from + (4 * half + line) * CHANNEL_BYTES);
      transpose(four);
      LINES SUM = four[line];
    }
    store_tile(FLOAT, height, false, false, to, row, column, sums);
  }
}

void whippet_sparse(const struct sparse *restrict s) {
  _Alignas(64) char sums[GROUP * CHANNEL_BYTES];
  const char *block = s->blocks;
  ROLLED for (size_t row = 0, vectors; row < s->rows; row += 4 * vectors, block += s->depth * CHANNEL_BYTES) {
    vectors = block_vectors(s->rows - row);
    ROLLED for (size_t first = 0; first < s->to.columns; first += GROUP) {
      const size_t left = (s->to.columns - first + PANEL - 1) / PANEL * PANEL, columns = left < GROUP ? left : GROUP;
      const uint32_t *starts = s->starts + first;
      ROLLED for (size_t channel = 0; channel < s->depth; channel += SLICE, starts += s->starts_per_slice) {
        const char *start = channel == 0 ? s->to.epilogue.start + 4 * first : NULL;
        sparse_terms(vectors,
                     &(struct part){block + channel * CHANNEL_BYTES, s->terms, starts, starts + columns, start, sums});
      }
      ROLLED for (size_t column = 0; column < columns; column += PANEL) {
        sparse_store(&s->to, row, vectors, first + column, sums + column * CHANNEL_BYTES);
      }
    }
  }
}
