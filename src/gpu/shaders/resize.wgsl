fn pixel_at(start: vec4i, y: vec4f, x: vec4f) -> Value {
  let line = clamp(vec4i(y), vec4(0), vec4(p.input_y - 1));
  return x_read(start + (line * p.input_x + clamp(vec4i(x), vec4(0), vec4(p.input_x - 1))) * p.channels);
}

// `start` is the position of the channel in the image's first pixel.
fn compute(at: vec4i) -> Value {
  let pixel = at / p.channels;
  let line = pixel / p.output_x;
  let start = line / p.output_y * (p.input_y * p.input_x * p.channels) + at % p.channels;
  let y = (vec4f(line % p.output_y) + p.center) * p.scale_y;
  let x = (vec4f(pixel % p.output_x) + p.center) * p.scale_x;
  return sample(start, y, x);
}
