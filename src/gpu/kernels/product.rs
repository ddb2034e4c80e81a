//! Convolutions and matrix products, with their epilogues. 8-bit weights are widened; data is never quantized.

use super::common::{QUANTIZED, map, window, writing};
use super::epilogue;
use super::tiling::Extents;
use crate::ensure;
use crate::error::Result;
use crate::gpu::compiler::Compiler;
use crate::gpu::shader::{Access, Operand, Shader, broadcast_axes, wgsl};
use crate::gpu::weights::Matrices;
use crate::graph::Tensor;
use crate::kernels::copy::Axis;
use crate::ops::conv::{Conv, FilterLayout};
use crate::ops::depthwise::Depthwise;
use crate::ops::epilogue::Epilogue;
use crate::ops::matmul::MatMul;
use crate::ops::transpose_conv::TransposeConv;
use crate::ops::window::WindowAxis;
use crate::tensor::{DType, Shape, TensorType};

const SINGLE: Axis = Axis { len: 1, stride: 0 };

fn axis(len: usize, stride: usize) -> Axis {
    Axis { len, stride: stride as isize }
}

/// What shaders/product.wgsl computes: for each batch, `rows` of the input times a matrix of `weights`.
struct Product<'a> {
    weights: Matrices,
    rows: usize,
    /// For each batch: where its input starts, and which matrix it takes.
    x_batches: Vec<Axis>,
    w_batches: Vec<Axis>,
    /// The elements from one batch's output to the next's.
    y_batch: usize,
    /// Without a window, each row of the output is made from the same row of the input.
    window: Option<Window<'a>>,
}

struct Window<'a> {
    window_axes: &'a [WindowAxis; 2],
    size: [usize; 2],
    transposed: bool,
}

fn matrices(weights: &Tensor, stack: [Axis; 2], depth: Axis, columns: Axis) -> Matrices {
    let quant = weights.ty.quant.filter(|_| weights.ty.dtype != DType::F32);
    Matrices { stack, depth, columns, zero_point: quant.map_or(0, |quant| quant.zero_point) }
}

pub fn conv(compiler: &mut Compiler, op: &Conv, inputs: &[Tensor], y: &Tensor) -> Result<()> {
    let (x, [height, width, depth, outputs]) = (inputs[0].ty.shape, op.filter_dims(&inputs[1].ty));
    let (taps, groups) = (height * width, x[3].checked_div(depth).unwrap_or(1));
    let (down, across) = if op.layout == FilterLayout::Hwio { (outputs, 1) } else { (1, taps * depth) };
    let columns = outputs / groups;
    let stack = [axis(groups, columns * across), axis(taps, depth * down)];
    let stays = |window_axis: &WindowAxis| window_axis.stride == 1 && window_axis.padding == 0;
    let is_pointwise = taps == 1 && op.window_axes.iter().all(stays) && x[1..3] == y.ty.shape[1..3];
    let product = Product {
        weights: matrices(&inputs[1], stack, axis(depth, down), axis(columns, across)),
        rows: y.ty.count() / outputs,
        x_batches: vec![axis(groups, depth)],
        w_batches: vec![axis(groups, 1)],
        y_batch: columns,
        window: (!is_pointwise).then_some(Window {
            window_axes: &op.window_axes,
            size: [height, width],
            transposed: false,
        }),
    };
    product.add(compiler, &op.epilogue, inputs, y)
}

pub fn transpose_conv(compiler: &mut Compiler, op: &TransposeConv, inputs: &[Tensor], y: &Tensor) -> Result<()> {
    let (filter, depth, columns) = (inputs[1].ty.shape, inputs[0].ty.shape[3], y.ty.shape[3]);
    let size = if op.outputs_first { [filter[1], filter[2]] } else { [filter[0], filter[1]] };
    let taps = size[0] * size[1];
    let (tap_stride, across) = if op.outputs_first { (depth, taps * depth) } else { (columns * depth, depth) };
    let product = Product {
        weights: matrices(&inputs[1], [SINGLE, axis(taps, tap_stride)], axis(depth, 1), axis(columns, across)),
        rows: y.ty.count() / columns,
        x_batches: Vec::new(),
        w_batches: Vec::new(),
        y_batch: 0,
        window: Some(Window { window_axes: &op.window_axes, size, transposed: true }),
    };
    product.add(compiler, &op.epilogue, inputs, y)
}

