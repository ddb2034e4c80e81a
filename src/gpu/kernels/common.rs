//! What the shaders of several operators have in common.

use crate::error::Result;
use crate::gpu::Target;
use crate::gpu::compiler::Compiler;
use crate::gpu::shader::{Shader, WORKGROUP, wgsl};
use crate::graph::Tensor;
use crate::ops::window::WindowAxis;

pub const QUANTIZED: &str = "it computes with quantized integers, which only the CPU does";

/// A shader that writes `output`.
pub fn writing(compiler: &mut Compiler, output: &Tensor, whole_quads: bool) -> Result<Shader> {
    let mut shader = Shader::default();
    shader.write(&compiler.output(output, whole_quads)?, whole_quads);
    Ok(shader)
}

/// Runs the shader's `compute` for each quad of `count` elements.
pub fn map(compiler: &mut Compiler, mut shader: Shader, count: usize) -> Result<()> {
    shader.sizes(&[("count", count), ("quads", count.div_ceil(4))]).add(wgsl!("map"));
    compiler.dispatch(shader, count.div_ceil(4))
}

/// About as many invocations as keep a GPU busy.
pub const ENOUGH_INVOCATIONS: usize = 8192;

/// How many invocations should share each loop of `steps`: enough to fill a GPU with these `loops`, and `least` if they can.
pub fn team_size(target: &Target, loops: usize, steps: usize, least: usize) -> usize {
    let (mut size, most) = (1, if target.is_software { 1 } else { WORKGROUP });
    while size < most && steps >= 8 * size && (size < least || loops.saturating_mul(size) < ENOUGH_INVOCATIONS) {
        size *= 4;
    }
    size
}

/// Adds shaders/team.wgsl, and `team_total`.
pub fn team(shader: &mut Shader, size: usize, spread: bool) {
    const ALONE: &str = "fn team_total(id: i32, own: Total) -> Total { return own; }";
    shader.constant("TEAM", size).constant("SPREAD", spread).add(wgsl!("team"));
    shader.add(if size > 1 { wgsl!("team_total") } else { ALONE });
}

/// Adds shaders/window.wgsl for an image of height and width `input`, and an output of `output`.
pub fn window(shader: &mut Shader, window_axes: &[WindowAxis; 2], input: &[usize], output: &[usize], transposed: bool) {
    let [down, across] = window_axes;
    shader.sizes(&[("input_y", input[0]), ("input_x", input[1]), ("output_y", output[0]), ("output_x", output[1])]);
    shader.sizes(&[("stride_y", down.stride), ("dilation_y", down.dilation), ("padding_y", down.padding)]);
    shader.sizes(&[("stride_x", across.stride), ("dilation_x", across.dilation), ("padding_x", across.padding)]);
    shader.constant("TRANSPOSED", transposed).add(wgsl!("window"));
}
