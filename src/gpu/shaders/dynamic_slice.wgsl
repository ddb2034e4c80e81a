// `p.axes` holds for each axis the room beside the block, and the input's stride.
fn compute(at: vec4i) -> Value {
  var source = within_block(at);
  for (var axis = 0; axis < RANK; axis++) {
    let start = indices_at(vec4(axis));
    let room = p.axes[axis].x;
    source += checked(select(start, clamp(start, vec4(0), vec4(room)), CLAMPS), room + 1) * p.axes[axis].y;
  }
  return x_read(source);
}
