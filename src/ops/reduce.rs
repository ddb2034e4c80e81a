//! Sums and their like, over any axes.

use super::binary::{Function, UNBOUNDED};
use super::quantize::quantized_form;
use super::{Input, Named, Operator, Output, arity};
use crate::ensure;
use crate::error::Result;
use crate::kernels::fold::{Fold, Taps, for_channels};
use crate::kernels::quantize::{Ties, quantize};
use crate::kernels::{binary, cast, integer, rows};
use crate::pool;
use crate::simd::Operand;
use crate::tensor::{DType, MAX_RANK, Quant, Shape, TensorType};
use bytemuck::{cast_slice, cast_slice_mut};

crate::named_enum! {
    pub enum Reduction {
        All,
        Any,
        /// NaN wins, here and in `Min`.
        Max,
        /// That of integers rounds toward zero.
        Mean,
        Min,
        Prod,
        Sum,
    }
}

/// Takes float32, float64, any integer, or bool for `All`, `Any`, `Max` and `Min`; the output has the same dtype.
/// An empty axis gives the function's identity.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduce {
    pub function: Reduction,
    /// In any order; repeats are ignored.
    pub axes: Vec<usize>,
    /// Whether the axes stay, with length 1.
    pub keep_dims: bool,
    /// The output's quantization, for `Mean` and `Sum` of a quantized 8-bit input.
    /// Without it the stored integers are the operands, and only `Max` and `Min` keep the input's quantization.
    pub output: Option<Quant>,
}

use Reduction::*;

impl Reduce {
    fn fold(&self, x: &TensorType) -> Fold {
        let flip = integer::sign_flip(x.dtype);
        let inverse = -i32::from(matches!(self.function, All | Min));
        let integers = |function| Fold::Integers { function, dtype: x.dtype };
        match (x.dtype, self.function, self.output.and(x.quant)) {
            (.., Some(quant)) => Fold::ByteSum { flip, zero_point: quant.zero_point },
            (DType::F32, Mean | Sum, _) => Fold::Sum,
            (DType::F32, Prod, _) => Fold::Product,
            (DType::F32, ..) => Fold::Max { flip: inverse & i32::MIN },
            (DType::I32, Sum, _) => Fold::WordSum,
            (DType::I32, Prod, _) => Fold::WordProduct,
            (_, Mean | Sum, _) => integers(Function::Add),
            (_, Prod, _) => integers(Function::Mul),
            (DType::I32, ..) => Fold::WordMax { flip: inverse },
            (DType::Bool | DType::I8 | DType::U8, ..) => Fold::ByteMax { flip: flip ^ inverse as u8 },
            (DType::I16, ..) => Fold::HalfMax { flip: inverse as i16 },
            (_, Min, _) => integers(Function::Minimum),
            _ => integers(Function::Maximum),
        }
    }

    /// Calls `pass(results, len, inner)` for each run of neighbouring axes, the outermost first, and at least once.
    fn for_passes(&self, shape: &Shape, results: usize, pass: &mut dyn FnMut(usize, usize, usize)) {
        if shape.count() == 0 || shape.count() == results {
            return pass(results, shape.count().min(1), results);
        }
        let mut count = shape.count();
        let mut inner = shape.count();
        let mut len = 1;
        for axis in 0..=shape.len() {
            let dim = shape.get(axis).copied();
            if self.axes.contains(&axis) {
                len *= dim.unwrap_or(1);
            } else if len > 1 && dim != Some(1) {
                count /= len;
                pass(count, std::mem::replace(&mut len, 1), inner);
            }
            inner /= dim.unwrap_or(1);
        }
    }
}

