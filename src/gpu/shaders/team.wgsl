// TEAM neighbouring invocations share one long loop, and `combine` their results.
var<workgroup> shares: array<Total, WORKGROUP>;

fn team_total(id: i32, own: Total) -> Total {
  if (TEAM == 1) { return own; }
  let local = id % WORKGROUP;
  workgroupBarrier();
  shares[local] = own;
  for (var half = TEAM / 2; half > 0; half /= 2) {
    workgroupBarrier();
    if (local % TEAM < half) { shares[local] = combine(shares[local], shares[local + half]); }
  }
  workgroupBarrier();
  return shares[local - local % TEAM];
}
