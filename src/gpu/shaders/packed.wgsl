alias Halves = vec2u;
fn load_half(stored: Halves) -> vec4f { return vec4(unpack2x16float(stored.x), unpack2x16float(stored.y)); }
fn store_half(v: vec4f) -> Halves {
  let nearest = nearest_half(v);
  return vec2(pack2x16float(nearest.xy), pack2x16float(nearest.zw));
}
