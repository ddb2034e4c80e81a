//! A depthwise convolution fused with the pointwise ones around it, as in an inverted residual block.

use super::conv::Conv;
use super::depthwise::Depthwise;
use super::epilogue::{Epilogue, PreparedEpilogue, Producer};
use super::{Constants, Input, Operator, Output, Prepared};
use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::kernels::product::Operands;
use crate::kernels::product::conversion::{Conversion, DataKind};
use crate::kernels::product::depthwise::{self, Parts};
use crate::kernels::product::panels::Panels;
use crate::kernels::product::pruned;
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

impl<T: Operator> Part<T> {
    /// The types of its data and weights.
    fn factors(&self, inputs: &[TensorType]) -> [TensorType; 2] {
        [self.input, inputs[self.operands.start]]
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        if index == self.operands.start { self.op.pack(&self.factors(inputs), 1) } else { None }
    }

    fn work(&self, inputs: &[TensorType]) -> u64 {
        self.op.work(&self.factors(inputs), &[self.output])
    }

    fn prepare(
        &self,
        epilogue: &Epilogue,
        producer: Producer,
        inputs: &[TensorType],
        constants: &Constants,
    ) -> Result<PreparedEpilogue> {
        PreparedEpilogue::new(
            epilogue,
            producer,
            &self.input,
            &self.output.shape,
            (inputs, self.operands.start),
            constants,
        )
    }
}

impl Part<Conv> {
    fn lower(&self, inputs: &[TensorType], constants: &Constants) -> (Conversion, Panels) {
        let (_, conversion, panels) = self.op.lower(&self.input, &inputs[self.operands.start]);
        (conversion, pruned::as_packed(panels, constants(self.operands.start)))
    }
}

impl Bottleneck {
    fn pointwise(&self) -> impl Iterator<Item = &Part<Conv>> {
        self.expand.as_deref().into_iter().chain(self.project.as_deref())
    }
}

impl Operator for Bottleneck {
    fn infer(&self, _: &[TensorType]) -> Result<Vec<TensorType>> {
        Ok(vec![self.project.as_ref().map_or(self.depthwise.output, |project| project.output)])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        self.depthwise.pack(inputs, index).or_else(|| self.pointwise().find_map(|part| part.pack(inputs, index)))
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        self.depthwise.work(inputs) + self.pointwise().map(|part| part.work(inputs)).sum::<u64>()
    }

    fn prepare(
        &self,
        inputs: &[TensorType],
        constants: &Constants,
        _: &[TensorType],
    ) -> Result<Option<Box<dyn Prepared>>> {
        let Bottleneck { expand, depthwise: middle, project } = self;
        let pointwise = |part: &Option<Box<Part<Conv>>>, producer: fn(Conversion, Panels) -> Producer| {
            let Some(part) = part else { return Ok(None) };
            let (conversion, panels) = part.lower(inputs, constants);
            part.prepare(&part.op.epilogue, producer(conversion, panels), inputs, constants).map(Some)
        };
        let epilogues = Parts {
            expansion: pointwise(expand, Producer::Expansion)?,
            depthwise: middle.prepare(&middle.op.epilogue, Producer::Depthwise, inputs, constants)?,
            projection: pointwise(project, Producer::Gemm)?,
        };
        let kernel = depthwise::Depthwise::new(
            middle.op.geometry(&middle.input, &inputs[middle.operands.start]),
            DataKind::of(&inputs[0]),
            inputs[0].shape.channels(),
            expand.as_ref().map(|part| part.lower(inputs, constants)),
            project.as_ref().map(|part| part.lower(inputs, constants)),
        )?;
        Ok(Some(Box::new(PreparedBottleneck { kernel, epilogues })))
    }
}

struct PreparedBottleneck {
    kernel: depthwise::Depthwise,
    epilogues: Parts<PreparedEpilogue>,
}

impl Prepared for PreparedBottleneck {
    fn scratch(&self) -> usize {
        let Parts { expansion, depthwise, projection } = &self.epilogues;
        let [before, after] = [expansion, projection].map(|part| part.as_ref().map_or(0, PreparedEpilogue::scratch));
        scratch::total(&[
            before,
            depthwise.scratch(),
            after,
            pool::scratch_for_threads(self.kernel.scratch_per_thread()),
        ])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let bind = |epilogue: &Option<PreparedEpilogue>,
                    scratch: &mut [u8],
                    run: &mut dyn FnMut(Option<Operands>, &mut [u8])| match epilogue {
            Some(epilogue) => epilogue.bind(inputs, scratch, &mut |operands, scratch| run(Some(operands), scratch)),
            None => run(None, scratch),
        };
        bind(&self.epilogues.expansion, scratch, &mut |expansion, scratch| {
            bind(&self.epilogues.projection, scratch, &mut |projection, scratch| {
                self.epilogues.depthwise.bind(inputs, scratch, &mut |depthwise, scratch| {
                    self.kernel.run(
                        inputs[0].bytes,
                        &Parts { expansion, depthwise, projection },
                        outputs[0].bytes,
                        scratch,
                    )
                })
            })
        });
        Ok(())
    }
}
