fn sample(start: vec4i, center_y: vec4f, center_x: vec4f) -> vec4f {
  let y = max(center_y - p.center, vec4f());
  let x = max(center_x - p.center, vec4f());
  let top = mix(pixel_at(start, y, x), pixel_at(start, y, ceil(x)), fract(x));
  let bottom = mix(pixel_at(start, ceil(y), x), pixel_at(start, ceil(y), ceil(x)), fract(x));
  return mix(top, bottom, fract(y));
}
