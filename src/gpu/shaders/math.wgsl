// Functions that WGSL lacks, or whose built-in versions overflow or may be far off.

fn sigmoid(x: vec4f) -> vec4f {
  let small = exp(-abs(x));
  return select(small, vec4(1.0), x >= vec4f()) / (1 + small);
}

fn exp_minus_one(x: vec4f) -> vec4f {
  let series = x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6)))));
  return select(exp(x) - 1, series, abs(x) < vec4(0.25));
}

fn hyperbolic_tangent(x: vec4f) -> vec4f {
  let below_one = exp_minus_one(-2 * abs(x));
  return sign(x) * -below_one / (below_one + 2);
}

// 1 - erf(|x|), by Abramowitz and Stegun's formula 7.1.26, which is within 1.5e-7.
fn erf_tail(x: vec4f) -> vec4f {
  let t = 1 / (1 + 0.3275911 * abs(x));
  return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) * exp(-x * x);
}

fn gelu(x: vec4f) -> vec4f {
  let tail = 0.5 * erf_tail(x * 0.70710678);
  return x * select(tail, 1 - tail, x >= vec4f());
}

// The sine of `x` plus `shift` half turns. Pi is subtracted in three parts, each of which multiplies exactly.
fn shifted_sine(x: vec4f, shift: f32) -> vec4f {
  let whole = round(x * 0.318309886 + shift);
  let turns = whole - shift;
  let r = fma(turns, vec4(-1.509957991e-7), fma(turns, vec4(-9.675025940e-4), fma(turns, vec4(-3.140625), x)));
  let s = r * r;
  let sine = r * (1 - s / 6 * (1 - s / 20 * (1 - s / 42 * (1 - s / 72 * (1 - s / 110)))));
  return select(sine, -sine, fract(whole / 2) != vec4f());
}

// The built-in is undefined unless the base is positive.
fn power(base: vec4f, exponent: vec4f) -> vec4f {
  let magnitude = select(pow(abs(base), exponent), select(1 / abs(base), vec4f(), exponent > vec4f()), base == vec4f());
  let of_negative = select(select(magnitude, -magnitude, fract(exponent / 2) != vec4f()), sqrt(base), fract(exponent) != vec4f());
  return select(select(magnitude, of_negative, base < vec4f()), vec4(1.0), exponent == vec4f());
}

// Division may be a few steps off, which must not move a whole quotient to the integer below.
fn floor_quotient(a: vec4f, b: vec4f) -> vec4f {
  let nearest = round(a / b);
  return nearest - vec4f((a - nearest * b) * sign(b) < vec4f());
}

fn floor_remainder(a: vec4i, b: vec4i) -> vec4i {
  let remainder = a % b;
  return remainder + select(vec4(0), b, (remainder != vec4(0)) & ((remainder ^ b) < vec4(0)));
}

// Toward zero, and no further than the bounds. NaN gives the upper one.
fn saturated(x: vec4f, low: i32, high: i32) -> vec4i {
  let too_large = (x >= vec4(0x1p31f)) | ((bitcast<vec4i>(x) & vec4(0x7fffffff)) > vec4(0x7f800000));
  return select(clamp(vec4i(x), vec4(low), vec4(high)), vec4(high), too_large);
}
