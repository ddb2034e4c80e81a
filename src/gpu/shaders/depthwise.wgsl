// An invocation computes one quad of channels for four pixels, which share its weights.
fn input_quad(pixel: i32, channels: vec4i) -> vec4f {
  return select(vec4f(), x_read(max(pixel, 0) * p.x_row + channels), pixel >= 0);
}

fn run(id: i32) {
  let quad = id % p.column_quads;
  let rows = id / p.column_quads * 4 + QUAD;
  if (rows.x >= p.rows) { return; }
  let windows = windows_of(min(rows, vec4(p.rows - 1)));
  let channels = positions(quad, p.columns) / MULTIPLIER;
  var sum = mat4x4f();
  for (var tap = 0; tap < TAPS_Y * TAPS_X; tap++) {
    let pixels = pixels_under(windows, vec4(tap / TAPS_X), vec4(tap % TAPS_X));
    let w = w_quad((tap / 4 * p.column_quads + quad) * 4 + tap % 4);
    sum[0] = fma(input_quad(pixels.x, channels), w, sum[0]);
    sum[1] = fma(input_quad(pixels.y, channels), w, sum[1]);
    sum[2] = fma(input_quad(pixels.z, channels), w, sum[2]);
    sum[3] = fma(input_quad(pixels.w, channels), w, sum[3]);
  }
  store_tile(0, rows, quad, sum);
}
