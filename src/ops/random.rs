//! Random numbers from Philox 4x32-10, drawn as TensorFlow draws them.
//!
//! The generator's state is the last input, and its next state the last output: 24 bytes of any dtype, best seen as the
//! int64 values `[seed, position, seed2]`. Equal states give equal numbers, and a constant state is folded, so a entry that
//! wants new numbers in each run passes the state in and keeps the one that comes out.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::fft::unit;
use crate::kernels::heap;
use crate::tensor::{DType, Shape, TensorType};
use crate::{ensure, pool};

crate::named_enum! {
    pub enum Distribution {
        /// From 0 up to, but without, 1.
        Uniform,
        Normal,
    }
}

/// Takes a state. Gives float32 values and the next state.
#[derive(Clone, Debug, PartialEq)]
pub struct Random {
    pub distribution: Distribution,
    pub shape: Shape,
}

impl Operator for Random {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [state] = arity(inputs)?;
        Ok(vec![TensorType::new(DType::F32, &self.shape)?, expect_state(state)?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let philox = Philox::advance(inputs[0], self.shape.count().div_ceil(4) as u64, &mut outputs[1]);
        let draw = |block: usize| {
            let uniform = philox.block(block).map(|bits| f32::from_bits(1f32.to_bits() | bits & 0x7f_ffff) - 1.0);
            match self.distribution {
                Distribution::Uniform => uniform,
                Distribution::Normal => bytemuck::cast([0, 2].map(|at| box_muller(uniform[at], uniform[at + 1]))),
            }
        };
        let (blocks, tail) = outputs[0].values::<f32>().as_chunks_mut();
        tail.copy_from_slice(&draw(blocks.len())[..tail.len()]);
        pool::for_rows(blocks, 1, 64, &|first, blocks| (first..).zip(blocks).for_each(|(at, to)| *to = draw(at)));
        Ok(())
    }

    fn work(&self, _: &[TensorType], _: &[TensorType]) -> u64 {
        16 * self.shape.count() as u64
    }
}

fn box_muller(first: f32, second: f32) -> [f32; 2] {
    let radius = (-2.0 * first.max(1e-7).ln()).sqrt();
    let [cos, sin] = unit(second.into());
    [radius * sin, radius * cos]
}

/// Takes float32 `[batch, classes]` and a state. Gives int32 `[batch, samples]` and the next state.
/// A class whose value is not finite is drawn only if no class can be: then the last one is.
#[derive(Clone, Debug, PartialEq)]
pub struct Multinomial {
    pub samples: usize,
    /// Whether the values are probabilities. Otherwise they are logits.
    pub normalized: bool,
}

impl Operator for Multinomial {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [logits, state] = arity(inputs)?;
        expect_dtype(logits, &[DType::F32], "logits")?;
        let [batch, classes] = logits.shape.fixed("the logits")?;
        ensure!(classes > 0, InvalidInput, "{logits} has no class to draw");
        Ok(vec![TensorType::new(DType::I32, &[batch, self.samples])?, expect_state(state)?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let (batch, classes) = (inputs[0].ty.shape[0], inputs[0].ty.shape[1]);
        // TensorFlow sets aside this many blocks, far more than it uses.
        let reserved = batch as u64 * (self.samples as u64).next_multiple_of(4) * 512;
        let philox = Philox::advance(inputs[1], reserved, &mut outputs[1]);
        let totals: &mut [f64] = bytemuck::cast_slice_mut(scratch);
        let mut samples = outputs[0].values::<i32>().iter_mut().enumerate();
        for row in inputs[0].values::<f32>().chunks_exact(classes) {
            let max = row.iter().filter(|value| value.is_finite()).fold(f32::MIN, |max, value| value.max(max));
            let mut total = 0.0;
            for (to, &value) in totals.iter_mut().zip(row) {
                if value.is_finite() {
                    total += f64::from(if self.normalized { value } else { (value - max).exp() });
                }
                *to = total;
            }
            for (at, to) in samples.by_ref().take(self.samples) {
                let [high, low] = philox.block(at / 2).as_chunks().0[at % 2].map(u64::from);
                let uniform = f64::from_bits(1f64.to_bits() | (high & 0xf_ffff) << 32 | low) - 1.0;
                *to = totals[..classes - 1].partition_point(|&below| below <= uniform * total) as i32;
            }
        }
        Ok(())
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        inputs[0].shape[1].min(inputs[0].count()).saturating_mul(size_of::<f64>())
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        16 * inputs[0].count() as u64 + outputs[0].count() as u64 * (64 + heap::steps(inputs[0].shape[1]))
    }
}

fn expect_state(state: &TensorType) -> Result<TensorType> {
    ensure!(state.bytes()? == size_of::<Philox>(), InvalidInput, "{state} is not the 24 bytes of a generator's state");
    Ok(*state)
}

/// The key, and the two halves of the counter.
struct Philox([u64; 3]);

impl Philox {
    /// Reads the state, and writes the one that comes `blocks` later.
    fn advance(state: Input, blocks: u64, next: &mut Output) -> Self {
        let [key, position, stream] = bytemuck::pod_read_unaligned::<[u64; 3]>(state.bytes);
        next.bytes.copy_from_slice(bytemuck::bytes_of(&[key, position.wrapping_add(blocks), stream]));
        Philox([key, position, stream])
    }

    fn block(&self, index: usize) -> [u32; 4] {
        let [key, position, stream] = self.0;
        let mut key: [u32; 2] = bytemuck::cast(key);
        let mut words: [u32; 4] = bytemuck::cast([position.wrapping_add(index as u64), stream]);
        for _ in 0..10 {
            let a = 0xd251_1f53 * u64::from(words[0]);
            let b = 0xcd9e_8d57 * u64::from(words[2]);
            words = [(b >> 32) as u32 ^ words[1] ^ key[0], b as u32, (a >> 32) as u32 ^ words[3] ^ key[1], a as u32];
            key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
        }
        words
    }
}
