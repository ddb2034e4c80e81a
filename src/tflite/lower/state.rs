//! Resource variables and random numbers.

use super::Lowering;
use crate::bail;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::size;
use crate::model::Role;
use crate::ops::Op;
use crate::ops::random::{Distribution, Multinomial, Random};
use crate::tensor::{DType, Shape};

/// A resource is the number of its tensor.
pub fn handle(l: &mut Lowering) -> Result<()> {
    let number = l.graph.integers(&[l.state.operator.state as i64], DType::I32)?;
    l.give_as(number, &[])
}

pub(super) fn resource(l: &mut Lowering) -> Result<usize> {
    let tensor = l.int(0)? as usize;
    match l.tensors.get(tensor) {
        Some(def) if def.role == Role::Resource => Ok(tensor),
        _ => bail!(InvalidModel, "{} is not the handle of a variable", l.def(0)?),
    }
}

pub fn read_variable(l: &mut Lowering) -> Result<()> {
    let variable = resource(l)?;
    let value = l.scope.get(l.graph, variable)?;
    l.give(value)
}

pub fn assign_variable(l: &mut Lowering) -> Result<()> {
    let variable = resource(l)?;
    let value = l.input(1)?;
    l.scope.assign(variable, value);
    Ok(())
}

fn draw(l: &mut Lowering, op: Op, operands: &[Tensor]) -> Result<()> {
    let drawn = l.draw(l.state.operator.state, op, operands)?;
    let y = l.graph.cast(drawn, l.output(0)?.dtype)?;
    l.give(y)
}

pub fn random(l: &mut Lowering, distribution: Distribution) -> Result<()> {
    let shape = Shape::new(&l.sizes(0)?)?;
    draw(l, Random { distribution, shape }.into(), &[])
}

pub fn multinomial(l: &mut Lowering) -> Result<()> {
    let logits = l.input(0)?;
    let samples = size(l.int(1)?)?;
    draw(l, Multinomial { samples, normalized: false }.into(), &[logits])
}
