//! float64, which is computed one element at a time. Models use it for a few small tensors, such as a table of positions.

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

/// By the series whose terms all have one sign, so that none cancel.
pub fn erf(x: f64) -> f64 {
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

/// Of `beta * row`.
pub fn softmax(row: &[f64], beta: f64, log: bool, to: &mut [f64]) {
    let peak = (0..row.len()).fold(0, |peak, at| if beta * row[at] > beta * row[peak] { at } else { peak });
    to.iter_mut().zip(row).for_each(|(to, x)| *to = beta * (x - row[peak]));
    // The peak's own power is 1, beside which a small rest would be lost.
    let rest = to[peak] + (0..row.len()).filter(|&at| at != peak).map(|at| to[at].exp()).sum::<f64>();
    to.iter_mut().for_each(|x| *x = if log { *x - rest.ln_1p() } else { x.exp() / (1.0 + rest) });
}
