//! Einsum, as sums and matrix products from left to right.

use super::Lowering;
use super::matmul::product;
use crate::error::Result;
use crate::graph::{Graph, Tensor};
use crate::ops::reduce::{Reduce, Reduction};
use crate::tensor::{MAX_RANK, Shape};
use crate::{ensure, error};

/// A tensor with a label for each axis. Those of an ellipsis are the numbers below `MAX_RANK`, and end at that.
#[derive(Clone)]
struct Term {
    x: Tensor,
    labels: Vec<u8>,
}

/// `ellipsis` is the number of axes that `...` stands for.
fn labels_of(text: &str, ellipsis: usize) -> Result<Vec<u8>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    let is_letters = before.bytes().chain(after.bytes()).all(|letter| letter.is_ascii_alphabetic());
    ensure!(is_letters && text.len() <= MAX_RANK + 3, InvalidModel, "\"{text}\" is no term of an equation");
    let hidden = (MAX_RANK - if text.contains("...") { ellipsis } else { 0 }) as u8..MAX_RANK as u8;
    Ok(before.bytes().chain(hidden).chain(after.bytes()).collect())
}

impl Term {
    /// Takes the diagonal where a label repeats.
    fn new(graph: &mut Graph, x: Tensor, text: &str) -> Result<Term> {
        let shape = x.ty.shape;
        let given = labels_of(text, (shape.len() + 3).saturating_sub(text.len()).min(MAX_RANK))?;
        ensure!(given.len() == shape.len(), InvalidInput, "\"{text}\" does not fit {}", x.ty);
        let [mut dims, mut strides] = [Vec::new(), Vec::new()];
        let mut labels = Vec::new();
        for ((&label, &dim), stride) in given.iter().zip(shape.iter()).zip(shape.strides()) {
            if let Some(axis) = labels.iter().position(|&known| known == label) {
                ensure!(dims[axis] == dim, InvalidInput, "\"{text}\" does not fit {}", x.ty);
                strides[axis] += stride;
            } else {
                labels.push(label);
                dims.push(dim);
                strides.push(stride);
            }
        }
        Ok(Term { x: graph.view(x, Shape::new(&dims)?, &strides)?, labels })
    }

    fn axis(&self, label: u8) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    fn dims(&self, labels: &[u8]) -> Vec<usize> {
        labels.iter().filter_map(|&label| self.axis(label)).map(|axis| self.x.ty.shape[axis]).collect()
    }

    fn those(&self, is_wanted: &dyn Fn(u8) -> bool) -> Vec<u8> {
        self.labels.iter().copied().filter(|&label| is_wanted(label)).collect()
    }

    /// Sums over the other labels.
    fn keep(self, graph: &mut Graph, is_kept: &dyn Fn(u8) -> bool) -> Result<Term> {
        let axes: Vec<usize> = (0..self.labels.len()).filter(|&axis| !is_kept(self.labels[axis])).collect();
        if axes.is_empty() {
            return Ok(self);
        }
        let x = graph.apply(Reduce { function: Reduction::Sum, axes, keep_dims: false, output: None }, &[self.x])?;
        Ok(Term { x, labels: self.those(is_kept) })
    }

    fn in_order(&self, graph: &mut Graph, labels: &[u8]) -> Result<Tensor> {
        let absent = || error!(InvalidModel, "the result has a label that no input has");
        let order = labels.iter().map(|&label| self.axis(label).ok_or_else(absent)).collect::<Result<Vec<_>>>()?;
        graph.transpose(self.x, &order)
    }

    /// As matrices with a row for each combination of `own`, and a column for each of `summed`, which has `depth`.
    fn as_matrices(&self, graph: &mut Graph, [batch, own, summed]: [&[u8]; 3], depth: &Shape) -> Result<Tensor> {
        let x = self.in_order(graph, &[batch, own, summed].concat())?;
        let x = graph.broadcast(x, &[&self.dims(batch)[..], &self.dims(own), depth].concat())?;
        x.reshape(&[&self.dims(batch)[..], &[self.dims(own).iter().product(), depth.count()]].concat())
    }

    /// Sums over the common labels that are not needed later.
    fn times(self, graph: &mut Graph, other: Term, is_needed: &dyn Fn(u8) -> bool) -> Result<Term> {
        let a = self.keep(graph, &|label| is_needed(label) || other.axis(label).is_some())?;
        let b = other.keep(graph, &|label| is_needed(label) || a.axis(label).is_some())?;
        let batch = a.those(&|label| b.axis(label).is_some() && is_needed(label));
        let summed = a.those(&|label| b.axis(label).is_some() && !is_needed(label));
        let (rows, columns) = (a.those(&|label| b.axis(label).is_none()), b.those(&|label| a.axis(label).is_none()));
        let depth = Shape::new(&a.dims(&summed))?.broadcast(&Shape::new(&b.dims(&summed))?)?;
        let left = a.as_matrices(graph, [&batch, &rows, &summed], &depth)?;
        let right = b.as_matrices(graph, [&batch, &columns, &summed], &depth)?;
        let y = product(graph, left, right, true)?;
        let x = y.reshape(&[&y.ty.shape[..batch.len()], &a.dims(&rows), &b.dims(&columns)].concat())?;
        Ok(Term { x, labels: [batch, rows, columns].concat() })
    }
}

pub fn einsum(l: &mut Lowering) -> Result<()> {
    let equation = l.options.text("equation", "").replace(' ', "");
    let (left, right) = equation.split_once("->").map_or((&equation[..], None), |(left, right)| (left, Some(right)));
    let inputs = l.inputs()?;
    ensure!(
        left.split(',').count() == inputs.len(),
        InvalidModel,
        "\"{equation}\" does not fit {} inputs",
        inputs.len()
    );
    let terms = inputs.iter().zip(left.split(',')).map(|(&x, text)| Term::new(l.graph, x, text));
    let terms = terms.collect::<Result<Vec<_>>>()?;
    // For each label, the last term that has it.
    let mut last_use = [None; 128];
    for (position, term) in terms.iter().enumerate() {
        term.labels.iter().for_each(|&label| last_use[usize::from(label)] = Some(position));
    }
    let ellipsis = last_use[..MAX_RANK].iter().flatten().count();
    let once = (b'A'..=b'z').filter(|&letter| left.bytes().filter(|&other| other == letter).count() == 1);
    let result = match right {
        Some(text) => labels_of(text, ellipsis)?,
        None => labels_of("...", ellipsis)?.into_iter().chain(once).collect(),
    };
    let mut total = terms[0].clone();
    for (position, term) in terms.into_iter().enumerate().skip(1) {
        let is_needed = |label: u8| result.contains(&label) || last_use[usize::from(label)] > Some(position);
        total = total.times(l.graph, term, &is_needed)?;
    }
    let y = total.keep(l.graph, &|label| result.contains(&label))?.in_order(l.graph, &result)?;
    l.give(y)
}
