// Each team takes a row: it finds a `center` and a `spread`, in a pass each, and then writes the row's `result`.
// A total holds a sum and a maximum.
alias Total = vec2f;

const LOWEST = -0x1.fffffep127f;

fn combine(a: Total, b: Total) -> Total { return vec2(a.x + b.x, max(a.y, b.y)); }

fn total_of(v: vec4f, quad: i32) -> Total {
  let inside = 4 * quad + QUAD < vec4(p.length);
  let highest = select(vec4(LOWEST), v, inside);
  return vec2(dot(select(vec4f(), v, inside), vec4(1.0)), max(max(highest.x, highest.y), max(highest.z, highest.w)));
}

fn run(id: i32) {
  let start = min(team_of(id), p.rows - 1) * p.length;
  let quads = (p.length + 3) / 4;
  var total = vec2(0, LOWEST);
  for (var quad = member_of(id); quad < quads; quad += TEAM) {
    total = combine(total, total_of(value(start + positions(quad, p.length)), quad));
  }
  let center = center_of(team_total(id, total));
  total = vec2(0, LOWEST);
  for (var quad = member_of(id); quad < quads; quad += TEAM) {
    total = combine(total, total_of(term(value(start + positions(quad, p.length)) - center), quad));
  }
  let spread = team_total(id, total).x;
  if (team_of(id) >= p.rows) { return; }
  for (var quad = member_of(id); quad < quads; quad += TEAM) {
    let at = start + positions(quad, p.length);
    y_write(at.x, p.length - 4 * quad, result(value(at) - center, center, spread, at));
  }
}
