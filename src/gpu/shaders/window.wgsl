// The windows of four output pixels: the first pixel of each one's image, and where its first tap lies.
struct Windows { image: vec4i, top: vec4i, left: vec4i }

fn windows_of(pixel: vec4i) -> Windows {
  let line = pixel / p.output_x;
  let image = line / p.output_y * (p.input_y * p.input_x);
  let y = line % p.output_y;
  let x = pixel % p.output_x;
  if (TRANSPOSED) { return Windows(image, y + p.padding_y, x + p.padding_x); }
  return Windows(image, y * p.stride_y - p.padding_y, x * p.stride_x - p.padding_x);
}

// The input pixel under a tap of each window, or -1 where there is none.
fn pixels_under(windows: Windows, tap_y: vec4i, tap_x: vec4i) -> vec4i {
  var y = windows.top + select(tap_y, -tap_y, TRANSPOSED) * p.dilation_y;
  var x = windows.left + select(tap_x, -tap_x, TRANSPOSED) * p.dilation_x;
  var inside = min(y, x) >= vec4(0);
  if (TRANSPOSED) {
    inside &= (y % p.stride_y == vec4(0)) & (x % p.stride_x == vec4(0));
    y /= p.stride_y;
    x /= p.stride_x;
  }
  inside &= (y < vec4(p.input_y)) & (x < vec4(p.input_x));
  return select(vec4(-1), windows.image + y * p.input_x + x, inside);
}
