//! Attention in the spellings of exporters, with the pass against without it, and the parts that the GPU gets.

use crate::sketch::{Sketch, Term};
use crate::support::{test, *};
use whippet::ops::epilogue::{Epilogue, Hybrid};
use whippet::ops::matmul::MatMul;
use whippet::ops::reduce::Reduction;
use whippet::ops::select::Select;
use whippet::ops::softmax::Softmax;
use whippet::ops::unary::Function::{IsNan, Tanh};
use whippet::ops::view::View;

const SWAP: [usize; 4] = [0, 2, 1, 3];

/// Checks that the passes keep the result, and leave these operators.
#[track_caller]
fn becomes(names: &str, build: impl for<'a> Fn(&'a Sketch) -> Term<'a>) {
    let sketch = Sketch::new(false);
    let (mut graph, inputs) = sketch.finish(build(&sketch));
    let expected = run_graph(graph.clone(), &inputs).unwrap().remove(0);
    optimize(&mut graph, &|_| true).unwrap();
    assert_eq!(graph.nodes.iter().map(|node| node.op.name()).collect::<Vec<_>>().join(" "), names);
    let got = run_graph(graph, &inputs).unwrap().remove(0);
    assert_eq!(got.ty, expected.ty);
    assert_close(&got.values(), &expected.values(), 1e-4, &names);
}

fn times<'a>(a: Term<'a>, b: Term, transposed: bool) -> Term<'a> {
    a.apply(MatMul { transposed, hybrid: Hybrid::Widen, epilogue: Epilogue::default() }, &[b])
}

fn softmax(x: Term) -> Term {
    x.apply(Softmax { beta: 1.0, log: false }, &[])
}

fn broadcast<'a>(x: Term<'a>, dims: &[usize]) -> Term<'a> {
    x.apply(View::broadcast(&x.1.ty.shape, &Shape::new(dims).unwrap()).unwrap(), &[])
}

/// Two sequences, whose heads have 8 channels.
fn heads(sketch: &Sketch, len: usize, count: usize) -> Term<'_> {
    sketch.input(&[2, len, count, 8]).transpose(&SWAP)
}

/// For 5 queries and 7 keys. The first query has none set.
fn flags(sketch: &Sketch) -> Term<'_> {
    let flags: Vec<u8> = (0..35).map(|at| u8::from(at % 7 < at / 7)).collect();
    sketch.input_of(Data::new(DType::Bool, &[5, 7], &flags))
}

#[test]
fn berts_spelling_is_one_step() {
    becomes("Attention", |s| {
        let scores = times(heads(s, 5, 3), s.input(&[2, 7, 3, 8]).transpose(&[0, 2, 3, 1]), false);
        let weights = softmax(scores / scores.scalar(8f32.sqrt()) + s.input(&[2, 1, 1, 7]));
        times(weights, heads(s, 7, 3), false).transpose(&SWAP)
    });
}

#[test]
fn the_batch_and_the_heads_may_be_one_axis() {
    for is_masked in [false, true] {
        becomes("Attention", |s| {
            let [queries, keys, values] = [5, 7, 7].map(|len| heads(s, len, 3).reshape(&[6, len, 8]));
            let mut scores = times(queries, keys.transpose(&[0, 2, 1]), false);
            if is_masked {
                scores = (scores.reshape(&[2, 3, 5, 7]) + s.input(&[2, 1, 5, 7])).reshape(&[6, 5, 7]);
            }
            times(softmax(scores), values, false).reshape(&[2, 3, 5, 8]).transpose(&SWAP)
        });
    }
}

