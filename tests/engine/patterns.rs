//! Each pattern pass, on against off.

use crate::sketch::{Sketch, Term};
use crate::support::{test, *};
use whippet::ops::binary::{Binary, Function::*};
use whippet::ops::concat::Concat;
use whippet::ops::epilogue::{Epilogue, Hybrid};
use whippet::ops::matmul::MatMul;
use whippet::ops::pad::{Pad, PadMode};
use whippet::ops::reduce::Reduction;
use whippet::ops::softmax::Softmax;
use whippet::ops::unary::Function::*;
use whippet::ops::view::{Span, View};

const INF: f32 = f32::INFINITY;
const PASSES: [Pass; 6] = [Pass::Transpose, Pass::Clamp, Pass::Prelu, Pass::Gate, Pass::Normalize, Pass::Softmax];

/// Checks that the passes keep the result, alone and together, and gives the operators that all of them leave.
fn optimized(lasting: bool, dims: &[usize], build: &mut dyn for<'a> FnMut(Term<'a>) -> Term<'a>) -> String {
    let sketch = Sketch::new(lasting);
    let (graph, inputs) = sketch.finish(build(sketch.input(dims)));
    let expected = run_graph(graph.clone(), &inputs).unwrap().remove(0);
    let mut names = String::new();
    for passes in PASSES.chunks(1).chain([&PASSES[..]]) {
        let mut graph = graph.clone();
        optimize(&mut graph, &|pass| passes.contains(&pass)).unwrap();
        let name = |op: &Op| match op {
            Op::Unary(op) => format!("{:?}", op.function),
            Op::Binary(Binary { function: PreluByAbs | PreluByMin, .. }) => "Prelu".into(),
            _ => op.name().into(),
        };
        names = graph.nodes.iter().map(|node| name(&node.op)).collect::<Vec<_>>().join(" ");
        let got = run_graph(graph, &inputs).unwrap().remove(0);
        assert_eq!(got.ty, expected.ty);
        assert_close(&got.values(), &expected.values(), 1e-5, &names);
    }
    names
}

#[track_caller]
fn becomes(names: &str, build: impl for<'a> Fn(Term<'a>) -> Term<'a>) {
    for lasting in [false, true] {
        // Slopes that are not constants are scaled at run time.
        assert_eq!(optimized(lasting, &[2, 6, 6], &mut |x| build(x)).replace("Affine Prelu", "Prelu"), names);
    }
}

#[test]
fn clamps_merge() {
    becomes("Clamp", |x| x.relu(INF).with(Minimum, x.scalar(3.0)).with(Maximum, x.scalar(0.5)));
    becomes("Clamp", |x| x.scalar(4.0).with(Maximum, x.relu(1.0)));
    becomes("Binary", |x| (x + x.0.weight(&[6])).relu(INF).reshape(&[72]).with(Minimum, x.scalar(2.0)));
    becomes("Binary", |x| x.with(Minimum, x.scalar(f32::NAN)));
    becomes("Binary Clamp Binary", |x| {
        let shared = x * x;
        shared.relu(6.0) + shared
    });
}

#[test]
fn rectifiers_are_found() {
    becomes("Prelu", |x| x.relu(INF) + x.0.weight(&[6]) * (x - x.of(Abs)) * 0.5);
    becomes("Prelu", |x| x.relu(INF) + (x - x.of(Abs)) * x.0.weight(&[6, 1]));
    // One slope of `1 + 2 * weight` would hide that the two terms cancel.
    becomes("Abs Binary Binary Binary", |x| x + (x - x.of(Abs)) * x.0.weight(&[6, 1]));
    becomes("Prelu", |x| x.relu(INF) - x.0.weight(&[6, 6]) * x.of(Neg).relu(INF));
    becomes("Prelu", |x| (x * -1.0).relu(INF) * x.0.weight(&[6]) + x.relu(INF));
    becomes("Prelu", |x| x.with(Maximum, x.scalar(0.0)) + x.0.weight(&[6]) * x.with(Minimum, x.scalar(0.0)));
    becomes("LeakyRelu", |x| x.relu(INF) - x.of(Neg).relu(INF) * 0.2);
    becomes("Clamp Neg Clamp Binary Binary", |x| x.relu(6.0) - x.of(Neg).relu(INF) * x.0.weight(&[6]));
}

