//! A rewrite may change rounding, and nothing else: random chains on hostile data, with the passes on against off.
//!
//! A last bit that changes early in a chain may be magnified by what follows, so a chain is any number of links whose
//! fused forms must give the same bits, and then one whose fused form may round differently.

use crate::random::check;
use crate::sketch::{Sketch, Term};
use crate::support::{test, *};
use std::f32::consts::FRAC_1_SQRT_2;
use whippet::ops::binary::Function::*;
use whippet::ops::conv::{Conv, FilterLayout};
use whippet::ops::depthwise::Depthwise;
use whippet::ops::epilogue::{Epilogue, Hybrid};
use whippet::ops::matmul::MatMul;
use whippet::ops::pad::{Pad, PadMode};
use whippet::ops::prelu::Prelu;
use whippet::ops::reduce::Reduction::{Max, Mean, Sum};
use whippet::ops::softmax::Softmax;
use whippet::ops::unary::Function::*;
use whippet::ops::window::WindowAxis;

const INF: f32 = f32::INFINITY;
const LARGE_MEAN: f32 = 1e7;
const CONSTANTS: [f32; 14] =
    [0.1, 3.0, -1.0, 10.0, LARGE_MEAN, -LARGE_MEAN, 1e6, 1e30, 1e-30, -1e20, 0.0, INF, -INF, f32::NAN];

/// Plain numbers, a large mean, integers, zeros, outliers, or a few that are not finite.
fn hostile(random: &mut Random, dims: &[usize]) -> Data {
    let kind = random.between(0, 5);
    let mut random = random.elements();
    let value = |_| match kind {
        1 => LARGE_MEAN + random.between(0, 10) as f32,
        2 => random.between(0, 12) as f32 - 6.0,
        3 if random.between(0, 3) > 0 => 0.0,
        4 if random.between(0, 15) == 0 => random.pick(&[1e6, -1e6, 1e30, -1e30, 1e-30]),
        5 if random.between(0, 31) == 0 => random.pick(&[INF, -INF, f32::NAN]),
        _ => 5.0 * random.float(),
    };
    Data::new(DType::F32, dims, &(0..dims.iter().product()).map(value).collect::<Vec<_>>())
}

fn per_channel<'a>(x: Term<'a>, random: &mut Random) -> Term<'a> {
    x.0.weight_of(hostile(random, &[x.1.ty.shape.channels()]))
}

fn operand<'a>(x: Term<'a>, random: &mut Random) -> Term<'a> {
    match random.between(0, 4) {
        0 | 1 => x.scalar(random.pick(&CONSTANTS)),
        2 | 3 => per_channel(x, random),
        _ => x.0.input_of(hostile(random, &x.1.ty.shape)),
    }
}

/// Most often with weights that pass the data on, so that what follows meets the same large mean.
fn product<'a>(x: Term<'a>, random: &mut Random) -> Term<'a> {
    let channels = x.1.ty.shape.channels();
    let kind = random.between(0, 3);
    let size = if kind < 2 { 1 } else { 3 };
    let dims = match kind {
        0 => vec![channels, channels],
        2 => vec![size, size, channels],
        _ => vec![size, size, channels, channels],
    };
    let is_one = |at: usize| if kind == 2 { at < channels } else { at / channels == at % channels };
    let identity: Vec<f32> = (0..dims.iter().product()).map(|at| f32::from(is_one(at))).collect();
    let mut weights = if random.between(0, 2) < 2 { identity } else { hostile(random, &dims).values() };
    // A depthwise window is summed by rows or by columns, as its epilogue allows. Its diagonal has one order in both.
    for (_, tap) in weights.chunks_mut(channels).enumerate().filter(|(tap, _)| kind == 2 && tap % 4 != 0) {
        tap.fill(0.0);
    }
    let weights = Data::new(DType::F32, &dims, &weights);
    let epilogue = Epilogue { bias: random.pick(&[false, true]), ..Epilogue::default() };
    let operands: Vec<Term> =
        [x.0.weight_of(weights)].into_iter().chain(epilogue.bias.then(|| per_channel(x, random))).collect();
    let is_padded = size > 1 && random.pick(&[false, true]);
    let pad = Pad { edges: vec![[0, 0], [1, 1], [1, 1], [0, 0]], mode: PadMode::Constant };
    let x = if is_padded { x.apply(pad, &[x.scalar(0.0)]) } else { x };
    let window_axes = [1, 2].map(|axis| WindowAxis::padded(!is_padded, x.1.ty.shape[axis], size, 1, 1).unwrap());
    let op: Op = match kind {
        0 => MatMul { transposed: false, hybrid: Hybrid::Widen, epilogue }.into(),
        2 => Depthwise { window_axes, epilogue }.into(),
        _ => Conv { window_axes, layout: FilterLayout::Hwio, hybrid: Hybrid::Widen, epilogue }.into(),
    };
    x.apply(op, &operands)
}

/// A link that no pass may round differently.
fn exact_link<'a>(x: Term<'a>, random: &mut Random) -> Term<'a> {
    match random.between(0, 13) {
        0..=2 => product(x, random),
        3..=5 => x.with(random.pick(&[Sub, Mul, Add, Div, Maximum, Minimum]), operand(x, random)),
        6 => operand(x, random).with(random.pick(&[Sub, Mul, Add, Div]), x),
        7 => (x - operand(x, random)) * operand(x, random) * per_channel(x, random) + per_channel(x, random),
        8 => x.relu(random.pick(&[INF, 6.0])),
        9 => x.apply(Prelu, &[per_channel(x, random)]),
        10 => x.relu(INF) + operand(x, random) * x.with(Minimum, x.scalar(0.0)),
        11 => x.relu(INF) - operand(x, random) * x.of(Neg).relu(INF),
        12 => x.relu(INF) + (x - x.of(Abs)) * per_channel(x, random),
        _ => x.transpose(&[0, 3, 1, 2]).of(Abs).transpose(&[0, 2, 3, 1]),
    }
}

