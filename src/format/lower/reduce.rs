//! Operators that work along axes.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::ops::argmax::ArgMax;
use crate::ops::lrn::Lrn;
use crate::ops::normalize::{Norm, Normalize};
use crate::ops::reduce::{Reduce, Reduction};
use crate::ops::scan::Scan;
use crate::ops::softmax::Softmax;

pub fn reduce(l: &mut Lowering, function: Reduction) -> Result<()> {
    let (x, output) = (l.input(0)?, l.output(0)?);
    let mut axes = Vec::new();
    // Any axis of a scalar is let pass, as in LiteRT.
    for axis in l.ints(1)?.into_iter().filter(|_| !x.ty.shape.is_empty()) {
        axes.push(x.ty.shape.axis(axis)?);
    }
    let sums = x.ty.quant.is_some() && matches!(function, Reduction::Mean | Reduction::Sum);
    ensure!(!sums || output.quant.is_some(), InvalidModel, "the input is quantized, but the output is not");
    let y =
        l.apply(Reduce { function, axes, keep_dims: l.options.flag(0), output: output.quant.filter(|_| sums) }, &[x])?;
    let y = l.narrow(y, &output)?;
    l.give(y)
}

/// The output's declared dtype is the option `output_type`.
pub fn arg_max(l: &mut Lowering, smallest: bool) -> Result<()> {
    let x = l.input(0)?;
    let axis = x.ty.shape.axis(l.int(1)?)?;
    l.emit(ArgMax { axis, smallest, dtype: l.output(0)?.dtype }, &[x])
}

pub fn cumsum(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let axis = x.ty.shape.axis(l.int(1)?)?;
    l.emit(Scan { product: false, axis, exclusive: l.options.flag(0), reverse: l.options.flag(1) }, &[x])
}

pub fn softmax(l: &mut Lowering, log: bool) -> Result<()> {
    let x = l.input(0)?;
    l.emit(Softmax { beta: if log { 1.0 } else { l.options.float(0) }, log }, &[x])
}

pub fn l2_normalization(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let y = l.apply(Normalize { norm: Norm::L2, epsilon: 1e-6, gain: false, offset: false }, &[x])?;
    l.give_activated(y, 0)
}

pub fn local_response_normalization(l: &mut Lowering) -> Result<()> {
    let (x, [bias, alpha, beta]) = (l.input(0)?, [1, 2, 3].map(|field| l.options.float(field)));
    l.emit(Lrn { radius: l.size_option(0)?, bias, alpha, beta }, &[x])
}
