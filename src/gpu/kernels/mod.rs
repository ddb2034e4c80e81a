//! The shader for each operator, a file for each kind.

mod elementwise;
mod epilogue;
mod movement;
mod product;
mod reduction;
mod rows;
mod tiling;

pub use epilogue::shed_stages;

use super::Target;
use super::compiler::Compiler;
use super::shader::{Access, Operand, Shader, WORKGROUP, wgsl};
use crate::graph::passes::Pass;
use crate::graph::{Node, Tensor};
use crate::ops::Op;
use crate::ops::window::WindowAxis;
use crate::{bail, error::Result};

const QUANTIZED: &str = "it computes with quantized integers, which only the CPU does";

/// Whether there are shaders for what a pass makes.
pub fn suits(pass: Pass) -> bool {
    !matches!(pass, Pass::Bottlenecks | Pass::Winograd)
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

/// A shader that writes `output`.
fn writing(compiler: &mut Compiler, output: &Tensor, whole_quads: bool) -> Result<Shader> {
    let mut shader = Shader::default();
    shader.write(&compiler.output(output, whole_quads)?, whole_quads);
    Ok(shader)
}

/// Runs the shader's `compute` for each quad of `count` elements.
fn map(compiler: &mut Compiler, mut shader: Shader, count: usize) -> Result<()> {
    shader.sizes(&[("count", count), ("quads", count.div_ceil(4))]).add(wgsl!("map"));
    compiler.dispatch(shader, count.div_ceil(4))
}

/// About as many invocations as keep a GPU busy.
const ENOUGH_INVOCATIONS: usize = 8192;

/// How many invocations should share each loop of `steps`: enough to fill a GPU with these `loops`, and `least` if they can.
fn team_size(target: &Target, loops: usize, steps: usize, least: usize) -> usize {
    let (mut size, most) = (1, if target.is_software { 1 } else { WORKGROUP });
    while size < most && steps >= 8 * size && (size < least || loops.saturating_mul(size) < ENOUGH_INVOCATIONS) {
        size *= 4;
    }
    size
}

/// Adds shaders/team.wgsl, and `team_total`.
fn team(shader: &mut Shader, size: usize, spread: bool) {
    const ALONE: &str = "fn team_total(id: i32, own: Total) -> Total { return own; }";
    shader.constant("TEAM", size).constant("SPREAD", spread).add(wgsl!("team"));
    shader.add(if size > 1 { wgsl!("team_total") } else { ALONE });
}

/// Adds shaders/window.wgsl for an image of height and width `input`, and an output of `output`.
fn window(shader: &mut Shader, window_axes: &[WindowAxis; 2], input: &[usize], output: &[usize], transposed: bool) {
    let [down, across] = window_axes;
    shader.sizes(&[("input_y", input[0]), ("input_x", input[1]), ("output_y", output[0]), ("output_x", output[1])]);
    shader.sizes(&[("stride_y", down.stride), ("dilation_y", down.dilation), ("padding_y", down.padding)]);
    shader.sizes(&[("stride_x", across.stride), ("dilation_x", across.dilation), ("padding_x", across.padding)]);
    shader.constant("TRANSPOSED", transposed).add(wgsl!("window"));
}
