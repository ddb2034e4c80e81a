// Convolution, its transpose and the matrix product: rows of the input, one for each tap, times a matrix of weights.
// An invocation keeps a tile of the output in registers: one row or four (TALL), by one quad or two (WIDE).
// The columns of a `mat4x4f` are a tile's rows, or four steps along the depth of the weights.
const TAPS = TAPS_Y * TAPS_X;

// The rows of the input that four rows of the output read for a tap, or -1 for padding.
fn input_rows(rows: vec4i, windows: Windows, tap: i32) -> vec4i {
  if (POINTWISE) { return rows; }
  return pixels_under(windows, vec4(tap / TAPS_X), vec4(tap % TAPS_X));
}

// Quad `quad` of a row of the input that begins at `start`. Padding, and what lies past the depth, is zero.
fn input_quad(start: i32, row: i32, quad: i32) -> vec4f {
  let v = x_read(start + select(max(row, 0), row, POINTWISE) * p.x_row + positions(quad, p.depth));
  let padded = select(vec4f(), v, POINTWISE || row >= 0);
  return select(padded, vec4f(), vec4(RAGGED) & (4 * quad + QUAD >= vec4(p.depth)));
}

// The quad at which a batch's weights begin.
fn weights_start(batch: i32) -> i32 { return w_batch(vec4(batch)).x * TAPS * 4 * p.depth_quads * p.column_quads; }

fn add_row(sum: vec4f, x: vec4f, w: mat4x4f) -> vec4f {
  return fma(x.wwww, w[3], fma(x.zzzz, w[2], fma(x.yyyy, w[1], fma(x.xxxx, w[0], sum))));
}

fn add_tile(sum: mat4x4f, x: mat4x4f, w: mat4x4f) -> mat4x4f {
  let first = add_row(sum[0], x[0], w);
  if (!TALL) { return mat4x4f(first, sum[1], sum[2], sum[3]); }
  return mat4x4f(first, add_row(sum[1], x[1], w), add_row(sum[2], x[2], w), add_row(sum[3], x[3], w));
}
