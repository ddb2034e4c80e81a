//! Matrices of a few bits, with a scale for each block along their rows. They stay that narrow in memory.

use super::epilogue::{Epilogue, PreparedEpilogue, Producer};
use super::indices::{check, expect_indices};
use super::{Constants, Input, Operator, Output, Prepared, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::pack::Packing;
use crate::kernels::product::blocks::BlockProduct;
use crate::kernels::product::conversion::{Conversion, DataKind};
use crate::kernels::product::panels::Panels;
use crate::kernels::scratch;
use crate::simd::U8x16;
use crate::tensor::{DType, TensorType};
use crate::ukernel::{BlockFormat, BlockWeights, PANEL};
use crate::{bail, ensure, pool};
use bytemuck::cast_slice;

/// A matrix `[rows, depth]`, which is an operator's inputs from the second on: float32 scales `[rows, blocks]`, the zero
/// points if it has any, which are like the scales, and uint8 `[rows, bytes]`.
///
/// The bytes hold whole blocks of unsigned values, the first in the lowest bits. A real value is
/// `scale * (value - zero_point)`, and without zero points those are the middle of the range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks {
    pub bits: usize,
    pub block_size: usize,
    pub depth: usize,
    pub has_zero_points: bool,
}

impl Blocks {
    /// The index of the input that has the values.
    pub fn values(&self) -> usize {
        2 + usize::from(self.has_zero_points)
    }

    pub fn check(&self) -> Result<()> {
        let Blocks { bits, block_size, depth, .. } = *self;
        ensure!(matches!(bits, 2 | 4 | 8), Unsupported, "a weight cannot have {bits} bits");
        let is_usual = block_size > 0 && block_size.is_multiple_of(16);
        ensure!(is_usual, Unsupported, "a block's size must be a multiple of 16, but is {block_size}");
        ensure!(depth > 0, InvalidInput, "weights in blocks cannot have a depth of 0");
        TensorType::new(DType::F32, &[depth.div_ceil(block_size), block_size])?.bytes().map(drop)
    }

    pub fn format(&self) -> BlockFormat {
        BlockFormat { bits: self.bits, block_size: self.block_size, blocks: self.depth.div_ceil(self.block_size) }
    }

    /// Checks the matrix, and gives its number of rows.
    fn rows(&self, inputs: &[TensorType]) -> Result<usize> {
        self.check()?;
        let Some([parameters @ .., values]) = inputs.get(1..=self.values()) else {
            bail!(InvalidInput, "{} inputs are too few for weights in blocks", inputs.len())
        };
        let format = self.format();
        let [rows, bytes] = values.shape.fixed("the weights")?;
        expect_dtype(values, &[DType::U8], "packed weights")?;
        ensure!(bytes == 4 * format.words(), InvalidInput, "a row of {values} must have {} bytes", 4 * format.words());
        for own in parameters {
            let fits = own.dtype == DType::F32 && *own.shape == [rows, format.blocks];
            ensure!(fits, InvalidInput, "{own} must have a float32 for each of {rows} by {} blocks", format.blocks);
        }
        Ok(rows)
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        (1..=self.values()).contains(&index).then(|| Packing::Panels(panels(&inputs[index])))
    }

    fn weights<'a>(&self, inputs: &[Input<'a>]) -> BlockWeights<'a> {
        BlockWeights {
            format: self.format(),
            words: inputs[self.values()].bytes,
            scales: inputs[1].bytes,
            zero_points: self.has_zero_points.then(|| inputs[2].bytes),
        }
    }
}

fn panels(matrix: &TensorType) -> Panels {
    Panels::of_words(matrix.shape[0], matrix.shape[1] * matrix.dtype.size() / 4)
}

/// Multiplies float32 `[..., depth]` by the transposed matrix. The epilogue's operands follow the matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockMatMul {
    pub blocks: Blocks,
    /// Whether the data may be rounded to 8 bits, with a scale for each 32 or 16 values.
    pub may_round: bool,
    pub epilogue: Epilogue,
}

