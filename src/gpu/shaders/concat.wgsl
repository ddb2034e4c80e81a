// Replaces the elements of `v` that come from one part. Its rows are `part.y` long, and start at column `part.x`.
fn PART_merge(v: Value, part: vec4i, at: vec4i) -> Value {
  let column = at % p.row - part.x;
  let inside = (column >= vec4(0)) & (column < vec4(part.y));
  if (!any(inside)) { return v; }
  return select(v, PART_read(select(vec4(0), at / p.row * part.y + column, inside)), inside);
}