#[test]
fn hard_gates_are_found_in_any_order() {
    becomes("HardSwish", |x| x * (x + 3.0).relu(6.0) / 6.0);
    becomes("HardSwish", |x| (x * (1.0 / 6.0)) * (x + 3.0).relu(6.0));
    becomes("HardSwish", |x| ((x + 3.0).relu(6.0) / 6.0) * x);
    becomes("HardSwish", |x| x * ((x + 3.0).relu(6.0) * 0.16667));
    becomes("HardSwish", |x| x * (x / 6.0 + 0.5).relu(1.0));
    becomes("Ramp", |x| ((x - 1e7) / 10.0).relu(1.0));
    becomes("Binary Ramp", |x| (x / 10.0 - 1e6).relu(1.0));
    becomes("Ramp", |x| (x + 3.0).relu(6.0) / 6.0);
    becomes("HardSigmoid", |x| (x * 0.2 + 0.5).relu(1.0));
    becomes("Binary Binary Binary", |x| x * (x + 2.0).relu(6.0) / 6.0);
    becomes("Ramp Binary", |x| x.0.input(&[2, 6, 6]) * ((x + 3.0).relu(6.0) / 6.0));
}

#[test]
fn smooth_gates_are_found() {
    becomes("Swish", |x| x.of(Sigmoid) * x);
    becomes("Gelu", |x| x * 0.5 * ((x / 2f32.sqrt()).of(Erf) + 1.0));
    becomes("Gelu", |x| ((x * 0.5f32.sqrt()).of(Erf) * 0.5 + 0.5) * x);
    becomes("GeluTanh", |x| x * 0.5 * (((x + x.with(Pow, x.scalar(3.0)) * 0.044_715) * 0.797_884_6).of(Tanh) + 1.0));
    becomes("GeluTanh", |x| x * ((((x * 0.797_884_6) * (x * 0.044_715 * x + 1.0)).of(Tanh) + 1.0) * 0.5));
    becomes("Binary Sigmoid Binary", |x| (x * 1.702).of(Sigmoid) * x);
    // The same value under two shapes is no gate of itself.
    becomes("Sigmoid Binary", |x| x.reshape(&[72, 1]).of(Sigmoid) * x.reshape(&[72]));
}

#[test]
fn normalizations_are_found() {
    use Reduction::Mean;
    fn variance<'a>(x: Term<'a>, mean: Term) -> Term<'a> {
        x.with(SquaredDifference, mean).by_row(Mean) + 1e-3
    }
    becomes("Normalize", |x| {
        let mean = x.by_row(Mean);
        (x - mean) * variance(x, mean).of(Rsqrt) * x.0.weight(&[6]) + x.0.weight(&[6])
    });
    becomes("Normalize", |x| {
        let centered = x - x.reduce(Mean, &[2], false).reshape(&[2, 6, 1]);
        x.0.weight(&[6]) * (centered / (centered.with(Pow, x.scalar(2.0)).by_row(Mean) + 1e-5).of(Sqrt))
    });
    becomes("Normalize", |x| {
        let mean = x.by_row(Mean);
        let scale = variance(x, mean).of(Rsqrt) * x.0.weight(&[6]);
        x * scale + (x.0.weight(&[6]) - mean * scale)
    });
    becomes("Normalize", |x| {
        let mean = x.by_row(Mean);
        let scale = variance(x, mean).of(Rsqrt) * x.0.weight(&[6]);
        x * scale + (mean.of(Neg) * scale + x.0.weight(&[6]))
    });
    becomes("Normalize", |x| x * ((x * x).by_row(Mean) + 1e-6).of(Rsqrt) * x.0.weight(&[6]));
    becomes("Normalize Binary", |x| x * (x.of(Square).by_row(Mean) + 1e-6).of(Rsqrt) * x.0.weight(&[6, 1]));
    // The statistics of rows, broadcast along columns.
    let crossed = optimized(false, &[6, 6], &mut |x| x * (x.of(Square).reduce(Mean, &[1], false) + 1e-6).of(Rsqrt));
    assert!(!crossed.contains("Normalize"));
}

