// A large product. A workgroup of 8 by 8 tiles makes a patch of 32 rows by QUADS quads. It walks along the depth of all
// the taps, 16 steps at a time, and stages them in workgroup memory, so that it loads and converts each operand once.
const QUADS = select(8, 16, WIDE);

var<workgroup> staged_x: array<vec4f, 32 * 4>;
var<workgroup> staged_w: array<vec4f, 16 * QUADS>;

fn staged_block(first: i32) -> mat4x4f {
  return mat4x4f(staged_w[first], staged_w[first + QUADS], staged_w[first + 2 * QUADS], staged_w[first + 3 * QUADS]);
}

fn run(id: i32) {
  let local = id % WORKGROUP;
  let group = min(id / WORKGROUP, p.groups - 1);
  let first_quad = group % p.groups_across * QUADS;
  let first_row = group / p.groups_across % p.groups_down * 32;
  let batch = group / p.groups_across / p.groups_down;
  let all_quads = TAPS * p.depth_quads;

  // An invocation stages one quad of two rows of the input, and one quad of some steps of the weights.
  let own_rows = min(first_row + local / 4 + vec4(0, 16, 0, 16), vec4(p.rows - 1));
  let windows = windows_of(own_rows);
  let x_start = x_batch(vec4(batch)).x;
  let w_start = weights_start(batch) + min(first_quad + local % QUADS, p.column_quads - 1);

  var left = mat4x4f();
  var right = mat4x4f();
  for (var done = 0; done < all_quads; done += 4) {
    let along = min(done + local % 4, all_quads - 1);
    let tap = select(along / p.depth_quads, 0, TAPS == 1);
    let sources = input_rows(own_rows, windows, tap);
    let depth_quad = along - tap * p.depth_quads;
    let past_end = done + local % 4 >= all_quads;
    staged_x[local] = select(input_quad(x_start, sources.x, depth_quad), vec4f(), past_end);
    staged_x[local + WORKGROUP] = select(input_quad(x_start, sources.y, depth_quad), vec4f(), past_end);
    for (var part = 0; part < 16 * QUADS; part += WORKGROUP) {
      let step = 4 * done + (part + local) / QUADS;
      let w = w_quad(w_start + min(step, 4 * all_quads - 1) * p.column_quads);
      staged_w[part + local] = select(w, vec4f(), step >= 4 * all_quads);
    }
    workgroupBarrier();
    for (var quad = 0; quad < 4; quad++) {
      let at = local / 8 * 4 + quad;
      let x = mat4x4f(staged_x[at], staged_x[at + 32], staged_x[at + 64], staged_x[at + 96]);
      let block = 4 * quad * QUADS + local % 8;
      left = add_tile(left, x, staged_block(block));
      if (WIDE) { right = add_tile(right, x, staged_block(block + 8)); }
    }
    workgroupBarrier();
  }

  // A tile's rows, and its quads, are 8 apart, so that neighbours use neighbouring memory.
  let rows = first_row + local / 8 + 8 * QUAD;
  let quad = first_quad + local % 8;
  if (id / WORKGROUP >= p.groups) { return; }
  if (quad < p.column_quads) { store_tile(batch * p.y_batch, rows, quad, left); }
  if (WIDE && quad + 8 < p.column_quads) { store_tile(batch * p.y_batch, rows, quad + 8, right); }
}
