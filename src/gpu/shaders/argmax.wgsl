fn compute(at: vec4i) -> vec4i {
  let start = at / p.inner * p.length * p.inner + at % p.inner;
  var best = x_read(start);
  var position = vec4(0);
  for (var step = 1; step < p.length; step++) {
    let v = x_read(start + step * p.inner);
    let better = select((v > best), (v < best), SMALLEST);
    best = select(best, v, better);
    position = select(position, vec4(step), better);
  }
  return position;
}