impl Operator for Reduce {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        let function = self.function;
        let exists = match x.dtype {
            dtype if self.output.is_some() => matches!((dtype, function), (DType::I8 | DType::U8, Mean | Sum)),
            DType::Bool => matches!(function, All | Any | Max | Min),
            DType::F16 | DType::Complex64 => false,
            _ => !matches!(function, All | Any),
        };
        let kind = if self.output.is_some() { "quantized " } else { "" };
        ensure!(exists, Unsupported, "{} does not take {kind}{}", function.name(), x.dtype);
        if self.output.is_some() {
            quantized_form(x)?;
            quantized_form(&x.with_quant(self.output))?;
        }
        let mut is_reduced = [false; MAX_RANK];
        for &axis in &self.axes {
            is_reduced[x.shape.axis(axis as i64)?] = true;
        }
        let kept = |(&dim, is_reduced)| if is_reduced { self.keep_dims.then_some(1) } else { Some(dim) };
        let dims: Vec<usize> = x.shape.iter().zip(is_reduced).filter_map(kept).collect();
        Ok(vec![x.with_dims(&dims)?.with_quant(if matches!(function, Max | Min) { x.quant } else { self.output })])
    }

    /// The results of each pass.
    fn scratch(&self, inputs: &[TensorType], outputs: &[TensorType]) -> usize {
        let width = self.fold(&inputs[0]).widths()[1];
        let mut bytes = 0usize;
        self.for_passes(&inputs[0].shape, outputs[0].count(), &mut |results, _, _| {
            if results > outputs[0].count() || width != outputs[0].dtype.size() {
                bytes = bytes.saturating_add(results.saturating_mul(width));
            }
        });
        bytes
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let (x, y) = (inputs[0], &mut outputs[0]);
        let mut fold = self.fold(x.ty);
        let dtype = y.ty.dtype;
        let count = y.ty.count();
        let is_direct = fold.widths()[1] == dtype.size();
        let mut from = x.bytes;
        let mut scratch = scratch;
        self.for_passes(&x.ty.shape, count, &mut |results, len, inner| {
            if results == count && is_direct {
                return reduce(fold, from, len, inner, y.bytes);
            }
            let to = scratch.split_off_mut(..results * fold.widths()[1]).unwrap();
            reduce(fold, from, len, inner, to);
            (from, fold) = (to, fold.of_partials());
        });

        let divisor = if self.function == Mean { x.ty.count() / count } else { 1 };
        if let (Some(input), Some(output)) = (x.ty.quant, self.output) {
            let quant = Quant { scale: output.scale / input.scale * divisor as f32, ..output };
            cast::for_blocks(from, DType::F32, y.bytes, dtype, &|sums, to, words| {
                quantize(Operand::Values(sums), words, dtype, quant, Ties::AwayFromZero, to)
            });
        } else if dtype == DType::F32 && self.function == Mean {
            binary::floats_in_place(Function::Div, UNBOUNDED, y.values(), &[divisor as f32]);
        } else if dtype == DType::F64 && self.function == Mean {
            y.values::<f64>().iter_mut().for_each(|sum| *sum /= divisor as f64);
        } else if dtype == DType::Bool && x.ty.count() == 0 {
            y.bytes.fill(matches!(self.function, All | Min).into());
        } else if matches!(self.function, All | Any) {
            binary::run(Function::Or, UNBOUNDED, dtype, Operand::Target, Operand::Target, y.bytes);
        } else if dtype.is_integer() && (!is_direct || self.function == Mean) {
            for at in 0..count {
                let result = integer::read(DType::I64, if is_direct { y.bytes } else { from }, at);
                integer::write(dtype, y.bytes, at, binary::of_integers(Function::Div, dtype, result, divisor as i64));
            }
        }
        Ok(())
    }
}

/// Folds the middle axis of `[outer, len, inner]`.
fn reduce(fold: Fold, from: &[u8], len: usize, inner: usize, to: &mut [u8]) {
    if let (Fold::Sum, 4.., 1) = (fold, len, inner) {
        let from: &[f32] = cast_slice(from);
        return pool::for_rows(cast_slice_mut(to), 1, len / 4 + 8, &|first, to: &mut [f32]| {
            to.iter_mut().zip(from[first * len..].chunks(len)).for_each(|(to, row)| *to = rows::sum(row));
        });
    }
    // WebAssembly's own maximum takes eight instructions on x86.
    if let (Fold::Max { flip }, 64.., 1) = (fold, len, inner) {
        let sign = if flip == 0 { 1.0 } else { -1.0 };
        return pool::for_rows(to, 4, len / 4 + 8, &|first, to| {
            for (to, row) in to.chunks_mut(4).zip(from[4 * first * len..].chunks(4 * len)) {
                // A NaN, and the sign of a zero, are left to the fold.
                match rows::peak_of_numbers(cast_slice(row), sign).filter(|&peak| peak != 0.0) {
                    Some(peak) => to.copy_from_slice(&(sign * peak).to_ne_bytes()),
                    None => fold.fold_rows(row, len, to),
                }
            }
        });
    }
    let [width, to_width] = fold.widths();
    if inner == 1 && len > 0 && fold.takes_rows(len) {
        return pool::for_rows(to, to_width, len * width / 16 + 8, &|first, to| {
            fold.fold_rows(&from[first * len * width..], len, to)
        });
    }
    for_channels(to, inner, to_width, len, &|outer, channel, to, spare| {
        let from = from.get((outer * len * inner + channel) * width..).unwrap_or_default();
        fold.run(from, Taps::line(len, inner), to, spare);
    });
}
