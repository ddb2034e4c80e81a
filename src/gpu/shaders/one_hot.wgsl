fn compute(at: vec4i) -> Value {
  let index = indices_at(at / (p.depth * p.inner) * p.inner + at % p.inner);
  return select(off_read(vec4(0)), on_read(vec4(0)), index == at / p.inner % p.depth);
}
