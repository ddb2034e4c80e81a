// Each window is cut to the taps that lie inside the image: `down` by `across` of them, from (`top`, `left`).
struct Origin { windows: Windows, channel: vec4i, top: vec4i, left: vec4i, down: vec4i, across: vec4i }

// The taps of a window at `start` that come before `end`.
fn taps_before(start: vec4i, end: i32, dilation: i32, size: i32) -> vec4i {
  return min((max(end - start, vec4(0)) + dilation - 1) / dilation, vec4(size));
}

fn locate(at: vec4i) -> Origin {
  let windows = windows_of(at / p.channels);
  let top = taps_before(windows.top, 0, p.dilation_y, p.size_y);
  let left = taps_before(windows.left, 0, p.dilation_x, p.size_x);
  let down = taps_before(windows.top, p.input_y, p.dilation_y, p.size_y) - top;
  let across = taps_before(windows.left, p.input_x, p.dilation_x, p.size_x) - left;
  return Origin(windows, at % p.channels, top, left, down, across);
}

fn term(origin: Origin, step: i32) -> vec4f {
  let tap = vec2(step / p.steps_x, step % p.steps_x);
  // Past its last tap, a window repeats that one for a maximum, and gives the identity for a sum.
  let down = min(vec4(tap.x), origin.down - 1);
  let across = min(vec4(tap.y), origin.across - 1);
  let pixel = pixels_under(origin.windows, origin.top + down, origin.left + across);
  let v = x_read(max(pixel, vec4(0)) * p.channels + origin.channel);
  let counts = select((down == vec4(tap.x)) & (across == vec4(tap.y)), min(down, across) >= vec4(0), EXTREME);
  return select(vec4(p.identity), select(v, v * v, SQUARES), counts);
}

fn mean(total: vec4f, origin: Origin) -> vec4f { return total / vec4f(max(origin.down * origin.across, vec4(1))); }
