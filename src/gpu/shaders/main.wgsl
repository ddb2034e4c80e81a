// The entry of every kernel. A grid of two dimensions holds more workgroups than one dimension may.
// A kernel works on quads, and `at` is always the positions of a quad's four elements in a tensor.

const WORKGROUP = 64;
const QUAD = vec4(0, 1, 2, 3);

@compute @workgroup_size(WORKGROUP)
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) local: u32,
) {
  bind_all();
  run(i32((group.y * groups.x + group.x) * WORKGROUP + local));
}

// The positions in quad `quad` of `count` elements. Those past the end repeat the last.
fn positions(quad: i32, count: i32) -> vec4i { return min(4 * quad + QUAD, vec4(count - 1)); }
