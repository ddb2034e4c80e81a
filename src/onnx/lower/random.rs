//! Random numbers. The standard leaves the generator open.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::size;
use crate::onnx::element;
use crate::ops::binary::Function::{Add, Less};
use crate::ops::random::{Distribution, Multinomial, Random};
use crate::tensor::{DType, Shape};

fn give_as_declared(l: &mut Lowering, values: Tensor, default: DType) -> Result<()> {
    let dtype = if l.options.has("dtype") { element::computed(l.options.int("dtype", 0))? } else { default };
    l.graph.cast(values, dtype).and_then(|y| l.give(y))
}

/// Of the shape and the dtype of the input, if it has one.
pub fn random(l: &mut Lowering, distribution: Distribution) -> Result<()> {
    let like = l.optional(0)?.map(|x| x.ty);
    let dims = l.options.ints("shape").iter().map(|&dim| size(dim)).collect::<Result<Vec<_>>>()?;
    let shape = like.map_or_else(|| Shape::new(&dims), |ty| Ok(ty.shape))?;
    let drawn = l.draw(l.state.generator, Random { distribution, shape }.into(), &[])?;
    let low = l.options.float("low", 0.0);
    let [factor, offset] = match distribution {
        Distribution::Normal => [l.options.float("scale", 1.0), l.options.float("mean", 0.0)],
        Distribution::Uniform => [l.options.float("high", 1.0) - low, low],
    };
    let y = l.graph.scale(drawn, factor).and_then(|scaled| l.graph.with_number(Add, scaled, offset))?;
    give_as_declared(l, y, like.map_or(DType::F32, |ty| ty.dtype))
}

pub fn bernoulli(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let drawn =
        l.draw(l.state.generator, Random { distribution: Distribution::Uniform, shape: x.ty.shape }.into(), &[])?;
    let y = l.graph.cast(x, DType::F32).and_then(|chances| l.graph.binary(Less, drawn, chances))?;
    give_as_declared(l, y, x.ty.dtype)
}

pub fn multinomial(l: &mut Lowering) -> Result<()> {
    let logits = l.stored(0).and_then(|x| l.graph.cast(x, DType::F32))?;
    let op = Multinomial { samples: size(l.options.int("sample_size", 1))?, normalized: false };
    let y = l.draw(l.state.generator, op.into(), &[logits])?;
    give_as_declared(l, y, DType::I32)
}

pub fn dropout(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0)?;
    let drops = l.number_or(2, 0.0)? != 0.0 && l.number_or(1, 0.5)? != 0.0;
    ensure!(!drops, Unsupported, "it is in training mode");
    l.give(x)?;
    if l.wants(1) {
        let mask = l.graph.filled(1.0, if l.version() < 10 { x.ty.dtype } else { DType::Bool }, &x.ty.shape)?;
        l.give(mask)?;
    }
    Ok(())
}
