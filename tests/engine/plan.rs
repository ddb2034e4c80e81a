//! What a plan shares: aliases, and results written in place.

use crate::support::{test, *};
use whippet::ops::binary::{Binary, Function};
use whippet::ops::lookup::Lookup;
use whippet::ops::prelu::Prelu;
use whippet::ops::unary::{self, Unary};
use whippet::ops::view::{Span, View};

fn rows(graph: &mut Graph, x: Tensor, start: usize, len: usize) -> Tensor {
    let spans = [Span { start, step: 1, len }, Span { start: 0, step: 1, len: x.ty.shape[1] }];
    graph.apply(View::slice(&x.ty.shape, &spans).unwrap(), &[x]).unwrap()
}

fn negate(graph: &mut Graph, x: Tensor) -> Tensor {
    graph.apply(Unary::new(unary::Function::Neg), &[x]).unwrap()
}

/// Adds a node that reads recent values, some of which are then never read again.
fn add_node(random: &mut Random, graph: &mut Graph, values: &[Tensor], table: Tensor) -> Tensor {
    let x = random.pick(&values[values.len().saturating_sub(3)..]);
    let height = x.ty.shape[0];
    let fitting: Vec<Tensor> = values.iter().copied().filter(|y| [1, height].contains(&y.ty.shape[0])).collect();
    let y = random.pick(&fitting);
    let output = x.ty.quant;
    let (op, inputs): (Op, _) = match (random.between(0, 5), output) {
        (0 | 1, _) => {
            let start = random.between(0, height - 1);
            return rows(graph, x, start, random.pick(&[height - start, 1]));
        }
        (2, None) => return negate(graph, x),
        (3, None) => (Prelu.into(), [x, y]),
        (2, Some(_)) => (Lookup.into(), [x, table]),
        _ => {
            let function = random.pick(&[Function::Sub, Function::Mul]);
            (Binary { output, ..Binary::new(function) }.into(), random.pick(&[[x, y], [y, x]]))
        }
    };
    graph.apply(op, &inputs).unwrap()
}

#[test]
fn sharing_memory_changes_no_result() {
    for_each([DType::F32, DType::I8], 200, |random, dtype| {
        let dims = [random.between(1, 9), random.pick(&[16, 32, 3, 4, 200])];
        let data =
            if dtype == DType::F32 { random.floats(&dims) } else { random.bytes(dtype, &dims).quantized(0.02, 3) };
        let table = random.bytes(DType::I8, &[256]).quantized(0.02, 3);
        let seed = random.bits();
        // On a constant, each node runs alone into a buffer of its own.
        let [planned, folded] = [false, true].map(|is_constant| {
            let random = &mut Random::seeded(seed);
            let mut graph = Graph::default();
            let table = graph.constant(table.ty, table.storage().into());
            let first =
                if is_constant { graph.constant(data.ty, data.storage().into()) } else { graph.input(data.ty, false) };
            let mut values = vec![first];
            for _ in 0..12 {
                values.push(add_node(random, &mut graph, &values, table));
            }
            graph.outputs = vec![values[12], values[11], random.pick(&values)];
            run_graph(graph, std::slice::from_ref(&data)).unwrap()
        });
        assert!(planned == folded);
    });
}

#[test]
fn slices_and_element_wise_results_take_no_more_memory() {
    let mut graph = Graph::default();
    let x = graph.input(TensorType::new(DType::F32, &[10, 64]).unwrap(), false);
    let x = rows(&mut graph, x, 2, 8);
    let mut y = negate(&mut graph, x);
    y = negate(&mut graph, y);
    y = graph.apply(Binary::new(Function::Mul), &[x, y]).unwrap();
    let halves = [0, 4].map(|start| rows(&mut graph, y, start, 4));
    graph.outputs = vec![graph.apply(Binary::new(Function::Add), &halves).unwrap()];
    assert_eq!(Plan::new(graph).unwrap().arena_bytes(), 8 * 64 * 4);
}

#[test]
fn a_small_slice_does_not_keep_a_large_value() {
    let mut graph = Graph::default();
    let x = graph.input(TensorType::new(DType::F32, &[100, 64]).unwrap(), false);
    let slices = [0, 1, 2, 3].map(|row| {
        let whole = negate(&mut graph, x);
        rows(&mut graph, whole, row, 1)
    });
    graph.outputs = slices.map(|slice| negate(&mut graph, slice)).to_vec();
    assert_eq!(Plan::new(graph).unwrap().arena_bytes(), 104 * 64 * 4);
}