#[test]
fn repeated_heads_and_scaled_operands_are_taken_in() {
    becomes("Attention", |s| {
        let repeated = || broadcast(heads(s, 7, 2).reshape(&[2, 2, 1, 7, 8]), &[2, 2, 3, 7, 8]).reshape(&[2, 6, 7, 8]);
        let (queries, keys) = (heads(s, 5, 6), repeated().transpose(&[0, 1, 3, 2]));
        let scores = times(queries * queries.scalar(0.6), keys * keys.scalar(0.6), false);
        times(softmax(s.input(&[6, 5, 7]) + scores), repeated(), false).transpose(&SWAP)
    });
}

#[test]
fn groups_may_be_rows_and_scores_may_be_capped() {
    becomes("Attention", |s| {
        let scores = times(s.input(&[2, 2, 15, 8]), s.input(&[2, 2, 7, 8]), true).reshape(&[2, 6, 5, 7]);
        let capped = (scores / scores.scalar(30.0)).of(Tanh) * scores.scalar(30.0);
        times(softmax(capped + s.input(&[5, 7])).reshape(&[2, 2, 15, 7]), s.input(&[2, 2, 7, 8]), false)
    });
}

#[test]
fn rows_that_are_wholly_masked_keep_their_values() {
    for (fill, is_kept, clears_nan) in [
        (f32::MIN, true, false),
        (f32::NEG_INFINITY, true, false),
        (f32::NEG_INFINITY, true, true),
        (-1e4, false, false),
    ] {
        becomes("Attention", |s| {
            let scores = times(heads(s, 5, 3), heads(s, 7, 1), true);
            let sides = if is_kept { [scores, scores.scalar(fill)] } else { [scores.scalar(fill), scores] };
            let mut weights = softmax(flags(s).apply(Select, &sides));
            if clears_nan {
                weights = weights.of(IsNan).apply(Select, &[weights.scalar(0.0), weights]);
            }
            times(weights, heads(s, 7, 1), false)
        });
    }
}

#[test]
fn what_only_looks_like_attention_stays() {
    becomes("MatMul Softmax MatMul", |s| {
        let scores = times(s.input(&[2, 5, 8]), s.input(&[2, 7, 8]), true) + s.input(&[7]);
        times(softmax(scores * scores.scalar(0.5)), s.input(&[2, 7, 8]), false)
    });
    becomes("MatMul Softmax MatMul", |s| {
        let weights = softmax(times(s.input(&[2, 5, 8]), s.input(&[2, 7, 8]), true).reshape(&[2, 35]));
        times(weights.reshape(&[2, 5, 7]), s.input(&[2, 7, 8]), false)
    });
    becomes("MatMul Softmax MatMul", |s| {
        let weights = softmax(times(s.input(&[2, 3, 5, 8]), s.input(&[1, 3, 7, 8]), true));
        times(weights, s.input(&[1, 3, 7, 8]), false)
    });
}

#[test]
fn few_rows_need_no_packs_where_the_weights_are_read_again() {
    for (rows, keys) in [(1, 32), (1, 33), (2, 34), (2, 35)] {
        becomes("RowProduct Softmax RowProduct Reduce Binary", |s| {
            let weights = softmax(times(s.input(&[3, rows, 20]), s.input(&[3, keys, 20]), true));
            times(weights, s.input(&[3, keys, 12]), false) + weights.by_row(Reduction::Max)
        });
    }
}

/// Checks that the operator's parts give the same.
pub fn check_parts(op: impl Into<Op>, inputs: &[Data], tolerance: f32) {
    let (op, mut graph) = (op.into(), Graph::default());
    let tensors: Vec<Tensor> = inputs.iter().map(|input| graph.input(input.ty, false)).collect();
    graph.outputs = vec![graph.apply(op.clone(), &tensors).unwrap()];
    let expected = run_graph(graph.clone(), inputs).unwrap().remove(0);
    graph.take_apart().unwrap();
    assert!(graph.nodes.iter().all(|node| node.op != op));
    let got = run_graph(graph, inputs).unwrap().remove(0);
    assert_eq!(got.ty, expected.ty);
    assert_close(&got.values(), &expected.values(), tolerance, &op);
}
