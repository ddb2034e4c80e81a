// Kernels compute an int64 in 32 bits. `estimate` is the same result in floats, which shows whether it has wrapped around.
fn checked_int64(result: vec4i, estimate: vec4f) -> vec4i {
  // Below 2^31 by more than the estimate's rounding.
  const LARGEST = 2147482624.0;
  if (any(abs(estimate) > vec4(LARGEST))) { report(0, OVERFLOW); }
  return result;
}