impl Operator for BlockMatMul {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let columns = self.blocks.rows(inputs)?;
        let (x, depth) = (inputs[0], self.blocks.depth);
        expect_dtype(&x, &[DType::F32], "the data")?;
        ensure!(x.shape.last() == Some(&depth), InvalidInput, "the weights take {depth} channels, but the data is {x}");
        let dims = [&x.shape[..x.shape.len() - 1], &[columns]].concat();
        Ok(vec![self.epilogue.infer(&[&inputs[..2], &inputs[self.blocks.values() + 1..]].concat(), &dims)?])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        self.blocks.pack(inputs, index)
    }

    fn work(&self, _: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64 * self.blocks.format().padded_depth() as u64
    }

    fn prepare(
        &self,
        inputs: &[TensorType],
        constants: &Constants,
        outputs: &[TensorType],
    ) -> Result<Option<Box<dyn Prepared>>> {
        let BlockMatMul { blocks, may_round, .. } = *self;
        let (x, dims, values) = (&inputs[0], &outputs[0].shape, blocks.values());
        let producer = Producer::Gemm(Conversion::new(DataKind::Floats), panels(&inputs[values]));
        let epilogue = PreparedEpilogue::new(&self.epilogue, producer, x, dims, (inputs, values), constants)?;
        let extents = [x.count() / blocks.depth, blocks.depth, dims.channels()];
        let kernel = BlockProduct::new(extents, blocks.format(), may_round)?;
        Ok(Some(Box::new(PreparedProduct { blocks, epilogue, kernel })))
    }
}

struct PreparedProduct {
    blocks: Blocks,
    epilogue: PreparedEpilogue,
    kernel: BlockProduct,
}

impl Prepared for PreparedProduct {
    fn scratch(&self) -> usize {
        scratch::total(&[self.epilogue.scratch(), self.kernel.scratch()])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        self.epilogue.bind(inputs, scratch, &mut |operands, scratch| {
            self.kernel.run(inputs[0].values(), self.blocks.weights(inputs), &operands, outputs[0].values(), scratch)
        });
        Ok(())
    }
}

/// The real values of the rows that its first input picks. It reads the same packs as `BlockMatMul`, so a table that
/// serves both is held once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlockGather {
    pub blocks: Blocks,
}

impl Operator for BlockGather {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        self.blocks.rows(inputs)?;
        expect_indices(&inputs[0])?;
        Ok(vec![TensorType::new(DType::F32, &[&inputs[0].shape[..], &[self.blocks.depth]].concat())?])
    }

    fn pack(&self, inputs: &[TensorType], index: usize) -> Option<Packing> {
        self.blocks.pack(inputs, index)
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let Blocks { bits, block_size, depth, .. } = self.blocks;
        let indices = inputs[0].elements();
        check(indices, &inputs[1].ty.shape[..1])?;
        let BlockWeights { format, words, scales, zero_points } = self.blocks.weights(inputs);
        pool::for_rows(outputs[0].values::<f32>(), depth, 4 * depth, &|first, rows| {
            for (pick, to) in (first..).zip(rows.chunks_mut(depth)) {
                let row = indices.integer(pick) as usize;
                let word = |pack: &[u8], steps: usize, step: usize| {
                    cast_slice::<u8, u32>(pack)[(row / PANEL * steps + step) * PANEL + row % PANEL]
                };
                let mut step = 0;
                for (block, to) in to.chunks_mut(block_size).enumerate() {
                    let of_block = |pack| f32::from_bits(word(pack, format.blocks, block));
                    let (scale, zero_point) =
                        (of_block(scales), zero_points.map_or((1 << (bits - 1)) as f32, of_block));
                    for to in to.chunks_mut(32 / bits) {
                        let mut values = word(words, format.words(), step);
                        for to in to {
                            *to = ((values & ((1 << bits) - 1)) as f32 - zero_point) * scale;
                            values >>= bits;
                        }
                        step += 1;
                    }
                }
            }
        });
        Ok(())
    }

    fn work(&self, _: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64
    }

    fn checks_values(&self, _: &[TensorType]) -> bool {
        true
    }
}

/// Packs integers of four bits, which have a byte each, two to a byte as `Blocks` has them. Signed ones gain 8.
/// The last axis is a multiple of 16.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PackNibbles;

impl Operator for PackNibbles {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        expect_dtype(x, &[DType::I8, DType::U8], "weights of four bits")?;
        let [rows, depth] = x.shape.fixed("the weights")?;
        ensure!(depth.is_multiple_of(16), InvalidInput, "the rows of {x} are no whole blocks");
        Ok(vec![TensorType::new(DType::U8, &[rows, depth / 2])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let flip = U8x16::splat(if inputs[0].ty.dtype == DType::I8 { 8 } else { 0 });
        for (from, to) in inputs[0].bytes.as_chunks().0.iter().zip(outputs[0].bytes.as_chunks_mut::<8>().0) {
            let nibbles = ((U8x16::load(from) ^ flip) & U8x16::splat(15)).to_words();
            let pairs = (nibbles | nibbles.shift_right(4)).to_bytes();
            let even_bytes = pairs.swizzle(U8x16::from_array([0, 2, 4, 6, 8, 10, 12, 14, 0, 0, 0, 0, 0, 0, 0, 0]));
            *to = *even_bytes.to_array().first_chunk().unwrap();
        }
        Ok(())
    }
}