#[test]
fn softmax_is_found() {
    becomes("Binary Softmax", |x| (x * 0.125).apply(Softmax { beta: 2.0, log: false }, &[]));
    becomes("Binary Softmax", |x| {
        let scaled = x / 3.0;
        let powers = (scaled - scaled.by_row(Reduction::Max)).of(Exp);
        powers / powers.by_row(Reduction::Sum)
    });
    becomes("Exp Reduce Binary", |x| {
        let powers = x.of(Exp);
        powers / powers.by_row(Reduction::Sum)
    });
    becomes("Exp Reduce Binary", |x| {
        let powers = x.of(Exp);
        powers / powers.reduce(Reduction::Sum, &[1], true)
    });
}

#[test]
fn transposes_around_convolutions_cancel() {
    const FIRST: [usize; 4] = [0, 3, 1, 2];
    const LAST: [usize; 4] = [0, 2, 3, 1];
    for (lasting, batch) in [(false, 1), (true, 1), (false, 2)] {
        let names = optimized(lasting, &[batch, 5, 4, 3], &mut |x| {
            let y = (x.transpose(&FIRST) * x.0.weight(&[3, 1, 1]) + x.0.weight(&[1, 3, 1, 1])).of(Tanh);
            let pad = Pad { edges: vec![[0, 0], [0, 0], [1, 0], [0, 2]], mode: PadMode::Constant };
            let z = y.apply(pad.clone(), &[x.scalar(0.0)]).transpose(&LAST).across_channels().transpose(&FIRST);
            let joined = (z + y.apply(pad, &[x.scalar(1.0)])).apply(Concat { axis: 1 }, &[z]);
            joined.reduce(Reduction::Mean, &[2, 3], false)
        });
        assert_eq!(names, "Binary Binary Tanh Pad Lrn Pad Binary Concat Reduce");
    }
}

#[test]
fn a_product_takes_in_a_transpose() {
    let product = MatMul { transposed: false, hybrid: Hybrid::Widen, epilogue: Epilogue::default() };
    becomes("MatMul", |x| x.apply(product.clone(), &[x.0.input(&[2, 4, 6]).transpose(&[0, 2, 1])]));
    becomes("View MatMul", |x| x.apply(product.clone(), &[x.0.input(&[6, 2, 4]).transpose(&[1, 0, 2])]));
}

#[test]
fn any_chain_of_views_and_reshapes_keeps_its_result() {
    for_all(150, |random| {
        optimized(random.pick(&[false, true]), &[2, 3, 4, 2], &mut |mut x| {
            for _ in 0..6 {
                let (shape, count) = (x.1.ty.shape, x.1.ty.count());
                let mut order: Vec<usize> = (0..shape.len()).collect();
                (1..order.len()).for_each(|axis| order.swap(axis, random.between(0, axis)));
                let part = random.pick(&[1, 2, 3, 4].into_iter().filter(|part| count % part == 0).collect::<Vec<_>>());
                let reversed = |&len: &usize| Span { start: len - 1, step: -1, len };
                x = match random.between(0, 9) {
                    0 => x.reshape(&[part, 1, count / part]),
                    1 => x.reshape(&[count / part, part]),
                    2 => x + x.0.weight(&shape[random.between(0, shape.len())..]),
                    3 => x.apply(View::slice(&shape, &shape.iter().map(reversed).collect::<Vec<_>>()).unwrap(), &[]),
                    4 => x.reduce(Reduction::Max, &order[..1], true) - x,
                    _ => x.transpose(&order),
                };
            }
            x
        });
    });
}
