//! Kernels that combine many elements into each of theirs.

use super::common::{ENOUGH_INVOCATIONS, QUANTIZED, map, team, team_size, window, writing};
use super::elementwise::clamped;
use crate::error::Result;
use crate::gpu::compiler::Compiler;
use crate::gpu::shader::{Access, Operand, Shader, WORKGROUP, wgsl};
use crate::graph::Tensor;
use crate::kernels::copy::{Axis, simplify};
use crate::ops::Named;
use crate::ops::argmax::ArgMax;
use crate::ops::binary::UNBOUNDED;
use crate::ops::lrn::Lrn;
use crate::ops::pool::{Pool, Pooling};
use crate::ops::reduce::{Reduce, Reduction};
use crate::ops::window::WindowAxis;
use crate::tensor::DType;
use crate::{bail, ensure};

/// Runs shaders/fold.wgsl for `count` results. `combine` is an expression of `a` and `b`, and `finish` one of `total` and
/// `origin`. `spread` tells that neighbouring results have neighbouring terms.
fn fold(
    compiler: &mut Compiler,
    mut shader: Shader,
    [count, steps]: [usize; 2],
    spread: bool,
    [combine, finish]: [&str; 2],
) -> Result<()> {
    let quads = count.div_ceil(4);
    let members = team_size(&compiler.target, quads, steps / 2, if spread { 1 } else { 16 });
    team(&mut shader, members, spread);
    shader.sizes(&[("count", count), ("quads", quads), ("steps", steps)]);
    shader.add("alias Total = Value;").add(wgsl!("fold"));
    shader.add(&format!("fn combine(a: Total, b: Total) -> Total {{ return {combine}; }}"));
    shader.add(&format!("fn finish(total: Total, origin: Origin) -> Value {{ return {finish}; }}"));
    compiler.dispatch(shader, quads * members)
}

pub fn reduce(compiler: &mut Compiler, op: &Reduce, x: &Tensor, y: &Tensor) -> Result<()> {
    ensure!(op.output.is_none(), Unsupported, "{QUANTIZED}");
    reduce_over(compiler, op.function, &op.axes, x, y)
}

fn reduce_over(compiler: &mut Compiler, function: Reduction, axes: &[usize], x: &Tensor, y: &Tensor) -> Result<()> {
    ensure!(x.ty.count() > 0, Unsupported, "it reduces an empty axis");
    let (mut kept, mut reduced) = (Vec::new(), Vec::new());
    for (index, (&len, stride)) in x.ty.shape.iter().zip(x.ty.shape.strides()).enumerate() {
        if axes.contains(&index) { &mut reduced } else { &mut kept }.push(Axis { len, stride: stride as isize });
    }
    let (mut input, mut reduced, count) = (compiler.input(x)?, simplify(&reduced), y.ty.count());

    // A few long reductions would leave most of a GPU idle, so equal parts of each are reduced first.
    let most_parts = (ENOUGH_INVOCATIONS / WORKGROUP / count.div_ceil(4)).min(x.ty.count() / count / 256);
    if let Some(outer) = reduced.first_mut()
        && let Some(parts) = (4..=most_parts).rfind(|parts| outer.len.is_multiple_of(*parts))
    {
        outer.len /= parts;
        kept.insert(0, Axis { len: parts, stride: outer.stride * outer.len as isize });
        let partial = compiler.temporary(y.ty.with_dims(&[parts, count])?, false)?;
        reduce_axes(compiler, function, [&input, &partial], &kept, &reduced)?;
        (kept, reduced) = (vec![Axis { len: count, stride: 1 }], vec![Axis { len: parts, stride: count as isize }]);
        input = partial;
    }
    let output = compiler.output(y, true)?;
    reduce_axes(compiler, function, [&input, &output], &kept, &reduced)
}

fn reduce_axes(
    compiler: &mut Compiler,
    function: Reduction,
    [x, y]: [&Operand; 2],
    kept: &[Axis],
    reduced: &[Axis],
) -> Result<()> {
    use Reduction::*;
    let (combine, identity) = match (function, x.ty.dtype) {
        (Max | Any, _) => ("max(a, b)", f32::MIN),
        (Min | All, _) => ("min(a, b)", f32::MAX),
        (Sum, DType::F32 | DType::I32) | (Mean, DType::F32) => ("a + b", 0.0),
        (Prod, DType::F32 | DType::I32) => ("a * b", 1.0),
        (function, dtype) => bail!(Unsupported, "there is no shader for {} of {dtype}", function.name()),
    };
    let (mut shader, kept) = (Shader::default(), simplify(kept));
    let bits = if x.format.is_float() { identity.to_bits() } else { identity as i32 as u32 };
    shader.write(y, true).parameter("identity", x.format.scalar, &[bits]);
    shader.constant("EXTREME", matches!(function, Max | Any | Min | All));
    // Only if whole quads of channels are kept is every step a multiple of four.
    let (access, spread) = match kept.last() {
        None => (Access::Same, false),
        Some(&Axis { len, stride: 1 }) => (Access::in_runs(&[len]), true),
        Some(_) => (Access::Scattered, false),
    };
    shader.read("x", x, access).strided("locate", &kept).strided("along", reduced);
    shader.add("alias Origin = vec4i;");
    shader.add("fn term(origin: Origin, step: i32) -> Value { return x_read(origin + along(vec4(step))); }");
    let steps = reduced.iter().map(|axis| axis.len).product();
    let finish = if function == Mean { "total / f32(p.steps)" } else { "total" };
    fold(compiler, shader, [y.ty.count(), steps], spread, [combine, finish])
}

pub fn pool(compiler: &mut Compiler, op: &Pool, x: &Tensor, y: &Tensor) -> Result<()> {
    ensure!(x.ty.dtype == DType::F32, Unsupported, "{QUANTIZED}");
    let [_, height, width, channels] = x.ty.shape.fixed("the image")?;
    let covers = |axis: usize, len: usize| {
        let WindowAxis { dilation, padding, output, .. } = op.window_axes[axis];
        dilation == 1 && output == 1 && op.size[axis] >= padding + len && len > 0
    };
    if op.function == Pooling::Average && op.clamp == UNBOUNDED && covers(0, height) && covers(1, width) {
        return reduce_over(compiler, Reduction::Mean, &[1, 2], x, y);
    }
    let (combine, identity, result) = match op.function {
        Pooling::Average => ("a + b", 0.0, "mean(total, origin)"),
        Pooling::L2 => ("a + b", 0.0, "sqrt(mean(total, origin))"),
        Pooling::Max => ("max(a, b)", f32::MIN, "total"),
    };
    let [down, across] = [op.size[0].min(height), op.size[1].min(width)];
    let mut shader = writing(compiler, y, true)?;
    window(&mut shader, &op.window_axes, &[height, width], &y.ty.shape[1..], false);
    shader.read("x", &compiler.input(x)?, Access::in_runs(&[channels])).float("identity", identity);
    shader.sizes(&[("size_y", op.size[0]), ("size_x", op.size[1]), ("steps_x", across), ("channels", channels)]);
    shader.constant("EXTREME", op.function == Pooling::Max);
    shader.constant("SQUARES", op.function == Pooling::L2).add(wgsl!("pool"));
    let finish = clamped(&mut shader, result, op.clamp);
    fold(compiler, shader, [y.ty.count(), down * across], true, [combine, &finish])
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
