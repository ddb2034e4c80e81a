//! An epilogue for inputs of known types, split between the tiles and a sweep.

use super::sweep::{PreparedStage, Spread};
use super::vectors::{Vector, ZeroPoints};
use super::{Epilogue, Stage};
use crate::error::Result;
use crate::kernels::product::Operands;
use crate::kernels::product::conversion::{Conversion, DataKind};
use crate::kernels::product::panels::Panels;
use crate::kernels::quantize::quantize_one;
use crate::kernels::scratch::{self, size};
use crate::memory::{Buffer, MatrixMut};
use crate::ops::binary::{Function, UNBOUNDED};
use crate::ops::unary::{self, Unary};
use crate::ops::{Constants, Input};
use crate::tensor::TensorType;
use crate::ukernel::{PLANE_CHANNELS, ROUNDER, Store, TileEpilogue};
use bytemuck::cast_slice;

/// The tiles whose sums an epilogue takes.
#[derive(Clone, Copy)]
pub enum Producer {
    Gemm(Conversion, Panels),
    /// A GEMM whose quantized output goes on to a depthwise convolution as floats.
    Expansion(Conversion, Panels),
    /// They sum floats, from which any zero points have been taken, and cannot add a residual.
    Depthwise,
}

pub struct PreparedEpilogue {
    /// The index of the weights among the operator's inputs. The operands follow them.
    weights: usize,
    channels: usize,
    vector_bytes: usize,
    zero_points: Option<ZeroPoints>,

    // The head, as in `TileEpilogue`.
    start: Vector,
    affine: Vec<[Vector; 2]>,
    residual: Option<usize>,
    slopes: Option<Slopes>,
    clamp: [f32; 2],
    store: Store,

    /// The list. A sweep runs those from `first_swept` on.
    stages: Vec<PreparedStage>,
    first_swept: usize,
    /// The head's vectors, if all that they are made from is constant. Otherwise each run makes them in its scratch.
    vectors: Option<Buffer>,
    has_unfit_slopes: bool,
}

#[derive(Clone, Copy)]
struct Slopes {
    vector: Vector,
    by_abs: bool,
    /// The place in the list of a PReLU that selects, which the tiles' formula matches for finite slopes alone.
    selecting_stage: Option<usize>,
}

impl PreparedEpilogue {
    /// `data` is the type of the product's data, `dims` are its output's, and `inputs[weights]` are its weights.
    pub fn new(
        epilogue: &Epilogue,
        producer: Producer,
        data: &TensorType,
        dims: &[usize],
        (inputs, weights): (&[TensorType], usize),
        constants: &Constants,
    ) -> Result<Self> {
        let zero_points = match producer {
            Producer::Gemm(conversion, panels) | Producer::Expansion(conversion, panels) => {
                (conversion.kind != DataKind::Floats).then_some(ZeroPoints { conversion, panels, weights })
            }
            Producer::Depthwise => None,
        };
        let stored = epilogue.stored(dims)?;
        let channels = stored.shape.channels();
        // Each integer matrix has entries of its own. A tile may read a whole vector or panel from the last of them.
        let columns = zero_points.map_or(channels, |ZeroPoints { panels, .. }| panels.batches * panels.columns.len);
        let mut prepared = PreparedEpilogue {
            weights,
            channels,
            vector_bytes: size(&[columns.div_ceil(PLANE_CHANNELS) + 1, PLANE_CHANNELS, 4]),
            zero_points,
            start: Vector::Splat(0.0),
            affine: Vec::new(),
            residual: None,
            slopes: None,
            clamp: UNBOUNDED,
            store: Store::Floats,
            stages: Vec::new(),
            first_swept: 0,
            vectors: None,
            has_unfit_slopes: false,
        };
        let mut value = stored;
        let mut operand = weights + 1;
        for stage in epilogue.list() {
            // A quantized value exists only after the scale, the bias and the clamp.
            let mut real = TensorType { quant: None, ..value };
            let is_own = operand <= weights + usize::from(epilogue.scale) + usize::from(epilogue.bias);
            prepared.stages.push(PreparedStage::new(
                stage,
                if is_own { &mut real } else { &mut value },
                inputs,
                operand,
            )?);
            operand += usize::from(stage.has_operand());
        }
        let own_stages = prepared.stages.len() - epilogue.stages.len();
        if epilogue.output.is_some() {
            prepared.requantize(epilogue, data);
            prepared.store = if matches!(producer, Producer::Expansion(..)) { Store::Centered } else { Store::Bytes };
            prepared.first_swept = own_stages;
        } else {
            let has_one_row = stored.count() == channels;
            // In a single row, a vector that changes from run to run is better read where it is than copied.
            let is_residual = |index: usize, stage: &PreparedStage| match stage.spread {
                Spread::PerChannel => has_one_row && index >= own_stages && constants(stage.operand).is_none(),
                spread => spread == Spread::PerOutput,
            };
            prepared.take_head(epilogue.bias && !epilogue.scale, matches!(producer, Producer::Gemm(..)), &is_residual);
        }
        if prepared.vector_inputs().all(|index| constants(index).is_some()) && constants(weights).is_some() {
            let mut vectors = Buffer::new(prepared.scratch())?;
            prepared.has_unfit_slopes = prepared.fill(&|index| constants(index).unwrap_or_default(), &mut vectors);
            prepared.vectors = Some(vectors);
        }
        Ok(prepared)
    }