pub fn matmul(compiler: &mut Compiler, op: &MatMul, inputs: &[Tensor], y: &Tensor) -> Result<()> {
    let batch_of = |tensor: &Tensor| Shape::new(&tensor.ty.shape[..tensor.ty.shape.len() - 2]);
    let (x_batch, w_batch, batch) = (batch_of(&inputs[0])?, batch_of(&inputs[1])?, batch_of(y)?);
    let (depth, columns) = (inputs[0].ty.shape.channels(), y.ty.shape.channels());
    let (down, across) = if op.transposed { (1, depth) } else { (columns, 1) };
    let stack = [axis(w_batch.count(), depth * columns), SINGLE];
    // With one matrix of weights, all rows form one product.
    let batches = |own: &Shape| if w_batch.count() == 1 { Vec::new() } else { broadcast_axes(own, &batch) };
    let rows = y.ty.count() / columns / if w_batch.count() == 1 { 1 } else { batch.count() };
    let in_elements = |own: Axis| axis(own.len, own.stride as usize * rows * depth);
    let product = Product {
        weights: matrices(&inputs[1], stack, axis(depth, down), axis(columns, across)),
        rows,
        x_batches: batches(&x_batch).into_iter().map(in_elements).collect(),
        w_batches: batches(&w_batch),
        y_batch: rows * columns,
        window: None,
    };
    product.add(compiler, &op.epilogue, inputs, y)
}

impl Product<'_> {
    fn add(self, compiler: &mut Compiler, epilogue: &Epilogue, inputs: &[Tensor], y: &Tensor) -> Result<()> {
        let Product { weights, rows, x_batches, w_batches, y_batch, window: sliding } = self;
        let (x, depth, columns) = (inputs[0].ty.shape, weights.depth.len, weights.columns.len);
        let extents = Extents {
            batches: y.ty.count() / (rows * columns),
            rows,
            column_quads: columns.div_ceil(4),
            depth_quads: depth.div_ceil(4),
            taps: weights.stack[1].len,
            spacing: sliding.as_ref().filter(|own| own.transposed).map(|own| own.window_axes[1].stride),
        };
        let mut shader = start(compiler, epilogue, inputs, y, weights, Access::in_runs(&[depth]))?;
        shader.constant("RAGGED", !depth.is_multiple_of(4)).constant("POINTWISE", sliding.is_none());
        shader.sizes(&[("rows", rows), ("y_batch", y_batch), ("depth", depth), ("depth_quads", extents.depth_quads)]);
        shader.strided("x_batch", &x_batches).strided("w_batch", &w_batches);
        match sliding {
            Some(own) => own.add(&mut shader, &x[1..], &y.ty.shape[1..]),
            None => {
                Window { window_axes: &[STILL; 2], size: [1, 1], transposed: false }.add(&mut shader, &[1; 2], &[1; 2])
            }
        }
        let invocations = extents.tile(&compiler.target, shader.add(wgsl!("product")));
        compiler.dispatch(shader, invocations)
    }
}

const STILL: WindowAxis = WindowAxis { stride: 1, dilation: 1, padding: 0, output: 1 };

impl Window<'_> {
    fn add(&self, shader: &mut Shader, input: &[usize], output: &[usize]) {
        window(shader, self.window_axes, input, output, self.transposed);
        shader.constant("TAPS_Y", self.size[0]).constant("TAPS_X", self.size[1]);
    }
}

