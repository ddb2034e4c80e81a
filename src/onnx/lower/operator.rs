//! A file's operator as the model lowers it, and how its inputs are read.

use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::model::{self, Lower, Site};
use crate::onnx::attributes::Attributes;
use crate::tensor::{DType, List};

/// An operator whose shapes depend on values has two stages. The first gives this many values, which the second takes
/// before the node's own inputs.
pub const STAGE_VALUES: usize = 3;

pub struct Operator {
    pub lower: fn(&mut Lowering) -> Result<()>,
    pub attributes: Attributes,
    /// That of the opset.
    pub version: i64,
    /// The tensor that holds its generator's state, if it is random.
    pub generator: usize,
}

pub type Lowering<'a> = model::Lowering<'a, Attributes, &'a Operator>;

impl Lower for Operator {
    fn lower(&self, site: Site) -> Result<Vec<Tensor>> {
        let mut l = Lowering::new(site, &self.attributes, self);
        (self.lower)(&mut l)?;
        let (declared, given) = (l.node.outputs.len(), l.outputs.len());
        let is_whole = given > 0 && !(given..declared).any(|output| l.wants(output));
        ensure!(is_whole, Unsupported, "it declares {declared} outputs, but has {given}");
        l.outputs.resize(declared, l.outputs[0]);
        Ok(l.outputs)
    }
}

impl Lowering<'_> {
    pub(super) fn version(&self) -> i64 {
        self.state.version
    }

    /// Whether the node names that output.
    pub(super) fn wants(&self, output: usize) -> bool {
        self.node.outputs.get(output).is_some_and(|&tensor| !self.tensors[tensor].name.is_empty())
    }

    pub(super) fn optional(&mut self, input: usize) -> Result<Option<Tensor>> {
        if self.has(input) { self.stored(input).map(Some) } else { Ok(None) }
    }

    pub(super) fn inputs(&mut self) -> Result<Vec<Tensor>> {
        self.tensor(0)?;
        (0..self.node.inputs.len()).map(|input| self.stored(input)).collect()
    }

    /// A list that was an attribute in early opsets, and is an input in later ones. An absent one is empty.
    pub(super) fn list(&mut self, attribute: &str, input: usize) -> Result<Vec<i64>> {
        if self.has(input) { self.ints(input) } else { Ok(self.options.ints(attribute).into()) }
    }

    /// Like `list`, of axes of `x`.
    pub(super) fn axes(&mut self, x: &Tensor, input: usize) -> Result<Vec<usize>> {
        self.list("axes", input)?.into_iter().map(|axis| x.ty.shape.axis(axis)).collect()
    }

    /// Like `axes`, where each goes with an entry of another list, and so may come only once.
    pub(super) fn distinct_axes(&mut self, x: &Tensor, input: usize) -> Result<Vec<usize>> {
        let axes = self.axes(x, input)?;
        let repeats = (1..axes.len()).any(|entry| axes[..entry].contains(&axes[entry]));
        ensure!(!repeats, InvalidInput, "the axes {} repeat", List(&axes));
        Ok(axes)
    }

    /// The attribute of that name, as an axis of `x`.
    pub(super) fn axis(&self, x: &Tensor, default: i64) -> Result<usize> {
        x.ty.shape.axis(self.options.int("axis", default))
    }

    pub(super) fn numbers(&mut self, input: usize) -> Result<Vec<f64>> {
        let Some(x) = self.optional(input)? else { return Ok(Vec::new()) };
        self.read(&x, |elements, at| elements.number(at))
    }

    pub(super) fn number_or(&mut self, input: usize, default: f64) -> Result<f64> {
        if self.has(input) { self.number(input) } else { Ok(default) }
    }

    /// From `[batch, channels, ...]` to the engine's layout. The passes cancel this against the way back.
    pub(super) fn channels_last(&mut self, x: Tensor) -> Result<Tensor> {
        self.graph.move_axis(x, 1, x.ty.shape.len().saturating_sub(1))
    }

    pub(super) fn channels_first(&mut self, x: Tensor) -> Result<Tensor> {
        self.graph.move_axis(x, x.ty.shape.len().saturating_sub(1), 1)
    }

    /// Gives the next output, as int64.
    pub(super) fn give_indices(&mut self, indices: Tensor) -> Result<()> {
        let indices = self.graph.cast(indices, DType::I64)?;
        self.give(indices)
    }
}
