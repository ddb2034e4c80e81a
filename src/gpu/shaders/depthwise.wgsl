// An invocation computes one quad of channels for a strip of four pixels. From one tap to that JUMP further along a line,
// each pixel needs the input that its neighbour had, so only one is loaded.
fn input_quad(line_start: i32, x: i32, channels: vec4i) -> vec4f {
  let inside = clamp(x, 0, p.input_x - 1);
  return select(vec4f(), x_read((line_start + inside) * p.x_row + channels), x == inside);
}

fn run(id: i32) {
  let quad = id % p.column_quads;
  let first = id / p.column_quads % p.strips * 4;
  let line = id / p.column_quads / p.strips;
  if (line >= p.lines) { return; }
  let channels = positions(quad, p.columns) / MULTIPLIER;
  let top = line % p.output_y * p.stride_y - p.padding_y;
  let stride = p.stride_x;
  var sum = mat4x4f();
  for (var tap_y = 0; tap_y < TAPS_Y; tap_y++) {
    let y = top + tap_y * p.dilation_y;
    if (y < 0 || y >= p.input_y) { continue; }
    let start = (line / p.output_y * p.input_y + y) * p.input_x;
    for (var phase = 0; phase < JUMP; phase++) {
      var x = first * stride - p.padding_x + phase * p.dilation_x;
      var a = input_quad(start, x, channels);
      var b = input_quad(start, x + stride, channels);
      var c = input_quad(start, x + 2 * stride, channels);
      for (var tap_x = phase; tap_x < TAPS_X; tap_x += JUMP) {
        let d = input_quad(start, x + 3 * stride, channels);
        let w = w_quad((tap_y * TAPS_X + tap_x) * p.column_quads + quad);
        sum = mat4x4f(fma(a, w, sum[0]), fma(b, w, sum[1]), fma(c, w, sum[2]), fma(d, w, sum[3]));
        a = b;
        b = c;
        c = d;
        x += stride;
      }
    }
  }
  store_tile(0, select(vec4(p.rows), line * p.output_x + first + QUAD, first + QUAD < vec4(p.output_x)), quad, sum);
}
