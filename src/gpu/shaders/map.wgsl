// Each invocation computes one quad of the output.
fn run(id: i32) {
  if (id < p.quads) { y_write(4 * id, 4, compute(positions(id, p.count))); }
}
