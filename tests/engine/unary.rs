use crate::numbers::*;
use crate::support::{test, *};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use whippet::kernels::{lookup, math, unary};
use whippet::ops::unary::{Function, Function::*, Unary};
use whippet::simd::F32x4;

/// By a series of positive terms.
fn erf(x: f64) -> f64 {
    if x.abs() > 6.0 {
        return x.signum();
    }
    let terms =
        std::iter::successors(Some((x, 1.0)), |&(term, odd)| Some((term * 2.0 * x * x / (odd + 2.0), odd + 2.0)));
    terms.take(130).map(|(term, _)| term).sum::<f64>() * (-x * x).exp() * FRAC_2_SQRT_PI
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// Every exponent, the ranges in which the functions turn, and the edges of their domains.
fn samples() -> Vec<f32> {
    let mut random = Random::seeded(11);
    let mut samples: Vec<f32> = (0..6000).map(|_| f32::from_bits(random.bits())).collect();
    for (center, radius) in
        [(0.0, 1.0), (0.0, 4.0), (0.0, 16.0), (0.0, 110.0), (0.0, 5000.0), (1.0, 0.01), (-1.0, 0.01)]
    {
        samples.extend((0..3000).map(|_| center + radius * random.float()));
    }
    samples.extend((1..3000).map(|turns| (f64::from(turns) * std::f64::consts::FRAC_PI_2) as f32));
    [&samples[..], &SPECIALS, &[100.0, -100.0, 88.7, 89.4, 0.5, 1.5, 2.5, -2.5, f32::MAX, 1e-45]].concat()
}

/// The largest error in ULP of the exact result, or of `least` if that is larger, and where it is.
fn worst(x: &[f32], got: &[f32], exact: fn(f64) -> f64, least: f32) -> (f64, f32) {
    let error = |(&x, &got): (&f32, &f32)| {
        let (exact, rounded) = (exact(x.into()), exact(x.into()) as f32);
        let size = rounded.abs().max(least).min(f32::MAX.next_down());
        let error = (f64::from(got) - exact).abs() / f64::from(size.next_up() - size);
        let is_same = got == rounded || (got.is_nan() && rounded.is_nan());
        (
            if is_same {
                0.0
            } else if error.is_nan() {
                f64::INFINITY
            } else {
                error
            },
            x,
        )
    };
    x.iter().zip(got).map(error).fold((0.0, 0.0), |worst, own| if own.0 > worst.0 { own } else { worst })
}

#[test]
fn float_functions_keep_their_stated_bounds() {
    type Case = (Function, f64, fn(f64) -> f64);
    let cases: &[Case] = &[
        (Abs, 0.0, f64::abs),
        (Acos, 4.0, f64::acos),
        (Acosh, 4.0, |x| if x < 1.0 { f64::NAN } else { x.acosh() }),
        (Affine, 1.0, |x| 0.25 * x + 2.0),
        (Asin, 4.0, f64::asin),
        (Asinh, 4.0, f64::asinh),
        (Atan, 3.0, f64::atan),
        (Atanh, 4.0, f64::atanh),
        (Ceil, 0.0, f64::ceil),
        (Clamp, 0.0, |x| x.clamp(0.25, 2.0)),
        (Cos, 3.0, f64::cos),
        (Cosh, 4.0, f64::cosh),
        (Elu, 2.5, |x| if x < 0.0 { x.exp_m1() } else { x }),
        (Erf, 3.0, erf),
        (Exp, 1.5, f64::exp),
        (Expm1, 2.5, f64::exp_m1),
        (Floor, 0.0, f64::floor),
        (Gelu, 4.0, |x| if x < -20.0 { x * 0.0 } else { x * (1.0 + erf(x * FRAC_1_SQRT_2)) / 2.0 }),
        (GeluTanh, 4.0, |x| x * sigmoid(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x))),
        (HardSigmoid, 1.0, |x| (0.25 * x + 2.0).clamp(0.0, 1.0)),
        (HardSwish, 3.0, |x| 1.25 * x * ((x + 3.0).clamp(0.0, 6.0) / 6.0)),
        (LeakyRelu, 0.0, |x| if x < 0.0 { 0.25 * x } else { x }),
        (Log, 2.5, f64::ln),
        (Log1p, 3.0, f64::ln_1p),
        (Neg, 0.0, |x| -x),
        (Ramp, 1.0, |x| ((x + 2.0) * 0.25).clamp(0.0, 1.0)),
        (Reciprocal, 0.0, f64::recip),
        (Round, 0.0, f64::round_ties_even),
        (Rsqrt, 1.5, |x| x.sqrt().recip()),
        (Selu, 4.0, |x| 1.050_700_987_355_480_5 * if x < 0.0 { 1.673_263_242_354_377_3 * x.exp_m1() } else { x }),
        (Sigmoid, 4.0, sigmoid),
        (Sign, 0.0, |x| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))),
        (Sin, 3.0, f64::sin),
        (Sinh, 4.0, f64::sinh),
        (Softplus, 4.0, |x| x.max(0.0) + (-x.abs()).exp().ln_1p()),
        (Sqrt, 0.0, f64::sqrt),
        (Square, 0.0, |x| x * x),
        (Step, 0.0, |x| if x.is_nan() { x } else { [0.25, 1.0][usize::from(x > 0.0)] }),
        (Swish, 4.0, |x| x * sigmoid(x)),
        (Tan, 5.0, f64::tan),
        (Tanh, 3.5, f64::tanh),
    ];
    let (x, mut failures) = (samples(), Vec::new());
    for &(function, bound, exact) in cases {
        let least = match function {
            Gelu | GeluTanh | HardSwish => 1.0,
            Sigmoid | Swish => 1e-28,
            _ => 0.0,
        };
        let got = run(Unary { function, params: [0.25, 2.0] }, &[Data::new(DType::F32, &[x.len()], &x)]).values();
        failures.extend(Some((function, worst(&x, &got, exact, least))).filter(|(_, (error, _))| *error > bound));
    }
    let x: Vec<f32> = x.into_iter().filter(|x| (-87.0..88.0).contains(x)).collect();
    let got: Vec<f32> = x.iter().map(|&x| math::exp_quick(F32x4::splat(x)).to_array()[0]).collect();
    failures.extend(Some((Exp, worst(&x, &got, f64::exp, 0.0))).filter(|(_, (error, _))| *error > 3.0));
    assert!(failures.is_empty(), "{failures:?}");
}