/// The same value in exact arithmetic, by way of constants that cancel.
fn detour<'a>(x: Term<'a>, random: &mut Random) -> Term<'a> {
    match random.between(0, 7) {
        5 => x + LARGE_MEAN - LARGE_MEAN,
        6 => x * 1e30 * 1e-30,
        7 => x + x - x,
        _ => x,
    }
}

/// A link whose fused form may round differently, and how large a result must be for its own last bits to count: the
/// formulas that add 1 to a small number have lost those below 1 themselves.
fn rounded_link<'a>(x: Term<'a>, random: &mut Random) -> (Term<'a>, f32) {
    const ANY_SIZE: f32 = 1e-30;
    let own = detour(x, random);
    let mean = x.by_row(Mean);
    let variance = || x.with(SquaredDifference, mean).by_row(Mean);
    match random.between(0, 15) {
        0..=2 => (x, ANY_SIZE),
        3 => (((x - random.pick(&CONSTANTS)) / random.pick(&CONSTANTS)).relu(1.0), ANY_SIZE),
        4 => ((own * random.pick(&CONSTANTS) + random.pick(&[0.5, -1e6])).relu(1.0), 1.0),
        5 => ((own + 3.0).relu(6.0) / 6.0, ANY_SIZE),
        6 => (x * (own + 3.0).relu(6.0) / 6.0, ANY_SIZE),
        7 => (detour(x, random) * own.of(Sigmoid), ANY_SIZE),
        8 => (x * (detour((own * FRAC_1_SQRT_2).of(Erf), random) + 1.0) * 0.5, 1.0),
        9 => (x * 0.5 * (((own + x.with(Pow, x.scalar(3.0)) * 0.044_715) * 0.797_884_6).of(Tanh) + 1.0), 1.0),
        10 => (x.relu(INF) + per_channel(x, random) * (x - x.of(Abs)) * 0.5, ANY_SIZE),
        11 => ((x - mean) / (variance() + random.pick(&[1e-5, 0.0])).of(Sqrt) * per_channel(x, random), ANY_SIZE),
        12 => {
            let scale = (variance() + 1e-3).of(Rsqrt) * per_channel(x, random);
            (x * scale + (per_channel(x, random) - mean * scale), ANY_SIZE)
        }
        13 => (own * (x.of(Square).by_row(Mean) + 1e-6).of(Rsqrt), ANY_SIZE),
        14 => ((x * random.pick(&CONSTANTS)).apply(Softmax { beta: 1.0, log: false }, &[]), ANY_SIZE),
        _ => {
            let powers = random.pick(&[x - x.by_row(Max), x]).of(Exp);
            (powers / powers.by_row(Sum), ANY_SIZE)
        }
    }
}

#[test]
fn passes_change_only_the_last_bits() {
    let mut fused = std::collections::BTreeSet::new();
    check(3000, 0, &mut |random| {
        let sketch = Sketch::new(random.pick(&[false, true]));
        let dims = [1, random.pick(&[2, 5, 18]), random.between(1, 4), random.pick(&[3, 8, 13, 20])];
        let mut x = sketch.input_of(hostile(random, &dims));
        for _ in 0..random.between(0, 6) {
            x = exact_link(x, random);
        }
        let (y, least) = rounded_link(x, random);
        let (mut graph, inputs) = sketch.finish(y);
        optimize(&mut graph, &|pass| pass == Pass::Prune).unwrap();
        let off = run_graph(graph.clone(), &inputs).unwrap()[0].values::<f32>();
        let before: Vec<Op> = graph.nodes.iter().map(|node| node.op.clone()).collect();
        // Winograd's algorithm sums in another order, which the tests of products bound.
        optimize(&mut graph, &|pass| pass != Pass::Winograd).unwrap();
        let after: Vec<Op> = graph.nodes.iter().map(|node| node.op.clone()).collect();
        fused.extend(after.iter().map(|op| match op {
            Op::Unary(op) => format!("{:?}", op.function),
            Op::Binary(op) => format!("{:?}", op.function),
            Op::Normalize(op) => format!("{:?}", op.norm),
            _ => op.name().into(),
        }));
        let on = run_graph(graph, &inputs).unwrap()[0].values::<f32>();
        let agree = |on: f32, off: f32| {
            let is_near = off.is_finite() && (on - off).abs() <= 8.0 * f32::EPSILON * off.abs().max(least);
            // `a * b / 6` overflows a little sooner than `a * (b / 6)`.
            let is_at_the_limit = off.is_infinite() && on * 6.0 == off;
            is_near || is_at_the_limit || on == off || (on.is_nan() && off.is_nan())
        };
        match on.into_iter().zip(off).find(|&(on, off)| !agree(on, off)) {
            Some((on, off)) => Err(format!("{on} is not {off}: {before:?} became {after:?}")),
            None => Ok(()),
        }
    });
    for name in
        "Bottleneck Gelu GeluTanh HardSigmoid HardSwish Ramp Swish PreluByAbs PreluByMin Layer DistributedLayer Rms"
            .split(' ')
    {
        assert!(fused.contains(name), "no chain was fused into {name}");
    }
}
