//! Functions of float64, one element at a time. Models use it for a few small tensors, such as a table of positions.

use super::binary::Function as Of2;
use super::unary::Function as Of1;

pub fn from_bits(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

pub fn to_bits(value: f64) -> i64 {
    value.to_bits() as i64
}

/// NaN stays.
pub fn clamp(x: f64, [min, max]: [f32; 2]) -> f64 {
    let x = if x < min.into() { min.into() } else { x };
    if x > max.into() { max.into() } else { x }
}

/// Gives nothing for a function that float64 lacks. Truth is 0 or 1.
pub fn binary(function: Of2, a: f64, b: f64) -> Option<f64> {
    Some(match function {
        Of2::Add => a + b,
        Of2::Div => a / b,
        Of2::Equal => (a == b).into(),
        Of2::FloorDiv => (a / b).floor(),
        Of2::FloorMod => match a % b {
            rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => rest + b,
            rest => rest,
        },
        Of2::Greater => (a > b).into(),
        Of2::GreaterEqual => (a >= b).into(),
        Of2::Less => (a < b).into(),
        Of2::LessEqual => (a <= b).into(),
        Of2::Maximum if a > b || a.is_nan() => a,
        Of2::Minimum if a < b || a.is_nan() => a,
        Of2::Maximum | Of2::Minimum => b,
        Of2::Mul => a * b,
        Of2::NotEqual => (a != b).into(),
        Of2::Pow => a.powf(b),
        Of2::SquaredDifference => (a - b) * (a - b),
        Of2::Sub => a - b,
        _ => return None,
    })
}

/// Gives nothing for a function that float64 lacks. Truth is 0 or 1.
pub fn unary(function: Of1, params: [f32; 2], x: f64) -> Option<f64> {
    let [a, b] = params.map(f64::from);
    Some(match function {
        Of1::Abs => x.abs(),
        Of1::Affine => a * x + b,
        Of1::Ceil => x.ceil(),
        Of1::Clamp => clamp(x, params),
        Of1::Cos => x.cos(),
        Of1::Erf => erf(x),
        Of1::Exp => x.exp(),
        Of1::Expm1 => x.exp_m1(),
        Of1::Floor => x.floor(),
        Of1::Gelu => 0.5 * x * (1.0 + erf(x * std::f64::consts::FRAC_1_SQRT_2)),
        Of1::HardSigmoid => clamp(a * x + b, [0.0, 1.0]),
        Of1::IsFinite => x.is_finite().into(),
        Of1::IsInf => x.is_infinite().into(),
        Of1::IsNan => x.is_nan().into(),
        Of1::LeakyRelu if x < 0.0 => a * x,
        Of1::LeakyRelu => x,
        Of1::Log => x.ln(),
        Of1::Neg => -x,
        Of1::Reciprocal => 1.0 / x,
        Of1::Round => x.round_ties_even(),
        Of1::Rsqrt => 1.0 / x.sqrt(),
        Of1::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Of1::Sign => f64::from(x > 0.0) - f64::from(x < 0.0),
        Of1::Sin => x.sin(),
        Of1::Sqrt => x.sqrt(),
        Of1::Square => x * x,
        Of1::Tanh => x.tanh(),
        _ => return None,
    })
}

/// By the series whose terms all have one sign, so that none cancel.
fn erf(x: f64) -> f64 {
    /// From here on, the result rounds to one.
    const SATURATED: f64 = 6.0;
    if x.abs() >= SATURATED {
        return x.signum();
    }
    let mut term = x;
    let mut sum = x;
    let mut odd = 1.0;
    while term.abs() > sum.abs() * f64::EPSILON / 4.0 {
        odd += 2.0;
        term *= 2.0 * x * x / odd;
        sum += term;
    }
    (sum * (-x * x).exp() * std::f64::consts::FRAC_2_SQRT_PI).clamp(-1.0, 1.0)
}