pub fn depthwise(compiler: &mut Compiler, op: &Depthwise, inputs: &[Tensor], y: &Tensor) -> Result<()> {
    let (x, [height, width, columns]) = (inputs[0].ty.shape, inputs[1].ty.shape.fixed("the filter")?);
    let (rows, multiplier) = (y.ty.count() / columns, columns / x[3]);
    let access = if multiplier == 1 { Access::in_runs(&[columns]) } else { Access::Scattered };
    let weights = matrices(&inputs[1], [SINGLE; 2], axis(height * width, columns), axis(columns, 1));
    let mut shader = start(compiler, &op.epilogue, inputs, y, weights, access)?;
    Window { window_axes: &op.window_axes, size: [height, width], transposed: false }.add(
        &mut shader,
        &x[1..],
        &y.ty.shape[1..],
    );
    let (across, lines) = (&op.window_axes[1], rows / y.ty.shape[2]);
    let (strips, jump) =
        (across.output.div_ceil(4), if across.dilation == 1 { across.stride.min(width) } else { width });
    shader.constant("TALL", true).constant("MULTIPLIER", multiplier).constant("JUMP", jump);
    shader.sizes(&[("rows", rows), ("lines", lines), ("strips", strips)]).add(wgsl!("depthwise"));
    compiler.dispatch(shader, lines * strips * columns.div_ceil(4))
}

/// A shader with a product's operands, and shaders/tile.wgsl to store its sums.
fn start(
    compiler: &mut Compiler,
    epilogue: &Epilogue,
    inputs: &[Tensor],
    y: &Tensor,
    weights: Matrices,
    access: Access,
) -> Result<Shader> {
    let (x, columns) = (&inputs[0], weights.columns.len);
    ensure!(x.ty.quant.is_none() || x.ty.dtype == DType::F32, Unsupported, "{QUANTIZED}");
    ensure!(x.ty.dtype == DType::F32, Unsupported, "there is no shader for a product of {}", x.ty.dtype);
    let weights = match compiler.is_constant(&inputs[1]) {
        true => compiler.constant(&inputs[1], Some(weights), true)?,
        false if inputs[1].ty.dtype == DType::F32 && weights.are_in_place() => compiler.input(&inputs[1])?,
        false => pack(compiler, &inputs[1], &weights)?,
    };
    let mut shader = writing(compiler, y, columns.is_multiple_of(4))?;
    shader.read("x", &compiler.input(x)?, access).read("w", &weights, Access::Quad);
    shader.sizes(&[("columns", columns), ("column_quads", columns.div_ceil(4))]);
    shader.sizes(&[("x_row", x.ty.shape.channels()), ("y_row", y.ty.shape.channels())]).add(wgsl!("tile"));
    epilogue::add(compiler, &mut shader, epilogue, &inputs[2..], (&y.ty.shape, Access::in_runs(&[columns])))?;
    Ok(shader)
}

/// Lays out weights that a run computes, such as the keys and values of attention.
fn pack(compiler: &mut Compiler, weights: &Tensor, matrices: &Matrices) -> Result<Operand> {
    let Matrices { stack, depth, columns, zero_point } = matrices;
    let packed = compiler.temporary(TensorType::new(DType::F32, &[matrices.count()])?, true)?;
    let mut shader = Shader::default();
    shader.write(&packed, true).read("x", &compiler.input(weights)?, Access::Scattered);
    shader.strided("matrix_start", stack).float("zero_point", *zero_point as f32);
    shader.sizes(&[("depth", depth.len), ("padded_depth", depth.len.next_multiple_of(4))]);
    shader.sizes(&[("columns", columns.len), ("column_quads", columns.len.div_ceil(4))]);
    shader.sizes(&[("depth_stride", depth.stride as usize), ("column_stride", columns.stride as usize)]);
    shader.add(wgsl!("pack"));
    map(compiler, shader, matrices.count())?;
    Ok(packed)
}