    /// The head of a quantized product: its bias counts in steps of the sum, and its scale also rounds.
    fn requantize(&mut self, epilogue: &Epilogue, data: &TensorType) {
        let ((dtype, output), data) = epilogue.output.zip(data.quant).expect("`infer` checked it");
        let (scales, bias) = (self.weights + 1, self.weights + 2);
        if epilogue.bias {
            self.start = if self.zero_points.is_some() { Vector::Input(bias) } else { Vector::Converted(bias) };
        }
        let multiplier = Vector::Multiplier { scales, data: data.scale, output: output.scale };
        self.affine.push([multiplier, Vector::Splat(ROUNDER + output.zero_point as f32)]);
        self.clamp = epilogue.clamp.map(|bound| ROUNDER + quantize_one(bound, dtype, output) as f32);
    }

    /// Gives the tiles the longest start of a list of float stages that is in their order.
    fn take_head(
        &mut self,
        starts_with_bias: bool,
        adds_residual: bool,
        is_residual: &dyn Fn(usize, &PreparedStage) -> bool,
    ) {
        if starts_with_bias && self.zero_points.is_none() {
            self.start = Vector::Input(self.stages[0].operand);
            self.first_swept = 1;
        }
        while let Some(&next) = self.stages.get(self.first_swept) {
            let PreparedStage { stage, operand, spread, .. } = next;
            let index = self.first_swept;
            let is_vector = spread != Spread::PerOutput;
            let is_residual = is_residual(index, &next);
            let takes_slopes = self.slopes.is_none() && is_vector;
            let takes_affine = takes_slopes && self.residual.is_none() && !is_residual;
            let slopes = |vector, by_abs, selects: bool| {
                Some(Slopes { vector, by_abs, selecting_stage: selects.then_some(index) })
            };
            match stage {
                Stage::Binary { op, swapped } => {
                    match op.function {
                        Function::Mul if takes_affine => self.affine.push([Vector::Input(operand), Vector::NO_OFFSET]),
                        Function::Add if takes_affine => self.add_offset(Vector::Input(operand)),
                        Function::Sub if takes_affine && !swapped => self.add_offset(Vector::Negated(operand)),
                        Function::Sub if takes_affine => {
                            self.affine.push([Vector::Splat(-1.0), Vector::Input(operand)])
                        }
                        Function::Add
                            if adds_residual && is_residual && self.residual.is_none() && self.slopes.is_none() =>
                        {
                            self.residual = Some(operand)
                        }
                        Function::PreluByAbs | Function::PreluByMin if takes_slopes && !swapped => {
                            self.slopes = slopes(Vector::Input(operand), op.function == Function::PreluByAbs, false)
                        }
                        _ => return,
                    }
                    self.clamp = op.clamp;
                }
                Stage::Prelu if takes_slopes => self.slopes = slopes(Vector::Input(operand), false, true),
                Stage::Unary(Unary { function: unary::Function::LeakyRelu, params: [slope, _] }) if takes_slopes => {
                    self.slopes = slopes(Vector::Splat(slope), false, true)
                }
                Stage::Unary(Unary { function: unary::Function::Clamp, params }) => self.clamp = params,
                _ => return,
            }
            self.first_swept += 1;
            if self.clamp != UNBOUNDED {
                return;
            }
        }
    }

