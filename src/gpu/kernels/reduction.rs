//! Kernels that combine many elements into each of theirs.

use super::elementwise::clamped;
use super::{QUANTIZED, map, team, window, writing};
use crate::error::Result;
use crate::gpu::compiler::Compiler;
use crate::gpu::shader::{Access, Shader, wgsl};
use crate::graph::Tensor;
use crate::kernels::copy::{Axis, simplify};
use crate::ops::Named;
use crate::ops::argmax::ArgMax;
use crate::ops::lrn::Lrn;
use crate::ops::normalize::{Norm, Normalize};
use crate::ops::pool::{Pool, Pooling};
use crate::ops::reduce::{Reduce, Reduction};
use crate::ops::softmax::Softmax;
use crate::tensor::{DType, Shape};
use crate::{bail, ensure};

/// Runs shaders/fold.wgsl. `combine` is an expression of `a` and `b`, and `finish` one of `total` and `origin`.
fn fold(
    compiler: &mut Compiler,
    mut shader: Shader,
    y: &Tensor,
    steps: usize,
    [combine, finish]: [&str; 2],
) -> Result<()> {
    let (count, quads) = (y.ty.count(), y.ty.count().div_ceil(4));
    let team = team(&mut shader, quads, steps);
    shader
        .sizes(&[("count", count), ("quads", quads), ("steps", steps)])
        .add("alias Total = Value;")
        .add(wgsl!("fold"));
    shader.add(&format!("fn combine(a: Total, b: Total) -> Total {{ return {combine}; }}"));
    shader.add(&format!("fn finish(total: Total, origin: Origin) -> Value {{ return {finish}; }}"));
    compiler.dispatch(shader, quads * team)
}

pub fn reduce(compiler: &mut Compiler, op: &Reduce, x: &Tensor, y: &Tensor) -> Result<()> {
    use Reduction::*;
    ensure!(op.output.is_none(), Unsupported, "{QUANTIZED}");
    let (mut kept, mut reduced) = (Vec::new(), Vec::new());
    for (index, (&len, stride)) in x.ty.shape.iter().zip(x.ty.shape.strides()).enumerate() {
        if op.axes.contains(&index) { &mut reduced } else { &mut kept }.push(Axis { len, stride: stride as isize });
    }
    let steps: usize = reduced.iter().map(|axis| axis.len).product();
    ensure!(steps > 0, Unsupported, "it reduces an empty axis");
    let (combine, identity) = match (op.function, x.ty.dtype) {
        (Max | Any, _) => ("max(a, b)", f32::NEG_INFINITY),
        (Min | All, _) => ("min(a, b)", f32::INFINITY),
        (Sum, DType::F32 | DType::I32) | (Mean, DType::F32) => ("a + b", 0.0),
        (Prod, DType::F32 | DType::I32) => ("a * b", 1.0),
        (function, dtype) => bail!(Unsupported, "there is no shader for {} of {dtype}", function.name()),
    };
    let mut shader = writing(compiler, y, true)?;
    let (input, kept) = (compiler.input(x)?, simplify(&kept));
    let bits = if input.format.is_float() { identity.to_bits() } else { identity as i32 as u32 };
    shader.parameter("identity", input.format.scalar, &[bits]);
    // Only if whole quads of channels are kept is every step a multiple of four.
    let access = match kept.last() {
        None => Access::Same,
        Some(&Axis { len, stride: 1 }) => Access::in_runs(&[len]),
        Some(_) => Access::Scattered,
    };
    shader.read("x", &input, access).strided("locate", &kept).strided("along", &simplify(&reduced));
    shader.add("alias Origin = vec4i;");
    shader.add("fn term(origin: Origin, step: i32) -> Value { return x_read(origin + along(vec4(step))); }");
    fold(compiler, shader, y, steps, [combine, if op.function == Mean { "total / f32(p.steps)" } else { "total" }])
}

pub fn pool(compiler: &mut Compiler, op: &Pool, x: &Tensor, y: &Tensor) -> Result<()> {
    ensure!(x.ty.dtype == DType::F32, Unsupported, "{QUANTIZED}");
    let [_, height, width, channels] = x.ty.shape.fixed("the image")?;
    let (combine, identity, result) = match op.function {
        Pooling::Average => ("a + b", 0.0, "mean(total, origin)"),
        Pooling::L2 => ("a + b", 0.0, "sqrt(mean(total, origin))"),
        Pooling::Max => ("max(a, b)", f32::NEG_INFINITY, "total"),
    };
    let [down, across] = [op.size[0].min(height), op.size[1].min(width)];
    let mut shader = writing(compiler, y, true)?;
    window(&mut shader, &op.slides, &[height, width], &y.ty.shape[1..], false);
    shader.read("x", &compiler.input(x)?, Access::in_runs(&[channels])).float("identity", identity);
    shader.sizes(&[("size_y", op.size[0]), ("size_x", op.size[1]), ("steps_x", across), ("channels", channels)]);
    shader.constant("SQUARES", op.function == Pooling::L2).add(wgsl!("pool"));
    let finish = clamped(&mut shader, result, op.clamp);
    fold(compiler, shader, y, down * across, [combine, &finish])
}

