// Lays out weights that change from run to run, as `Matrices::each` does for constants.
fn compute(at: vec4i) -> vec4f {
  let line = at.x / 4 / p.column_quads;
  let column = at.x / 4 % p.column_quads * 4 + QUAD;
  let step = line % p.padded_depth;
  let inside = (column < vec4(p.columns)) & vec4(step < p.depth);
  let source = matrix_start(vec4(line / p.padded_depth)) + step * p.depth_stride + column * p.column_stride;
  return select(vec4f(), vec4f(x_read(select(vec4(0), source, inside))) - p.zero_point, inside);
}
