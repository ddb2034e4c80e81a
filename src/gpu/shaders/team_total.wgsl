var<workgroup> shares: array<Total, WORKGROUP>;

// Gives every member of a team what `combine` makes of all their results.
fn team_total(id: i32, own: Total) -> Total {
  const GAP = select(1, TEAMS, SPREAD);
  let local = id % WORKGROUP;
  workgroupBarrier();
  shares[local] = own;
  for (var reach = TEAM / 2; reach > 0; reach /= 2) {
    workgroupBarrier();
    if (member_of(id) < reach) { shares[local] = combine(shares[local], shares[local + reach * GAP]); }
  }
  workgroupBarrier();
  return shares[local - member_of(id) * GAP];
}
