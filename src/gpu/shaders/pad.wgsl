// `p.axes` holds each axis's padded length, its own length and the padding before it, from the innermost out.
fn compute(at: vec4i) -> Value {
  var rest = at;
  var source = vec4(0);
  var stride = 1;
  var inside = vec4(true);
  for (var index = 0; index < RANK; index++) {
    let axis = p.axes[index];
    let position = rest % axis.x - axis.z;
    let below = position < vec4(0);
    let above = position >= vec4(axis.y);
    let mirrored = select(select(position, 2 * axis.y - 1 - SKIP - position, above), SKIP - 1 - position, below);
    inside &= !(below | above);
    source += mirrored * stride;
    stride *= axis.y;
    rest /= axis.x;
  }
  if (MIRRORED) { return x_read(source); }
  return select(filler(), x_read(select(vec4(0), source, inside)), inside);
}
