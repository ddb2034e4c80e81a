//! The small steps that lowerings are built of.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::format::work::check_proportion;
use crate::graph::{self, Source, Tensor};
use crate::ops::Op;
use crate::ops::binary::{Binary, Function};
use crate::ops::cast::{Cast, Overflow};
use crate::ops::pad::{Pad, PadMode};
use crate::ops::range::Range;
use crate::ops::reduce::{Reduce, Reduction};
use crate::ops::view::{Axis, Span, View};
use crate::tensor::{DType, Quant, Shape, TensorType};

impl Lowering<'_, '_> {
    /// Adds an operator, unless its work is beyond the limits.
    pub(super) fn apply_all(&mut self, op: Op, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.to.check_size()?;
        let types = graph::types(inputs);
        let outputs = graph::infer(&op, &types)?;
        let work = if op.must_run(&types, &outputs) { op.work(&types, &outputs) } else { 0 };
        check_proportion(work, &types, &outputs)?;
        if inputs.iter().all(|input| self.is_constant(input)) {
            self.to.work.spend_open(work)?;
        }
        self.to.graph.apply_all(op, inputs)
    }

    #[inline(always)]
    pub(super) fn apply(&mut self, op: impl Into<Op>, inputs: &[Tensor]) -> Result<Tensor> {
        self.apply_one(op.into(), inputs)
    }

    #[inline(never)]
    fn apply_one(&mut self, op: Op, inputs: &[Tensor]) -> Result<Tensor> {
        Ok(self.apply_all(op, inputs)?[0])
    }

    /// Adds an operator whose outputs are the node's next.
    #[inline(always)]
    pub(super) fn emit(&mut self, op: impl Into<Op>, inputs: &[Tensor]) -> Result<()> {
        self.emit_all(op.into(), inputs)
    }

    #[inline(never)]
    fn emit_all(&mut self, op: Op, inputs: &[Tensor]) -> Result<()> {
        let outputs = self.apply_all(op, inputs)?;
        self.outputs.extend(outputs);
        Ok(())
    }

    pub(super) fn is_constant(&self, x: &Tensor) -> bool {
        self.to.graph.storage(x).is_some()
    }

    /// Packs a constant input that `op` takes as its weight, so that the bytes can go before the next is fetched.
    pub(super) fn pack_early(&mut self, op: &Op, operands: &[Tensor], input: usize) -> Result<()> {
        let (weight, types) = (operands[1], graph::types(operands));
        graph::infer(op, &types)?;
        let (Some(storage), Some(packing)) = (self.to.graph.storage(&weight), op.pack(&types, 1)) else {
            return Ok(());
        };
        let own = self.to.model.constant(self.tensor(input)?, self.to.work)?;
        if self.to.packs && own.is_some_and(|(_, own)| std::rc::Rc::ptr_eq(&own, storage)) {
            storage.packed(&packing)?;
            self.to.graph.values[weight.id] = Source::Constant(storage.only_packs().into());
            self.to.model.settle(self.index, input);
        }
        Ok(())
    }

    pub(super) fn binary(&mut self, function: Function, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.apply(Binary::new(function), &[a, b])
    }

    pub(super) fn reduce(&mut self, function: Reduction, x: Tensor, axis: usize) -> Result<Tensor> {
        self.apply(Reduce { function, axes: vec![axis], keep_dims: false, output: None }, &[x])
    }

    pub(super) fn cast(&mut self, x: Tensor, to: DType) -> Result<Tensor> {
        if x.ty.dtype == to { Ok(x) } else { self.apply(Cast { to, overflow: Overflow::Saturate }, &[x]) }
    }

    pub(super) fn integers(&mut self, values: &[i64], dtype: DType) -> Result<Tensor> {
        let longs = self.to.graph.constant_of(TensorType::new(DType::I64, &[values.len()])?, values)?;
        self.cast(longs, dtype)
    }

    pub(super) fn scalar(&mut self, value: f32, dtype: DType) -> Result<Tensor> {
        let float = self.to.graph.constant_of(TensorType::new(DType::F32, &[])?, &[value])?;
        self.cast(float, dtype)
    }

