//! Joins nodes before they are lowered: above all those in which a quantizer spells out one integer product, so that
//! its weights are packed as they are.
//!
//! Only the last node of a pattern is replaced. The others go if nothing else reads them.

use super::draft::{Draft, DraftNode};
use super::order::Writers;
use crate::onnx::attributes::Attributes;
use std::collections::{HashMap, HashSet};

const FLOAT32: i64 = 1;
const FLOAT16: i64 = 10;

struct Nodes<'a> {
    nodes: &'a [DraftNode],
    writers: &'a Writers,
    quantizers: &'a Quantizers,
}

/// For the first output of each `DynamicQuantizeLinear`, its input, its scale and its zero point. A product in a branch
/// may read one from the graph around it.
pub type Quantizers = HashMap<usize, [usize; 3]>;

pub fn fuse(draft: &mut Draft, quantizers: &Quantizers) {
    keep_precision(draft);
    let writers = Writers::of(draft);
    for index in 0..draft.nodes.len() {
        let nodes = Nodes { nodes: &draft.nodes, writers: &writers, quantizers };
        let last = &draft.nodes[index];
        let fused = match last.name() {
            "Mul" => nodes.dynamic_product(last),
            "MatMul" => nodes.product_by_quantized_weights(last),
            "QuantizeLinear" => nodes.quantized_product(last),
            "Gather" => nodes.dimension(last),
            "Unsqueeze" => nodes.listed_dimension(last),
            "SequenceAt" => nodes.part_of_split(last),
            "ConcatFromSequence" => nodes.concat(last),
            _ => None,
        };
        if let Some(fused) = fused {
            draft.nodes[index] = DraftNode { outputs: last.outputs.clone(), ..fused };
        }
    }
}

/// Has an `If` write what is only an `Identity` of its result. A branch that is interpreted then hands its cache on.
pub fn forward_branch_results(draft: &mut Draft) {
    let mut reads: HashMap<usize, usize> = HashMap::new();
    for tensor in draft.nodes.iter().flat_map(DraftNode::reads).chain(draft.outputs.iter().copied()) {
        *reads.entry(tensor).or_default() += 1;
    }
    // For each result of an `If`, the node's index and the result's position.
    let mut results: HashMap<usize, [usize; 2]> = HashMap::new();
    for index in 0..draft.nodes.len() {
        let node = &draft.nodes[index];
        if node.name() == "If" {
            results.extend(node.outputs.iter().enumerate().map(|(position, &own)| (own, [index, position])));
        } else if let ("Identity", &[Some(input)], &[output]) = (node.name(), &node.inputs[..], &node.outputs[..])
            && let Some(&[writer, position]) = results.get(&input).filter(|_| reads[&input] == 1)
        {
            draft.nodes[writer].outputs[position] = output;
            draft.nodes[index].outputs.clear();
            results.insert(output, [writer, position]);
        }
    }
}

/// Arithmetic on halves is computed in float32, so a cast to half that feeds nothing else need not round either.
fn keep_precision(draft: &mut Draft) {
    const ARITHMETIC: [&str; 9] = ["Add", "Conv", "Div", "Gemm", "MatMul", "Mul", "Softmax", "Sub", "Where"];
    let mut must_round: HashSet<usize> = draft.outputs.iter().copied().collect();
    for node in &draft.nodes {
        match node.name() {
            // These read no values, or only those of the first input.
            "Shape" | "Size" => {}
            "CastLike" => must_round.extend(node.input(0)),
            name if ARITHMETIC.contains(&name) => {}
            _ => must_round.extend(node.reads()),
        }
    }
    for node in draft.nodes.iter_mut().filter(|node| node.name() == "Cast") {
        let gives_half = node.attributes().is_some_and(|own| own.int("to", 0) == FLOAT16);
        if gives_half && !node.outputs.iter().any(|output| must_round.contains(output)) {
            node.work = DraftNode::new("Cast", Attributes::of_ints(&[("to", FLOAT32)]), Vec::new(), Vec::new()).work;
        }
    }
}

/// A node of another operator, with the attributes and the position of `like`.
fn renamed(like: &DraftNode, name: &str, inputs: Vec<Option<usize>>) -> Option<DraftNode> {
    Some(DraftNode { position: like.position, ..DraftNode::new(name, like.attributes()?.clone(), inputs, Vec::new()) })
}

