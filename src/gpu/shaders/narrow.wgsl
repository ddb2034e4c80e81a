// Kernels read only the low half of an int64, so an input must have nothing in its high half.
fn run(id: i32) {
  if (id >= p.count) { return; }
  let pair = x[id / 4][id / 2 % 2];
  let words = select(pair.xy, pair.zw, id % 2 == 1);
  if (words.y != words.x >> 31) { report(id, TOO_WIDE); }
}
