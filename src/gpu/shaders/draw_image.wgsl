// Draws an output over a whole texture. One channel goes to all four, so that a mask also works as alpha.
fn texel(pixel: vec2i) -> Texel {
  let at = pixel.y * p.size.x + pixel.x;
  let channels = min(vec4(0, 1, 2, 3), vec4(p.channels - 1));
  let v = from_tensor(x_read(select(at * p.channels + channels, channels * p.size.x * p.size.y + at, p.is_planar != 0)));
  return select(Texel(0, 0, 0, 1), v, (vec4(0, 1, 2, 3) < vec4(p.channels)) | vec4(p.channels == 1));
}

@vertex
fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
  return vec4(vec2f(vec2(index & 1, index >> 1)) * 4 - 1, 0, 1);
}

@fragment
fn draw(@builtin(position) position: vec4f) -> @location(0) Texel {
  return resampled(vec2i(position.xy), p.size);
}
