//! The shader for each operator, a file for each kind.

mod common;
mod elementwise;
mod epilogue;
mod movement;
mod product;
mod reduction;
mod rows;
mod tiling;

pub use epilogue::shed_stages;

use super::compiler::Compiler;
use super::shader::{Access, Operand, Shader, wgsl};
use crate::graph::Node;
use crate::graph::passes::Pass;
use crate::ops::Op;
use crate::{bail, error::Result};
use common::QUANTIZED;

/// Whether there are shaders for what a pass makes.
pub fn suits(pass: Pass) -> bool {
    !matches!(pass, Pass::Attention | Pass::Chains | Pass::Bottlenecks | Pass::Winograd)
}

pub fn add(compiler: &mut Compiler, node: &Node) -> Result<()> {
    let (inputs, output) = (&node.inputs[..], &node.outputs[0]);
    if node.outputs.iter().all(|output| output.ty.count() == 0) {
        return Ok(());
    }
    match &node.op {
        Op::ArgMax(op) => reduction::argmax(compiler, op, &inputs[0], output),
        Op::Binary(_) | Op::Cast(_) | Op::Dequantize(_) | Op::Prelu(_) | Op::Select(_) | Op::Unary(_) => {
            elementwise::add(compiler, node)
        }
        Op::Concat(op) => movement::concat(compiler, op.axis, inputs, output),
        Op::Conv(op) => product::conv(compiler, op, inputs, output),
        Op::Depthwise(op) => product::depthwise(compiler, op, inputs, output),
        Op::DynamicSlice(op) => movement::dynamic_slice(compiler, op, node),
        Op::Gather(op) => movement::gather(compiler, op, node),
        Op::GatherNd(_) => movement::gather_nd(compiler, node),
        Op::Lookup(_) | Op::Quantize(_) => bail!(Unsupported, "{QUANTIZED}"),
        Op::Lrn(op) => reduction::lrn(compiler, op, &inputs[0], output),
        Op::MatMul(op) => product::matmul(compiler, op, inputs, output),
        Op::Normalize(op) => rows::normalize(compiler, op, inputs, output),
        Op::OneHot(op) => movement::one_hot(compiler, op, inputs, output),
        Op::Pad(op) => movement::pad(compiler, op, inputs, output),
        Op::Pool(op) => reduction::pool(compiler, op, &inputs[0], output),
        Op::Reduce(op) => reduction::reduce(compiler, op, &inputs[0], output),
        Op::Resize(op) => movement::resize(compiler, op, &inputs[0], output),
        Op::Softmax(op) => rows::softmax(compiler, op, &inputs[0], output),
        Op::TransposeConv(op) => product::transpose_conv(compiler, op, inputs, output),
        Op::View(op) => movement::view(compiler, op, &inputs[0], output),
        op => bail!(Unsupported, "there is no shader for {}", op.name()),
    }
}

/// Makes a run fail if an int64 input has a value beyond 32 bits. The fault's bound is then -1, and its origin `index`.
pub fn check_narrow(compiler: &mut Compiler, index: usize, input: &Operand) -> Result<()> {
    let mut shader = Shader::default();
    shader.read("x", input, Access::Quad).faults(index).constant("TOO_WIDE", -1);
    shader.sizes(&[("count", input.ty.count())]).add(wgsl!("narrow"));
    compiler.dispatch(shader, input.ty.count())
}
