fn compute(at: vec4i) -> Value {
  let slice = at / p.inner;
  let outer = slice / p.picks;
  let index = indices_at(outer / p.outer_per_batch * p.picks + slice % p.picks);
  return x_read((outer * p.length + checked(index, p.length)) * p.inner + at % p.inner);
}