    /// The stored value that means zero in a tensor of that type.
    pub(super) fn zero(&mut self, like: &TensorType) -> Result<Tensor> {
        let zero = self.scalar(like.quant.map_or(0.0, |quant| quant.zero_point as f32), like.dtype)?;
        Ok(requantized(zero, like.quant))
    }

    /// The int32 numbers below `len`, along the first of `rank` axes.
    pub(super) fn iota(&mut self, len: usize, rank: usize) -> Result<Tensor> {
        let numbers = self.apply(Range { start: 0.0, step: 1.0, len, dtype: DType::I32 }, &[])?;
        along(numbers, 0, rank)
    }

    /// Reads a tensor of `shape` out of `x`, by a step for each axis.
    pub(super) fn view(&mut self, x: Tensor, shape: Shape, steps: &[usize]) -> Result<Tensor> {
        let axes: Vec<Axis> =
            shape.iter().zip(steps).map(|(&len, &step)| Axis { len, stride: step as isize }).collect();
        self.apply(View::new(0, &axes, shape), &[x])
    }

    pub(super) fn transpose(&mut self, x: Tensor, order: &[usize]) -> Result<Tensor> {
        self.apply(View::transpose(&x.ty.shape, order)?, &[x])
    }

    pub(super) fn swap_axes(&mut self, x: Tensor, a: i64, b: i64) -> Result<Tensor> {
        let mut order: Vec<usize> = (0..x.ty.shape.len()).collect();
        order.swap(x.ty.shape.axis(a)?, x.ty.shape.axis(b)?);
        self.transpose(x, &order)
    }

    pub(super) fn slice(&mut self, x: Tensor, axis: usize, start: usize, len: usize) -> Result<Tensor> {
        self.stride(x, axis, Span { start, step: 1, len })
    }

    pub(super) fn stride(&mut self, x: Tensor, axis: usize, span: Span) -> Result<Tensor> {
        let mut spans = whole(&x.ty.shape);
        spans[x.ty.shape.axis(axis as i64)?] = span;
        self.apply(View::slice(&x.ty.shape, &spans)?, &[x])
    }

    pub(super) fn flip(&mut self, x: Tensor, axis: usize) -> Result<Tensor> {
        let len = x.ty.shape[x.ty.shape.axis(axis as i64)?];
        self.stride(x, axis, Span { start: len.saturating_sub(1), step: -1, len })
    }

    pub(super) fn broadcast(&mut self, x: Tensor, dims: &[usize]) -> Result<Tensor> {
        self.apply(View::broadcast(&x.ty.shape, &Shape::new(dims)?)?, &[x])
    }

    /// Pads with `value`, or with zero.
    pub(super) fn pad(&mut self, x: Tensor, edges: Vec<[usize; 2]>, value: Option<Tensor>) -> Result<Tensor> {
        if edges.len() == x.ty.shape.len() && edges.iter().all(|edge| *edge == [0, 0]) {
            return Ok(x);
        }
        let value = value.map_or_else(|| self.zero(&x.ty), Ok)?;
        self.apply(Pad { edges, mode: PadMode::Constant }, &[x, value])
    }

    /// Adds to both ends of an axis or, by a negative number, takes from them.
    pub(super) fn pad_axis(&mut self, x: Tensor, axis: usize, ends: [i64; 2], value: Option<Tensor>) -> Result<Tensor> {
        let mut edges = vec![[0, 0]; x.ty.shape.len()];
        edges[axis] = [super::size(ends[0].max(0))?, super::size(ends[1].max(0))?];
        let x = self.pad(x, edges, value)?;
        let [before, after] =
            [super::size(ends[0].min(0).saturating_neg())?, super::size(ends[1].min(0).saturating_neg())?];
        self.slice(x, axis, before, super::size(x.ty.shape[axis] as i64 - before as i64 - after as i64)?)
    }

