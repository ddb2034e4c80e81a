//! Softmax and normalization, which work along the last axis.

use super::common::{team, team_size, writing};
use crate::error::Result;
use crate::gpu::compiler::Compiler;
use crate::gpu::shader::{Access, Shader, wgsl};
use crate::graph::Tensor;
use crate::ops::normalize::{Norm, Normalize};
use crate::ops::softmax::Softmax;
use crate::tensor::Shape;

/// The expressions that shaders/rows.wgsl asks for.
struct RowFunctions<'a> {
    /// Of `x`.
    value: &'a str,
    /// Of `total`: the values' sum and maximum.
    center: &'a str,
    /// Of `v`, a value less the center.
    term: &'a str,
    /// Of `v`, of `center`, and of `spread`, the sum of the terms.
    result: &'a str,
}

fn writing_rows(compiler: &mut Compiler, y: &Tensor) -> Result<Shader> {
    writing(compiler, y, y.ty.shape.channels().is_multiple_of(4))
}

fn rows(compiler: &mut Compiler, mut shader: Shader, x: &Tensor, functions: RowFunctions) -> Result<()> {
    let RowFunctions { value, center, term, result } = functions;
    let length = x.ty.shape.channels();
    let rows = x.ty.count() / length;
    let members = team_size(&compiler.target, rows, length.div_ceil(4), 16);
    team(&mut shader, members, false);
    shader.read("data", &compiler.input(x)?, Access::in_runs(&[length])).sizes(&[("rows", rows), ("length", length)]);
    shader.add(&format!("fn value(at: vec4i) -> vec4f {{ let x = data_read(at); return {value}; }}"));
    shader.add(&format!("fn center_of(total: Total) -> f32 {{ return {center}; }}"));
    shader.add(&format!("fn term(v: vec4f) -> vec4f {{ return {term}; }}"));
    shader.add(&format!("fn result(v: vec4f, center: f32, spread: f32, at: vec4i) -> vec4f {{ return {result}; }}"));
    shader.add(wgsl!("rows"));
    compiler.dispatch(shader, rows * members)
}

pub fn softmax(compiler: &mut Compiler, op: &Softmax, x: &Tensor, y: &Tensor) -> Result<()> {
    let mut shader = writing_rows(compiler, y)?;
    // The maximum is taken off before the scaling, which would round large values and could overflow.
    shader.float("beta", op.beta.abs());
    let value = if op.beta < 0.0 { "-x" } else { "x" };
    let result = if op.log { "v * p.beta - log(spread)" } else { "exp(v * p.beta) / spread" };
    rows(compiler, shader, x, RowFunctions { value, center: "total.y", term: "exp(v * p.beta)", result })
}

pub fn normalize(compiler: &mut Compiler, op: &Normalize, inputs: &[Tensor], y: &Tensor) -> Result<()> {
    const INVERSE: &str = "inverseSqrt(spread / f32(p.length) + p.epsilon)";
    let mut shader = writing_rows(compiler, y)?;
    shader.float("epsilon", op.epsilon);
    let mut weights = Vec::new();
    for input in &inputs[1..] {
        let mut operand = compiler.input(input)?;
        operand.ty.shape = Shape::new(&[operand.ty.count()])?;
        weights.push(shader.broadcast(&operand, &y.ty.shape));
    }
    let gain = if op.gain { &weights[0] } else { "1" };
    let offset = if op.offset { &weights[weights.len() - 1] } else { "0" };
    let result = match op.norm {
        Norm::Layer | Norm::Rms => format!("v * {INVERSE} * {gain} + {offset}"),
        Norm::DistributedLayer => {
            format!("value(at) * ({INVERSE} * {gain}) + ({offset} - center * ({INVERSE} * {gain}))")
        }
        Norm::L2 => format!("v / max(sqrt(spread), p.epsilon) * {gain} + {offset}"),
    };
    let center = if matches!(op.norm, Norm::Layer | Norm::DistributedLayer) { "total.x / f32(p.length)" } else { "0" };
    rows(compiler, shader, &inputs[0], RowFunctions { value: "x", center, term: "v * v", result: &result })
}
