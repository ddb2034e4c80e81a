// What reading and drawing an image share. A texture's value is a tensor's `(value - offset) / scale`.
// What is read covers `extent` pixels of what is written, from `start`.
struct Image { scale: vec4f, offset: vec4f, size: vec2i, start: vec2i, extent: vec2i, channels: i32, is_planar: i32 }
@group(0) @binding(0) var<uniform> p: Image;

// A pixel of what is written. Integers take the nearest pixel; floats are filtered as in src/kernels/image.rs.
fn resampled(written: vec2i, source_size: vec2i) -> Texel {
  let pixel = written - p.start;
  if (any(pixel < vec2(0)) || any(pixel >= p.extent)) { return Texel(); }
  if (all(p.extent == source_size)) { return texel(pixel); }
  let middle = (vec2f(pixel) + 0.5) * vec2f(source_size) / vec2f(p.extent);
  if (!BLENDS) { return texel(min(vec2i(middle), source_size - 1)); }
  let center = middle - 0.5;
  let radius = max(vec2f(source_size) / vec2f(p.extent), vec2(1));
  let first = max(vec2i(floor(center - radius)) + 1, vec2(0));
  let end = min(vec2i(ceil(center + radius)), source_size);
  var sum = vec4f();
  var total = 0.0;
  for (var y = first.y; y < end.y; y++) {
    for (var x = first.x; x < end.x; x++) {
      let weights = 1 - abs(vec2f(vec2(x, y)) - center) / radius;
      sum += weights.x * weights.y * vec4f(texel(vec2(x, y)));
      total += weights.x * weights.y;
    }
  }
  return Texel(sum / total);
}
