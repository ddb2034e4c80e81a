// Takes a tile's sums through the epilogue, and stores them.
fn store_tile(start: i32, rows: vec4i, quad: i32, sums: mat4x4f) {
  for (var row = 0; row < select(1, 4, TALL); row++) {
    if (rows[row] < p.rows) {
      let at = start + rows[row] * p.y_row + positions(quad, p.columns);
      y_write(at.x, p.columns - 4 * quad, epilogue(sums[row], at));
    }
  }
}