    /// Puts `gap` elements of `value`, or of zero, between the neighbours along an axis.
    pub(super) fn spread(&mut self, x: Tensor, axis: usize, gap: usize, value: Option<Tensor>) -> Result<Tensor> {
        let [outer, len, inner] = x.ty.shape.around(axis);
        if gap == 0 || len < 2 {
            return Ok(x);
        }
        let padded = self.pad_axis(x.reshape(&[outer, len, 1, inner])?, 2, [0, gap as i64], value)?;
        let padded = padded.reshape(&with_dim(&x.ty.shape, axis, len * (gap + 1)))?;
        self.pad_axis(padded, axis, [0, -(gap as i64)], None)
    }

    /// An input's real values as float32, if it is quantized in any way or is float16.
    pub(super) fn real(&mut self, input: usize) -> Result<Tensor> {
        let (x, def) = (self.stored(input)?, self.def(input)?);
        if def.channels.is_none() {
            return if x.ty.dtype == DType::F16 { self.cast(x, DType::F32) } else { self.to.graph.dequantize(x) };
        }
        let [scales, zero_points] = self.channel_parameters(def, &x.ty)?;
        let floats = self.cast(x, DType::F32)?;
        let centred = self.binary(Function::Sub, floats, zero_points)?;
        self.binary(Function::Mul, centred, scales)
    }

    /// A quantized tensor's scales and zero points, as float32 that broadcasts to `ty`.
    pub(super) fn channel_parameters(&mut self, def: &super::TensorDef, ty: &TensorType) -> Result<[Tensor; 2]> {
        let Quant { scale, zero_point } = def.ty.quant.unwrap_or(Quant { scale: 1.0, zero_point: 0 });
        let mut parameters = [self.scalar(scale, DType::F32)?, self.scalar(zero_point as f32, DType::F32)?];
        if let Some(channels) = &def.channels {
            let fits = ty.shape.get(channels.axis) == Some(&channels.count);
            ensure!(fits, InvalidInput, "the {} scales of {def} do not fit {ty}", channels.count);
            let vector = TensorType::new(DType::F32, &[channels.count])?;
            for (parameter, values) in
                parameters.iter_mut().zip([Some(&channels.scales), channels.zero_points.as_ref()])
            {
                if let Some(values) = values {
                    *parameter = along(self.to.graph.constant(vector, values.clone()), channels.axis, ty.shape.len())?;
                }
            }
        }
        Ok(parameters)
    }

    /// Brings real values, or those of another quantization, to the dtype and quantization of `to`.
    pub(super) fn narrow(&mut self, x: Tensor, to: &TensorType) -> Result<Tensor> {
        match to.quant {
            Some(quant) if x.ty.quant.is_some() || x.ty.dtype == DType::F32 => {
                self.to.graph.quantize(x, to.dtype, quant)
            }
            None if to.dtype == DType::F16 => self.cast(x, DType::F16),
            _ => Ok(requantized(x, to.quant)),
        }
    }
}

/// The same stored values under another quantization.
pub fn requantized(x: Tensor, quant: Option<Quant>) -> Tensor {
    Tensor { id: x.id, ty: x.ty.with_quant(quant) }
}

/// All of a tensor's elements along one of `rank` axes.
pub fn along(x: Tensor, axis: usize, rank: usize) -> Result<Tensor> {
    ensure!(axis < rank, InvalidInput, "there is no axis {axis} in a tensor of rank {rank}");
    x.reshape(&with_dim(&vec![1; rank], axis, x.ty.count()))
}

pub fn flat(x: Tensor) -> Result<Tensor> {
    x.reshape(&[x.ty.count()])
}

pub fn with_dim(dims: &[usize], axis: usize, len: usize) -> Vec<usize> {
    let mut dims = dims.to_vec();
    dims[axis] = len;
    dims
}

pub fn whole(shape: &Shape) -> Vec<Span> {
    shape.iter().map(|&len| Span { start: 0, step: 1, len }).collect()
}

/// Adds an axis of length 1. A negative `axis` counts from the end of the result.
pub fn unsqueeze(x: Tensor, axis: i64) -> Result<Tensor> {
    let (mut dims, rank) = (x.ty.shape.to_vec(), x.ty.shape.len() as i64 + 1);
    ensure!((-rank..rank).contains(&axis), InvalidInput, "axis {axis} cannot be added to {}", x.ty);
    dims.insert(axis.rem_euclid(rank) as usize, 1);
    x.reshape(&dims)
}
