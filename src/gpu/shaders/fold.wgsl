// Each team combines `p.steps` terms into one quad of the output.
fn run(id: i32) {
  let quad = team_of(id);
  let at = positions(min(quad, p.quads - 1), p.count);
  let origin = locate(at);
  // The identity of max and min is infinite, and WGSL need not know infinity. Taking a term twice does them no harm.
  var total = Total(p.identity);
  if (EXTREME) { total = term(origin, 0); }
  for (var step = member_of(id); step < p.steps; step += TEAM) { total = combine(total, term(origin, step)); }
  total = team_total(id, total);
  if (member_of(id) == 0 && quad < p.quads) { y_write(4 * quad, 4, finish(total, origin)); }
}
