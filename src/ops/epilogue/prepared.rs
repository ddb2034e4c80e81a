//! An epilogue for inputs of known types, split between the tiles and a sweep.

use super::Epilogue;
use super::head::{Head, Slopes};
use super::sweep::{PreparedStage, Spread};
use super::vectors::{Vector, ZeroPoints};
use crate::error::Result;
use crate::kernels::product::Operands;
use crate::kernels::product::conversion::{Conversion, DataKind, DataQuant};
use crate::kernels::product::panels::Panels;
use crate::kernels::scratch::{self, size};
use crate::memory::{Buffer, MatrixMut};
use crate::ops::binary::UNBOUNDED;
use crate::ops::{Constants, Input};
use crate::tensor::TensorType;
use crate::ukernel::{PLANE_CHANNELS, Store, TileEpilogue};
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
    list: Vec<PreparedStage>,
    head: Head,
    store: Store,
    /// The head's vectors and then any column terms, if the weights and all that they are made from are constant.
    /// Otherwise each run makes them in its scratch.
    vectors: Option<Buffer>,
    has_unfit_slopes: bool,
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
                (conversion.kind != DataKind::Floats).then_some(ZeroPoints { conversion, panels })
            }
            Producer::Depthwise => None,
        };
        let stored = epilogue.stored(dims)?;
        let channels = stored.shape.channels();
        // Each integer matrix has entries of its own. A tile may read a whole vector or panel from the last of them.
        let columns = zero_points.map_or(channels, |ZeroPoints { panels, .. }| panels.batches * panels.columns.len);
        let vector_bytes = size(&[columns.div_ceil(PLANE_CHANNELS) + 1, PLANE_CHANNELS, 4]);

        let is_expansion = matches!(producer, Producer::Expansion(..));
        let own_stages = epilogue.list().count() - epilogue.stages.len();
        let mut list = Vec::new();
        let mut value = stored;
        let mut operand = weights + 1;
        for (index, stage) in epilogue.list().enumerate() {
            // The output's type is what the first fused stage gets.
            if index == own_stages {
                value = stored;
            }
            let mut prepared = PreparedStage::new(stage, &mut value, inputs, operand)?;
            // In a single row, a vector that changes from run to run is better read where it is than copied.
            let is_one_row = index >= own_stages && stored.count() == channels && !is_expansion;
            if is_one_row && prepared.spread == Spread::PerChannel && constants(operand).is_none() {
                prepared.spread = Spread::PerOutput;
            }
            list.push(prepared);
            operand += usize::from(stage.has_operand());
        }

        let (head, store) = match epilogue.output.zip(data.quant) {
            Some((output, data)) => {
                let store = if is_expansion { Store::Centered } else { Store::Bytes };
                (Head::quantized(epilogue, &list, data, output, zero_points.is_some()), store)
            }
            None => {
                let adds_residual = matches!(producer, Producer::Gemm(..));
                (Head::of_floats(epilogue, &list, zero_points.is_some(), adds_residual), Store::Floats)
            }
        };
        let sources = head.vectors().filter_map(Vector::input);
        // A single run knows no constants, and so is spared the allocation.
        let is_constant = sources.chain([weights]).all(|index| constants(index).is_some())
            && zero_points.is_none_or(|zero_points| zero_points.conversion.kind != DataKind::Ranged);
        let mut prepared = PreparedEpilogue {
            weights,
            channels,
            vector_bytes,
            zero_points,
            list,
            head,
            store,
            vectors: None,
            has_unfit_slopes: false,
        };
        if is_constant {
            let mut vectors = Buffer::new(prepared.scratch())?;
            prepared.has_unfit_slopes =
                prepared.fill(&|index| constants(index).unwrap_or_default(), prepared.quant(&[]), &mut vectors);
            prepared.vectors = Some(vectors);
        }
        Ok(prepared)
    }

    /// The bytes that `bind` takes.
    pub fn scratch(&self) -> usize {
        let count = self.head.vectors().count() + usize::from(self.zero_points.is_some());
        if self.vectors.is_some() { 0 } else { size(&[count, self.vector_bytes]) }
    }

    /// See `Operands::quant`.
    fn quant(&self, data: &[u8]) -> DataQuant {
        match self.zero_points.map(|zero_points| zero_points.conversion) {
            None | Some(Conversion { kind: DataKind::Dynamic { .. }, .. }) => DataQuant::NONE,
            Some(conversion) => conversion.quant(data),
        }
    }

    /// Writes the vectors, and tells whether the slopes are unfit for the tiles.
    fn fill<'a>(&self, input: &dyn Fn(usize) -> &'a [u8], quant: DataQuant, vectors: &mut [u8]) -> bool {
        for (vector, to) in self.head.vectors().zip(vectors.chunks_exact_mut(self.vector_bytes)) {
            vector.fill(input, to);
        }
        if let Some(zero_points) = self.zero_points {
            let (others, terms) = vectors.split_at_mut(vectors.len() - self.vector_bytes);
            zero_points.correct(input(self.weights), quant, &mut others[..self.vector_bytes], terms);
        }
        self.head.slopes.is_some_and(|slopes| {
            let values: &[f32] = cast_slice(&vectors[(1 + 2 * self.head.affine.len()) * self.vector_bytes..]);
            slopes.selecting_stage.is_some() && !values[..self.channels].iter().all(|slope| slope.is_finite())
        })
    }

    /// Calls `run` with one run's operands, and with what is left of the scratch.
    pub fn bind(&self, inputs: &[Input], mut scratch: &mut [u8], run: &mut dyn FnMut(Operands, &mut [u8])) {
        let quant = self.quant(inputs[0].bytes);
        let (vectors, has_unfit_slopes): (&[u8], bool) = match &self.vectors {
            Some(vectors) => (vectors, self.has_unfit_slopes),
            None => {
                let vectors = scratch::take(&mut scratch, self.scratch());
                let has_unfit_slopes = self.fill(&|index| inputs[index].bytes, quant, vectors);
                (vectors, has_unfit_slopes)
            }
        };
        let (start, rest) = vectors.split_at(self.vector_bytes);
        let (affine, rest) = rest.split_at(2 * self.head.affine.len() * self.vector_bytes);
        let has_terms = self.zero_points.is_some_and(|zero_points| zero_points.needs_terms());
        let mut tile = TileEpilogue {
            start: cast_slice(start),
            column_terms: has_terms.then(|| cast_slice(&rest[rest.len() - self.vector_bytes..])),
            affine: cast_slice(affine),
            residual: self.head.residual.map(|index| inputs[index].bytes),
            slopes: self.head.slopes.map(|_| cast_slice(&rest[..self.vector_bytes])),
            slopes_by_abs: self.head.slopes.is_some_and(|slopes| slopes.by_abs),
            clamp: self.head.clamp,
            store: self.store,
        };
        let mut swept = &self.list[self.head.len..];
        if let Some(Slopes { selecting_stage: Some(index), .. }) = self.head.slopes.filter(|_| has_unfit_slopes) {
            tile = TileEpilogue { slopes: None, clamp: UNBOUNDED, ..tile };
            swept = &self.list[index..];
        }
        let row = [self.channels, self.store.width()];
        let sweep = |pixel, channel, block: &mut MatrixMut| {
            swept.iter().for_each(|stage| stage.sweep(inputs, [pixel, channel], row, block));
        };
        let weights = inputs[self.weights].bytes;
        run(Operands { weights, quant, tile, sweep: if swept.is_empty() { None } else { Some(&sweep) } }, scratch);
    }
}
