// Fills an input from a texture. One channel is its red.
fn bind_all() {}

fn run(id: i32) {
  let count = p.size.x * p.size.y * p.channels;
  if (4 * id >= count) { return; }
  let at = positions(id, count);
  var v = Texel();
  for (var lane = 0; lane < 4; lane++) {
    let pixel = at[lane] / p.channels;
    let color = resampled(vec2(pixel % p.size.x, pixel / p.size.x), p.size, vec2i(textureDimensions(image)));
    v[lane] = color[at[lane] % p.channels];
  }
  y_write(4 * id, 4, to_tensor(v));
}
