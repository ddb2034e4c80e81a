//! The pass that joins element-wise operators on large tensors, on against off.

use crate::support::{test, *};
use whippet::ops::binary::{Binary, Function};
use whippet::ops::unary::{self, Unary};

/// Checks that the pass changes no bit, and gives the operators that are left.
fn compare(graph: Graph, inputs: &[Data]) -> Vec<&'static str> {
    let mut joined = graph.clone();
    optimize(&mut joined, &|pass| pass == Pass::Chains).unwrap();
    let nodes = joined.nodes.clone();
    let (on, off) = (run_graph(joined, inputs).unwrap(), run_graph(graph, inputs).unwrap());
    assert_close(&on[0].values(), &off[0].values(), 0.0, &nodes);
    nodes.iter().map(|node| node.op.name()).collect()
}

#[test]
fn chains_keep_results() {
    let mut chains = 0;
    for_each([[2, 11_000, 3], [4, 128, 128], [3, 17, 1501]], 8, |random, dims| {
        let mut graph = Graph::default();
        let mut inputs = vec![random.floats(&dims)];
        // A first step that stays apart puts the data in the arena, where a chain may work in place.
        let first = graph.input(inputs[0].ty, false);
        let mut values = vec![graph.flip(first, 0).unwrap()];
        for _ in 0..random.between(2, 7) {
            let x = *values.last().unwrap();
            let function = random.pick(&[Function::Add, Function::Sub, Function::Mul, Function::Div, Function::Pow]);
            let own_dims = random.pick(&[&[][..], &dims[2..], &[1, 1, dims[2]], &dims, &[dims[1], 1]]).to_vec();
            inputs.push(random.floats(&own_dims));
            let operand = graph.input(inputs.last().unwrap().ty, false);
            let earlier = random.pick(&values);
            let (op, operands): (Op, _) = match random.between(0, 4) {
                0 => (Unary { function: unary::Function::Sin, params: [0.0; 2] }.into(), vec![x]),
                1 => (Binary::new(function).into(), vec![earlier, x]),
                _ => (Binary::new(function).into(), random.pick(&[vec![x, operand], vec![operand, x]])),
            };
            values.push(graph.apply(op, &operands).unwrap());
        }
        graph.outputs = vec![graph.flip(*values.last().unwrap(), 0).unwrap()];
        chains += usize::from(compare(graph, &inputs).contains(&"Chain"));
    });
    assert!(chains >= 12, "{chains}");
}

#[test]
fn a_small_tensor_is_left_alone() {
    for (len, expected) in [(100, &["Binary", "Unary"][..]), (100_000, &["Chain"])] {
        let (mut graph, x) = (Graph::default(), Random::seeded(1).floats(&[len]));
        let input = graph.input(x.ty, false);
        let doubled = graph.add(input, input).unwrap();
        graph.outputs = vec![graph.unary(unary::Function::Tanh, doubled).unwrap()];
        assert_eq!(compare(graph, &[x]), expected);
    }
}