    fn add_offset(&mut self, offset: Vector) {
        match self.affine.last_mut() {
            Some([_, last]) if *last == Vector::NO_OFFSET => *last = offset,
            _ => self.affine.push([Vector::Splat(1.0), offset]),
        }
    }

    /// In the order in which they are stored. With zero points, the column terms follow.
    fn head_vectors(&self) -> impl Iterator<Item = Vector> {
        let affine = self.affine.as_flattened().iter().copied();
        [self.start].into_iter().chain(affine).chain(self.slopes.map(|slopes| slopes.vector))
    }

    fn vector_inputs(&self) -> impl Iterator<Item = usize> {
        self.head_vectors().filter_map(Vector::input)
    }

    /// The bytes that `bind` takes.
    pub fn scratch(&self) -> usize {
        let count = self.head_vectors().count() + usize::from(self.zero_points.is_some());
        if self.vectors.is_some() { 0 } else { size(&[count, self.vector_bytes]) }
    }

    /// Writes the vectors, and tells whether the slopes are unfit for the tiles.
    fn fill<'a>(&self, input: &dyn Fn(usize) -> &'a [u8], vectors: &mut [u8]) -> bool {
        for (vector, to) in self.head_vectors().zip(vectors.chunks_exact_mut(self.vector_bytes)) {
            vector.fill(input, to);
        }
        if let Some(zero_points) = self.zero_points {
            let (others, terms) = vectors.split_at_mut(vectors.len() - self.vector_bytes);
            zero_points.correct(input(zero_points.weights), &mut others[..self.vector_bytes], terms);
        }
        self.slopes.is_some_and(|slopes| {
            let values: &[f32] = cast_slice(&vectors[(1 + 2 * self.affine.len()) * self.vector_bytes..]);
            slopes.selecting_stage.is_some() && !values[..self.channels].iter().all(|slope| slope.is_finite())
        })
    }

    /// Calls `run` with one run's operands, and with what is left of the scratch.
    pub fn bind(&self, inputs: &[Input], mut scratch: &mut [u8], run: &mut dyn FnMut(Operands, &mut [u8])) {
        let (vectors, has_unfit_slopes): (&[u8], bool) = match &self.vectors {
            Some(vectors) => (vectors, self.has_unfit_slopes),
            None => {
                let vectors = scratch::take(&mut scratch, self.scratch());
                let has_unfit_slopes = self.fill(&|index| inputs[index].bytes, vectors);
                (vectors, has_unfit_slopes)
            }
        };
        let (start, rest) = vectors.split_at(self.vector_bytes);
        let (affine, rest) = rest.split_at(2 * self.affine.len() * self.vector_bytes);
        let has_terms = self.zero_points.is_some_and(|zero_points| zero_points.needs_terms());
        let mut tile = TileEpilogue {
            start: cast_slice(start),
            column_terms: has_terms.then(|| cast_slice(&rest[rest.len() - self.vector_bytes..])),
            affine: cast_slice(affine),
            residual: self.residual.map(|index| inputs[index].bytes),
            slopes: self.slopes.map(|_| cast_slice(&rest[..self.vector_bytes])),
            slopes_by_abs: self.slopes.is_some_and(|slopes| slopes.by_abs),
            clamp: self.clamp,
            store: self.store,
        };
        let mut swept = &self.stages[self.first_swept..];
        if let Some(Slopes { selecting_stage: Some(index), .. }) = self.slopes.filter(|_| has_unfit_slopes) {
            tile = TileEpilogue { slopes: None, clamp: UNBOUNDED, ..tile };
            swept = &self.stages[index..];
        }
        let row = [self.channels, self.store.width()];
        let sweep = |pixel, channel, block: &mut MatrixMut| {
            swept.iter().for_each(|stage| stage.sweep(inputs, [pixel, channel], row, block));
        };
        let weights = inputs[self.weights].bytes;
        run(Operands { weights, tile, sweep: if swept.is_empty() { None } else { Some(&sweep) } }, scratch);
    }
}
