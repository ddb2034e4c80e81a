//! Chooses Winograd's algorithm for the dense 3 by 3 convolutions that gain from it.

use crate::graph::Graph;
use crate::ops::Op;
use crate::ops::winograd::Winograd;

pub fn choose(graph: &mut Graph) {
    // An int32 image with float weights gives a float convolution and a cast, which needs whole sums to be exact.
    // Direct sums are, up to 2^24, while Winograd's larger intermediates round sooner.
    let mut is_cast = vec![false; graph.values.len()];
    for node in graph.nodes.iter().filter(|node| matches!(node.op, Op::Cast(_))) {
        is_cast[node.inputs[0].id] = true;
    }
    for node in &mut graph.nodes {
        if let Op::Conv(conv) = &node.op
            && !is_cast[node.outputs[0].id]
            && Winograd::suits(conv, &node.inputs[0].ty, &node.inputs[1].ty)
        {
            node.op = Winograd(conv.clone()).into();
        }
    }
}
