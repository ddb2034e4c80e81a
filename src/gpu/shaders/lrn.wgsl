fn compute(at: vec4i) -> vec4f {
  let channel = at % p.channels;
  var sum = vec4f();
  for (var step = -p.radius; step <= p.radius; step++) {
    let inside = (channel + step >= vec4(0)) & (channel + step < vec4(p.channels));
    let v = x_read(select(at, at + step, inside));
    sum += select(vec4f(), v * v, inside);
  }
  return x_read(at) * power(p.bias + p.alpha * sum, vec4(-p.beta));
}
