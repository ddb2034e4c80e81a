// A product whose tiles read their operands straight from the buffers. A team may split a tile's depth.
alias Total = mat4x4f;

fn combine(a: Total, b: Total) -> Total { return a + b; }

fn weights_block(first: i32) -> mat4x4f {
  let row = p.column_quads;
  return mat4x4f(w_quad(first), w_quad(first + row), w_quad(first + 2 * row), w_quad(first + 3 * row));
}

fn run(id: i32) {
  // A workgroup covers a patch `p.patch_width` tiles wide, so that it reuses weights as well as inputs.
  let tile = min(team_of(id), p.tiles - 1);
  let line = tile / p.patch_width;
  let down = line % p.tiles_down;
  let batch = line / p.tiles_down / p.patches;
  let quad = line / p.tiles_down % p.patches * p.patch_width * select(1, 2, WIDE) + tile % p.patch_width;
  // A tile's rows are SPACING apart, so that in a transposed convolution they use the same taps.
  let rows = select(vec4(down), (down / SPACING * 4 + QUAD) * SPACING + down % SPACING, TALL);
  let read_rows = min(rows, vec4(p.rows - 1));
  let windows = windows_of(read_rows);
  let x_start = x_batch(vec4(batch)).x;
  let w_start = weights_start(batch) + quad;

  var left = mat4x4f();
  var right = mat4x4f();
  for (var tap = 0; tap < TAPS; tap++) {
    let sources = input_rows(read_rows, windows, tap);
    if (TRANSPOSED && all(sources < vec4(0))) { continue; }
    for (var step = member_of(id); step < p.depth_quads; step += TEAM) {
      var x = mat4x4f(input_quad(x_start, sources.x, step), vec4f(), vec4f(), vec4f());
      if (TALL) {
        x[1] = input_quad(x_start, sources.y, step);
        x[2] = input_quad(x_start, sources.z, step);
        x[3] = input_quad(x_start, sources.w, step);
      }
      let block = w_start + (tap * p.depth_quads + step) * 4 * p.column_quads;
      left = add_tile(left, x, weights_block(block));
      if (WIDE) { right = add_tile(right, x, weights_block(block + p.patch_width)); }
    }
  }
  // Wide tiles have no teams.
  left = team_total(id, left);
  if (member_of(id) == 0 && team_of(id) < p.tiles) {
    store_tile(batch * p.y_batch, rows, quad, left);
    if (WIDE) { store_tile(batch * p.y_batch, rows, quad + p.patch_width, right); }
  }
}
