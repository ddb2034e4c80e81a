// Convolution, its transpose and the matrix product: rows of the input, one for each tap, times blocks of weights.
// An invocation keeps a tile of the output in registers: one row or four (TALL), by one quad or two (WIDE).
// The columns of a `mat4x4f` are a tile's rows, or a block's steps along the depth.
alias Total = vec4f;

fn combine(a: Total, b: Total) -> Total { return a + b; }

fn weights_block(block: i32) -> mat4x4f {
  return mat4x4f(w_quad(4 * block), w_quad(4 * block + 1), w_quad(4 * block + 2), w_quad(4 * block + 3));
}

// Quad `quad` of the input row at `start`. Padding, and what lies past the depth, is zero.
fn input_quad(start: i32, inside: bool, quad: i32) -> vec4f {
  let v = select(vec4f(), x_read(start + positions(quad, p.depth)), POINTWISE || inside);
  return select(v, vec4f(), vec4(RAGGED) & (4 * quad + QUAD >= vec4(p.depth)));
}

fn add_row(sum: vec4f, x: vec4f, w: mat4x4f) -> vec4f {
  return fma(x.wwww, w[3], fma(x.zzzz, w[2], fma(x.yyyy, w[1], fma(x.xxxx, w[0], sum))));
}

fn add_tile(sum: mat4x4f, x: mat4x4f, w: mat4x4f) -> mat4x4f {
  let first = add_row(sum[0], x[0], w);
  if (!TALL) { return mat4x4f(first, sum[1], sum[2], sum[3]); }
  return mat4x4f(first, add_row(sum[1], x[1], w), add_row(sum[2], x[2], w), add_row(sum[3], x[3], w));
}

fn run(id: i32) {
  // A workgroup covers a patch `p.patch_width` tiles wide, so that it reuses weights as well as inputs.
  let tile = min(id / TEAM, p.tiles - 1);
  let line = tile / p.patch_width;
  let down = line % p.tiles_down;
  let batch = line / p.tiles_down / p.patches;
  let quad = (line / p.tiles_down % p.patches * p.patch_width + tile % p.patch_width) * select(1, 2, WIDE);
  // A tile's rows are SPACING apart, so that in a transposed convolution they use the same taps.
  let rows = select(vec4(down), (down / SPACING * 4 + QUAD) * SPACING + down % SPACING, TALL);
  let read_rows = min(rows, vec4(p.rows - 1));
  let windows = windows_of(read_rows);
  let x_start = x_batch(vec4(batch)).x;
  let matrix = w_batch(vec4(batch)).x;

  var left = mat4x4f();
  var right = mat4x4f();
  for (var tap = 0; tap < TAPS_Y * TAPS_X; tap++) {
    let pixels = select(pixels_under(windows, vec4(tap / TAPS_X), vec4(tap % TAPS_X)), read_rows, POINTWISE);
    let inside = pixels >= vec4(0);
    if (TRANSPOSED && !any(inside)) { continue; }
    let starts = x_start + max(pixels, vec4(0)) * p.x_row;
    let first_block = (matrix * TAPS_Y * TAPS_X + tap) * p.depth_quads * p.column_quads + quad;
    for (var step = id % TEAM; step < p.depth_quads; step += TEAM) {
      var x = mat4x4f(input_quad(starts.x, inside.x, step), vec4f(), vec4f(), vec4f());
      if (TALL) {
        x[1] = input_quad(starts.y, inside.y, step);
        x[2] = input_quad(starts.z, inside.z, step);
        x[3] = input_quad(starts.w, inside.w, step);
      }
      let block = first_block + step * p.column_quads;
      left = add_tile(left, x, weights_block(block));
      if (WIDE) { right = add_tile(right, x, weights_block(block + 1)); }
    }
  }
  // Only tiles of one quad are shared by a team.
  left[0] = team_total(id, left[0]);
  if (id % TEAM == 0 && id / TEAM < p.tiles) {
    store_tile(batch * p.y_batch, rows, quad, left);
    if (WIDE) { store_tile(batch * p.y_batch, rows, quad + 1, right); }
  }
}