#[test]
fn work_in_place_matches_at_every_length() {
    let table: [u8; 256] = std::array::from_fn(|byte| (byte * 7) as u8);
    for_each(0..40, 1, |random, len| {
        let x = random.floats(&[len]);
        let mut values = x.values::<f32>();
        unary::floats_in_place(Affine, [2.0, 1.0], &mut values);
        assert_eq!(values, x.values::<f32>().iter().map(|x| 2.0 * x + 1.0).collect::<Vec<_>>());
        let mut bytes = x.bytes[..len].to_vec();
        lookup::look_up_in_place(&table, &mut bytes);
        assert_eq!(bytes, x.bytes[..len].iter().map(|byte| byte.wrapping_mul(7)).collect::<Vec<_>>());
    });
}

#[test]
fn other_dtypes_match() {
    for_each(INTEGERS, 1, |random, dtype| {
        let x = random.numbers(dtype, &[600]);
        let check = |function, exact: fn(i128) -> i128| {
            let expected = Data::of_integers(dtype, &[600], x.integers().into_iter().map(exact));
            assert_eq!(run(Unary { function, params: [-2.0, 5.0] }, std::slice::from_ref(&x)), expected);
        };
        check(Abs, i128::abs);
        check(Clamp, |x| x.clamp(-2, 5));
        check(Neg, |x| -x);
        check(Not, |x| !x);
        check(Sign, i128::signum);
        check(Square, |x| x.wrapping_mul(x));
        assert_fails(run_all(Unary::new(Exp), &[x]), Kind::Unsupported, "Exp does not take");
    });
    let mut random = Random::seeded(13);
    let x = random.numbers(DType::F32, &[1100]);
    for (function, holds) in
        [(IsFinite, f32::is_finite as fn(f32) -> bool), (IsInf, f32::is_infinite), (IsNan, f32::is_nan)]
    {
        let expected = Data::of_integers(DType::Bool, &[1100], x.values().into_iter().map(|x| holds(x).into()));
        assert_eq!(run(Unary::new(function), std::slice::from_ref(&x)), expected);
    }
    assert_eq!(run(Unary::new(Not), &[Data::new(DType::Bool, &[2], &[0u8, 1])]).bytes, [1, 0]);
    let complex = Data::new(DType::Complex64, &[2], &[3.0, -4.0, 1e30f32, 0.0]);
    assert_eq!(run(Unary::new(Abs), &[complex]).values::<f32>(), [5.0, 1e30]);
}

fn quantized(function: Function, x: &Data, quant: Quant) -> (Data, Vec<&'static str>) {
    let mut graph = Graph::default();
    let input = graph.input(x.ty, false);
    graph.outputs = vec![graph.quantized_unary(Unary::new(function), input, quant).unwrap()];
    let names = graph.nodes.iter().map(|node| node.op.name()).collect();
    (run_graph(graph, std::slice::from_ref(x)).unwrap().remove(0), names)
}

#[test]
fn quantized_functions_are_one_look_up() {
    for_each([DType::I8, DType::U8], 10, |random, dtype| {
        let (x, quant) = (random.quantized(dtype, &[301]), random.quant(dtype));
        let (got, names) = quantized(Exp, &x, quant);
        assert_eq!(names, ["Lookup"]);
        assert_steps(&got, &x.reals().into_iter().map(f64::exp).collect::<Vec<_>>(), 0.51, &quant);
    });
    let mut random = Random::seeded(14);
    let x = random.bytes(DType::I16, &[2000]).quantized(1.0 / 32768.0, 0);
    let quant = Quant { scale: 3.0 / 32768.0, zero_point: 0 };
    let (got, names) = quantized(Exp, &x, quant);
    assert_eq!(names, ["Lookup"]);
    // LiteRT's table stretches both ranges by a step, which adds to the two roundings.
    assert_steps(&got, &x.reals().into_iter().map(f64::exp).collect::<Vec<_>>(), 2.5, &quant);
    assert_steps(
        &quantized(Tanh, &x, quant).0,
        &x.reals().into_iter().map(f64::tanh).collect::<Vec<_>>(),
        0.51,
        &quant,
    );
}
