// Records the first fault of a run, which the driver reads back: a flag, the dispatch, and the index with its bound.
fn report(index: i32, bound: i32) {
  if (atomicExchange(&fault[0], 1) == 0) {
    atomicStore(&fault[1], p.origin);
    atomicStore(&fault[2], index);
    atomicStore(&fault[3], bound);
  }
}

// Reports an index that is out of range, and reads element 0 in its place.
fn checked(index: vec4i, bound: i32) -> vec4i {
  let outside = (index < vec4(0)) | (index >= vec4(bound));
  for (var lane = 0; lane < 4; lane++) {
    if (outside[lane]) { report(index[lane], bound); }
  }
  return select(index, vec4(0), outside);
}
