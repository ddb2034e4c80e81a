// What reading and drawing an image share. A texture's value is a tensor's `(value - offset) / scale`.
struct Image { size: vec2i, channels: i32, target_size: vec2i, scale: f32, offset: f32 }
@group(0) @binding(0) var<uniform> p: Image;

// Pixel `pixel` of `size`, from an image of `source_size`. Integers take the nearest pixel; floats blend four.
fn resampled(pixel: vec2i, size: vec2i, source_size: vec2i) -> Texel {
  if (all(size == source_size)) { return texel(pixel); }
  let center = (vec2f(pixel) + 0.5) * vec2f(source_size) / vec2f(size);
  if (!BLENDS) { return texel(min(vec2i(center), source_size - 1)); }
  let position = clamp(center - 0.5, vec2f(), vec2f(source_size - 1));
  let low = vec2i(position);
  let high = min(low + 1, source_size - 1);
  let top = mix(vec4f(texel(low)), vec4f(texel(vec2(high.x, low.y))), fract(position.x));
  let bottom = mix(vec4f(texel(vec2(low.x, high.y))), vec4f(texel(high)), fract(position.x));
  return Texel(mix(top, bottom, fract(position.y)));
}
