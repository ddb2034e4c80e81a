fn compute(at: vec4i) -> Value {
  var source = vec4(0);
  for (var axis = 0; axis < DEPTH; axis++) {
    let length = p.axes[axis].x;
    source = source * length + checked(indices_at(at / p.inner * DEPTH + axis), length);
  }
  return x_read(source * p.inner + at % p.inner);
}
