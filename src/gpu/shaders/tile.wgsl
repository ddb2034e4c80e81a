// Takes a tile's sums through the epilogue, and stores them. Rows move up in turn, since a GPU cannot index registers.
fn store_tile(start: i32, all_rows: vec4i, quad: i32, all_sums: mat4x4f) {
  let columns = positions(quad, p.columns);
  let channels = start % p.y_row + columns;
  var rows = all_rows;
  var sums = all_sums;
  for (var turn = 0; turn < select(1, 4, TALL) && rows.x < p.rows; turn++) {
    let at = start + rows.x * p.y_row + columns;
    y_write(at.x, p.columns - 4 * quad, epilogue(sums[0], at, channels));
    rows = rows.yzww;
    sums = mat4x4f(sums[1], sums[2], sums[3], sums[3]);
  }
}
