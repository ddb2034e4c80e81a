// Fills an input from a texture. One channel is its red.
fn bind_all() {}

fn run(id: i32) {
  let area = p.size.x * p.size.y;
  if (4 * id >= area * p.channels) { return; }
  let at = positions(id, area * p.channels);
  let pixels = select(at / p.channels, at % area, p.is_planar != 0);
  let channels = select(at % p.channels, at / area, p.is_planar != 0);
  var color = Value();
  var v = Value();
  for (var lane = 0; lane < 4; lane++) {
    let pixel = pixels[lane];
    if (lane == 0 || pixel != pixels[max(lane - 1, 0)]) {
      color = to_tensor(resampled(vec2(pixel % p.size.x, pixel / p.size.x), vec2i(textureDimensions(image))));
    }
    v[lane] = color[channels[lane]];
  }
  y_write(4 * id, 4, v);
}
