//! Rotary position embedding.

use super::attention::Layout;
use super::indices::{expect_indices, out_of_range};
use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::simd::F32x4;
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};

/// Turns pairs of the first channels of each head. Inputs: the data, tables of cosines and of sines
/// `[positions, pairs]`, and the positions `[batch or 1, length]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rotary {
    pub layout: Layout,
    /// Whether a pair is two neighbours. Otherwise it is a channel from each half of those that are turned.
    pub interleaved: bool,
    /// If it is given, the positions are `[batch or 1, 1]`, and a row's is that plus this plus the row's number.
    pub shift: Option<i64>,
}

impl Operator for Rotary {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, cosines, sines, positions] = arity(inputs)?;
        [x, cosines, sines].into_iter().try_for_each(|ty| expect_dtype(ty, &[DType::F32], "an input of Rotary"))?;
        expect_indices(positions)?;
        let [batch, _, len, size] = self.layout.dims(x, "the input")?;
        let [_, pairs] = cosines.shape.fixed("the cosines")?;
        let fits = sines.shape == cosines.shape && pairs <= size / 2;
        ensure!(fits, InvalidInput, "cosines {cosines} and sines {sines} do not fit heads of {size} channels");
        let [sequences, listed] = positions.shape.fixed("the positions")?;
        let fits = [1, batch].contains(&sequences) && listed == if self.shift.is_some() { 1 } else { len };
        ensure!(fits, InvalidInput, "positions {positions} do not fit {batch} sequences of {len}");
        Ok(vec![*x])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let [batch, heads, len, size] = self.layout.dims(inputs[0].ty, "the input")?;
        let [known, pairs] = inputs[1].ty.shape.fixed("the cosines")?;
        let positions = inputs[3].elements();
        let position = |sequence: usize, row: usize| {
            let sequence = sequence % inputs[3].ty.shape[0];
            match self.shift {
                Some(shift) => positions.integer(sequence).saturating_add(shift).saturating_add(row as i64),
                None => positions.integer(sequence * len + row),
            }
        };
        if let Some(bad) = (0..batch * len).map(|at| position(at / len, at % len)).find(|&at| at as u64 >= known as u64)
        {
            return Err(out_of_range(bad, known).at(&"a position"));
        }
        pool::for_rows(outputs[0].values::<f32>(), size, size, &|first, to| {
            to.copy_from_slice(&inputs[0].values()[first * size..][..to.len()]);
            for (index, head) in (first..).zip(to.chunks_mut(size)) {
                let row = if self.layout == Layout::HeadsFirst { index % len } else { index / heads % len };
                let at = position(index / (heads * len), row) as usize * pairs;
                let (cosines, sines) = (&inputs[1].values()[at..][..pairs], &inputs[2].values()[at..][..pairs]);
                self.turn(head, cosines, sines);
            }
        });
        Ok(())
    }

    fn work(&self, _: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64
    }

    fn checks_values(&self, inputs: &[TensorType]) -> bool {
        inputs[0].count() > 0
    }
}

impl Rotary {
    fn turn(&self, head: &mut [f32], cosines: &[f32], sines: &[f32]) {
        let pairs = cosines.len();
        let in_vectors = if self.interleaved { 0 } else { pairs & !3 };
        for pair in (0..in_vectors).step_by(4) {
            let (a, b) = (F32x4::load_at(head, pair), F32x4::load_at(head, pairs + pair));
            let (cosine, sine) = (F32x4::load_at(cosines, pair), F32x4::load_at(sines, pair));
            (a * cosine - b * sine).store_at(head, pair);
            (b * cosine + a * sine).store_at(head, pairs + pair);
        }
        for pair in in_vectors..pairs {
            let [first, second] = if self.interleaved { [2 * pair, 2 * pair + 1] } else { [pair, pairs + pair] };
            let (a, b) = (head[first], head[second]);
            head[first] = a * cosines[pair] - b * sines[pair];
            head[second] = b * cosines[pair] + a * sines[pair];
        }
    }
}
