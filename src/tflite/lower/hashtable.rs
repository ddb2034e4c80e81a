//! Hash tables. One is two variables: its keys in order, and their values. Its handle is that of the first.

use super::Lowering;
use super::state::resource;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::flat;
use crate::model::Role;
use crate::ops::binary::Function::{Equal, Maximum, Sub};
use crate::ops::reduce::Reduction;
use crate::ops::search::SearchSorted;
use crate::ops::top_k::TopK;
use crate::tensor::DType;

fn variables(l: &mut Lowering) -> Result<[usize; 2]> {
    let keys = resource(l)?;
    let is_table = l.tensors.get(keys + 1).is_some_and(|values| values.role == Role::Resource);
    ensure!(is_table, InvalidModel, "{} is not the handle of a table", l.def(0)?);
    Ok([keys, keys + 1])
}

fn contents(l: &mut Lowering) -> Result<[Tensor; 2]> {
    let [keys, values] = variables(l)?;
    Ok([flat(l.scope.get(l.graph, keys)?)?, flat(l.scope.get(l.graph, values)?)?])
}

/// Of equal keys, the first counts, and so comes last in their order.
pub fn import(l: &mut Lowering) -> Result<()> {
    let keys = flat(l.input(1)?)?;
    let values = flat(l.input(2)?)?;
    ensure!(keys.ty.shape == values.ty.shape, InvalidInput, "the keys {} do not fit the values {}", keys.ty, values.ty);
    let descending = l.graph.apply_all(TopK { k: keys.ty.count() }.into(), &[keys])?[1];
    let order = l.graph.flip(descending, 0)?;
    for (variable, unsorted) in variables(l)?.into_iter().zip([keys, values]) {
        let sorted = l.graph.gather(unsorted, 0, order)?;
        l.scope.assign(variable, sorted);
    }
    Ok(())
}

pub fn find(l: &mut Lowering) -> Result<()> {
    let [keys, values] = contents(l)?;
    let wanted = l.input(1)?;
    let default = l.input(2)?.reshape(&[])?;
    if keys.ty.count() == 0 {
        return l.graph.broadcast(default, &wanted.ty.shape).and_then(|defaults| l.give(defaults));
    }
    let after = l.graph.apply(SearchSorted { right: true }, &[keys, wanted])?;
    let places = l.graph.with_integer(Sub, after, 1)?;
    let places = l.graph.with_integer(Maximum, places, 0)?;
    let nearest = l.graph.gather(keys, 0, places)?;
    let is_found = l.graph.binary(Equal, nearest, wanted)?;
    let found = l.graph.gather(values, 0, places)?;
    l.graph.select(is_found, found, default).and_then(|values| l.give(values))
}

/// Counts the keys that are the first of their equals.
pub fn size(l: &mut Lowering) -> Result<()> {
    let [keys, _] = contents(l)?;
    let firsts = l.graph.apply(SearchSorted { right: false }, &[keys, keys])?;
    let places = l.graph.iota(keys.ty.count(), 1)?;
    let is_first = l.graph.binary(Equal, firsts, places)?;
    let ones = l.graph.cast(is_first, DType::I64)?;
    l.graph.reduce_axes(Reduction::Sum, ones, &[0]).and_then(|count| l.give(count))
}