impl Nodes<'_> {
    /// The node whose first output is the node's input, if it is of that operator.
    fn source(&self, node: &DraftNode, input: usize, name: &str) -> Option<&DraftNode> {
        let tensor = node.input(input)?;
        Some(&self.nodes[self.writers.get(tensor)?])
            .filter(|source| source.name() == name && source.outputs[0] == tensor)
    }

    /// `float(product(q, weights)) * (scale * weights_scale)`, where `q` and `scale` are `x` quantized dynamically.
    /// A convolution may have a bias added to it, in steps of the sum, before the cast.
    fn dynamic_product(&self, last: &DraftNode) -> Option<DraftNode> {
        let side = (0..2).find(|&side| self.source(last, side, "Cast").is_some())?;
        let (cast, scales) = (self.source(last, side, "Cast")?, self.source(last, 1 - side, "Mul")?);
        let sum = self.source(cast, 0, "Add");
        let matmul = self.source(cast, 0, "MatMulInteger").map(|node| (node, "DynamicQuantizeMatMul"));
        let conv = || Some((self.source(sum.unwrap_or(cast), 0, "ConvInteger")?, "DynamicQuantizeConv"));
        let (product, name) = matmul.or_else(conv)?;
        let &[x, scale, zero_point] = self.quantizers.get(&product.input(0)?)?;
        let scale_side = (0..2).find(|&side| scales.input(side) == Some(scale))?;
        let fits = product.input(2) == Some(zero_point) && cast.attributes()?.int("to", 0) == FLOAT32;
        let mut inputs = vec![Some(x), product.input(1), scales.input(1 - scale_side), product.input(3)];
        if let Some(sum) = sum {
            inputs.extend([sum.input(1), last.input(1 - side)]);
        }
        renamed(product, name, inputs).filter(|_| fits)
    }

    /// A product whose operands are dequantized, and whose result is quantized: the QDQ form.
    fn quantized_product(&self, last: &DraftNode) -> Option<DraftNode> {
        let relu = self.source(last, 0, "Relu");
        let forms = [("Conv", "QDQConv"), ("MatMul", "QDQMatMul"), ("Gemm", "QDQGemm")];
        let with_name =
            |(name, fused): (&str, &'static str)| Some((self.source(relu.unwrap_or(last), 0, name)?, fused));
        let (product, name) = forms.into_iter().find_map(with_name)?;
        let dequantized = |input: usize| self.source(product, input, "DequantizeLinear");
        let (x, weights, bias) = (dequantized(0)?, dequantized(1)?, dequantized(2));
        let is_plain = |node: &DraftNode| node.attributes().is_some_and(|own| !own.flag("block_size"));
        // Without a zero point, the output's type would have to come from an attribute.
        last.input(2).filter(|_| [x, weights, last].into_iter().all(is_plain) && bias.is_none_or(is_plain))?;
        let mut inputs: Vec<Option<usize>> =
            [x, weights].iter().flat_map(|node| [0, 1, 2].map(|at| node.input(at))).collect();
        inputs.extend([last.input(1), last.input(2)]);
        inputs.extend(bias.map_or([product.input(2), None, None], |bias| [0, 1, 2].map(|at| bias.input(at))));
        let axis = |node: &DraftNode| node.attributes().map_or(1, |own| own.int("axis", 1));
        let axes =
            [("x_axis", axis(x)), ("w_axis", axis(weights)), ("y_axis", axis(last)), ("relu", relu.is_some().into())];
        let attributes = Attributes([product.attributes()?.0.clone(), Attributes::of_ints(&axes).0].concat());
        Some(DraftNode { position: product.position, ..DraftNode::new(name, attributes, inputs, Vec::new()) })
    }

    /// Only the weights are dequantized. If the data is too, the product is left for `quantized_product`.
    fn product_by_quantized_weights(&self, last: &DraftNode) -> Option<DraftNode> {
        let weights = self.source(last, 1, "DequantizeLinear")?;
        let inputs = vec![last.input(0), weights.input(0), weights.input(1), weights.input(2)];
        let fused = DraftNode { position: last.position, ..renamed(weights, "DequantizeMatMul", inputs)? };
        self.source(last, 0, "DequantizeLinear").is_none().then_some(fused)
    }

    /// Exporters spell out each length that a reshape keeps, in more nodes than the layers have.
    fn dimension(&self, last: &DraftNode) -> Option<DraftNode> {
        let shape =
            self.source(last, 0, "Shape").filter(|shape| shape.attributes().is_some_and(|own| own.0.is_empty()))?;
        renamed(last, "Dimension", vec![shape.input(0), last.input(1)])
    }

    fn listed_dimension(&self, last: &DraftNode) -> Option<DraftNode> {
        let dimension = self
            .source(last, 0, "Dimension")
            .filter(|own| own.attributes().is_some_and(|own| own.int("axis", 0) == 0))?;
        renamed(last, "ListedDimension", vec![dimension.input(0), dimension.input(1), last.input(1)])
    }

    /// This and the next need no sequence, so the tensors may differ in shape.
    fn part_of_split(&self, last: &DraftNode) -> Option<DraftNode> {
        let split = self.source(last, 0, "SplitToSequence")?;
        renamed(split, "SplitAt", vec![split.input(0), split.input(1), last.input(1)])
    }

    fn concat(&self, last: &DraftNode) -> Option<DraftNode> {
        renamed(last, "Concat", self.source(last, 0, "SequenceConstruct")?.inputs.clone())
    }
}
