//! A depthwise convolution fused with the pointwise ones around it, as in an inverted residual block.

use super::conv::Conv;
use super::depthwise::Depthwise;
use super::epilogue::Epilogue;
use super::finisher::{Finisher, Sums};
use super::{Input, Operator, Output};
use crate::error::Result;
use crate::kernels::conv::{Convolution, Sink};
use crate::kernels::depthwise::{self, Layout};
use crate::kernels::pack::Packing;
use crate::kernels::scratch;
use crate::pool;
use crate::tensor::TensorType;
use std::ops::Range;

/// Only a pass makes one, from operators that were checked. Its inputs are the data, and then each part's other inputs.
/// It uses the same packs as its parts, and gives the same results.
#[derive(Clone, Debug, PartialEq)]
pub struct Bottleneck {
    pub expand: Option<Box<Part<Conv>>>,
    pub depthwise: Box<Part<Depthwise>>,
    pub project: Option<Box<Part<Conv>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Part<T> {
    pub op: T,
    pub input: TensorType,
    pub output: TensorType,
    /// Where its weights and its epilogue's operands are among the bottleneck's inputs.
    pub operands: Range<usize>,
}

impl<T> Part<T> {
    /// The types of its data and weights.
    fn factors(&self, inputs: &[TensorType]) -> [TensorType; 2] {
        [self.input, inputs[self.operands.start]]
    }

    fn finisher<'a, 's: 'a>(
        &self,
        epilogue: &'a Epilogue,
        inputs: &'a [Input],
        sums: Sums,
        is_gemm: bool,
        scratch: &mut &'s mut [u8],
    ) -> Finisher<'a> {
        let output = (&*self.output.shape, self.output.shape.channels());
        Finisher::new(epilogue, &self.input, &inputs[self.operands.clone()][1..], output, sums, is_gemm, scratch)
    }
}

impl Part<Conv> {
    fn conv_finisher<'a, 's: 'a>(&'a self, inputs: &'a [Input], scratch: &mut &'s mut [u8]) -> Finisher<'a> {
        let filter = inputs[self.operands.start];
        let (_, feed, panels) = self.op.lower(&self.input, filter.ty);
        self.finisher(&self.op.epilogue, inputs, Sums::of(feed, &panels, filter.bytes), true, scratch)
    }

    fn convolution<'a>(&self, inputs: &[Input<'a>], sink: Sink<'a>) -> Convolution<'a> {
        let filter = inputs[self.operands.start];
        let (geometry, feed, panels) = self.op.lower(&self.input, filter.ty);
        Convolution { geometry, feed, data: &[], panels, weights: filter.bytes, operands: &|_| [0, 0], sink }
    }
}

impl Bottleneck {
    fn layout(&self, x: &TensorType, filter: &TensorType) -> Layout {
        let layout = self.depthwise.op.layout(&self.depthwise.input, filter);
        let source = self.expand.as_ref().map_or(layout.source, |_| crate::kernels::feed::Source::of(x));
        let (expands, projects) = (self.expand.is_some(), self.project.is_some());
        Layout { source, data_channels: x.shape.channels(), expands, projects, ..layout }
    }

    /// Each part's operator, the types of its data and weights, the weights' index, and its output's type.
    fn parts(
        &self,
        inputs: &[TensorType],
    ) -> impl Iterator<Item = (&dyn Operator, [TensorType; 2], usize, TensorType)> {
        fn describe<'a, T: Operator>(
            part: &'a Part<T>,
            inputs: &[TensorType],
        ) -> (&'a dyn Operator, [TensorType; 2], usize, TensorType) {
            (&part.op, part.factors(inputs), part.operands.start, part.output)
        }
        [
            self.expand.as_deref().map(|part| describe(part, inputs)),
            Some(describe(&*self.depthwise, inputs)),
            self.project.as_deref().map(|part| describe(part, inputs)),
        ]
        .into_iter()
        .flatten()
    }

    fn output(&self) -> TensorType {
        self.project.as_ref().map_or(self.depthwise.output, |project| project.output)
    }
}

impl Operator for Bottleneck {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        Ok(vec![self.output()])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        self.parts(inputs).find(|part| part.2 == index).and_then(|(op, factors, ..)| op.pack(&factors, 1))
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        let layout = self.layout(&inputs[0], &inputs[self.depthwise.operands.start]);
        let finishers = self.parts(inputs).map(|(.., output)| Finisher::scratch(output.shape.channels()));
        finishers
            .fold(pool::scratch_for_threads(layout.scratch_per_thread()), |sum, bytes| scratch::total(&[sum, bytes]))
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        self.parts(inputs).map(|(op, factors, _, output)| op.work(&factors, &[output])).sum()
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], mut scratch: &mut [u8]) -> Result<()> {
        let (middle, filter) = (&self.depthwise, inputs[self.depthwise.operands.start]);
        let mut expand = self.expand.as_ref().map(|part| (part, part.conv_finisher(inputs, &mut scratch)));
        expand.iter_mut().for_each(|(_, finisher)| finisher.keep_as_steps());
        let finisher = middle.finisher(&middle.op.epilogue, inputs, Sums::Floats, false, &mut scratch);
        let project = self.project.as_ref().map(|part| (part, part.conv_finisher(inputs, &mut scratch)));
        let [expand, project] = [&expand, &project]
            .map(|prepared| prepared.as_ref().map(|(part, finisher)| part.convolution(inputs, finisher.sink())));
        let (layout, data) = (self.layout(inputs[0].ty, filter.ty), inputs[0].bytes);
        depthwise::Depthwise { layout, data, weights: filter.values(), sink: finisher.sink(), expand, project }
            .run(outputs[0].bytes, scratch);
        Ok(())
    }
}