pub fn argmax(compiler: &mut Compiler, op: &ArgMax, x: &Tensor, y: &Tensor) -> Result<()> {
    let [_, length, inner] = x.ty.shape.around(op.axis);
    let mut shader = writing(compiler, y, true)?;
    shader.read("x", &compiler.input(x)?, Access::in_runs(&[inner])).constant("SMALLEST", op.smallest);
    shader.sizes(&[("length", length), ("inner", inner)]).add(wgsl!("argmax"));
    map(compiler, shader, y.ty.count())
}

pub fn lrn(compiler: &mut Compiler, op: &Lrn, x: &Tensor, y: &Tensor) -> Result<()> {
    let channels = x.ty.shape.channels();
    let mut shader = writing(compiler, y, true)?;
    shader.read("x", &compiler.input(x)?, Access::Scattered);
    shader.sizes(&[("channels", channels), ("radius", op.radius.min(channels))]).add(wgsl!("lrn"));
    for (name, value) in [("bias", op.bias), ("alpha", op.alpha), ("beta", op.beta)] {
        shader.float(name, value);
    }
    map(compiler, shader, y.ty.count())
}

/// The expressions that shaders/rows.wgsl asks for.
struct RowFunctions<'a> {
    /// Of `x`.
    value: &'a str,
    /// Of `total`: the values' sum and maximum.
    center: &'a str,
    /// Of `v`, a value less the center.
    term: &'a str,
    /// Of `v`, and of `spread`, the sum of the terms.
    result: &'a str,
}

fn writing_rows(compiler: &mut Compiler, y: &Tensor) -> Result<Shader> {
    writing(compiler, y, y.ty.shape.channels().is_multiple_of(4))
}

fn rows(compiler: &mut Compiler, mut shader: Shader, x: &Tensor, functions: RowFunctions) -> Result<()> {
    let RowFunctions { value, center, term, result } = functions;
    let length = x.ty.shape.channels();
    let rows = x.ty.count() / length;
    let team = team(&mut shader, rows, length.div_ceil(4));
    shader.read("data", &compiler.input(x)?, Access::in_runs(&[length])).sizes(&[("rows", rows), ("length", length)]);
    shader.add(&format!("fn value(at: vec4i) -> vec4f {{ let x = data_read(at); return {value}; }}"));
    shader.add(&format!("fn center_of(total: Total) -> f32 {{ return {center}; }}"));
    shader.add(&format!("fn term(v: vec4f) -> vec4f {{ return {term}; }}"));
    shader.add(&format!("fn result(v: vec4f, spread: f32, at: vec4i) -> vec4f {{ return {result}; }}"));
    shader.add(wgsl!("rows"));
    compiler.dispatch(shader, rows * team)
}

pub fn softmax(compiler: &mut Compiler, op: &Softmax, x: &Tensor, y: &Tensor) -> Result<()> {
    let mut shader = writing_rows(compiler, y)?;
    shader.float("beta", op.beta);
    let result = if op.log { "v - log(spread)" } else { "exp(v) / spread" };
    rows(compiler, shader, x, RowFunctions { value: "x * p.beta", center: "total.y", term: "exp(v)", result })
}

pub fn normalize(compiler: &mut Compiler, op: &Normalize, inputs: &[Tensor], y: &Tensor) -> Result<()> {
    let mut shader = writing_rows(compiler, y)?;
    shader.float("epsilon", op.epsilon);
    let mut result = match op.norm {
        Norm::Layer | Norm::Rms => "v * inverseSqrt(spread / f32(p.length) + p.epsilon)".to_string(),
        Norm::L2 => "v / max(sqrt(spread), p.epsilon)".to_string(),
    };
    let signs = [(op.gain, '*'), (op.offset, '+')].into_iter().filter_map(|(given, sign)| given.then_some(sign));
    for (sign, input) in signs.zip(&inputs[1..]) {
        let mut operand = compiler.input(input)?;
        operand.ty.shape = Shape::new(&[operand.ty.count()])?;
        result += &format!(" {sign} {}", shader.broadcast(&operand, &y.ty.shape));
    }
    let center = if op.norm == Norm::Layer { "total.x / f32(p.length)" } else { "0" };
    rows(compiler, shader, &inputs[0], RowFunctions { value: "x", center, term: "v * v", result: &result })
}
