use super::{Input, Operator, Output, arity, expect_dtype};
use crate::ensure;
use crate::error::Result;
use crate::kernels::nms;
pub use crate::kernels::nms::Thresholds;
use crate::tensor::{DType, TensorType};

/// Takes float32 boxes `[n, 4]` and scores `[n]`.
///
/// Gives the selected boxes' int32 indices and their final scores, both padded with zeros to `max_selected`, and their
/// count, as an int32 scalar.
#[derive(Clone, Debug, PartialEq)]
pub struct NonMaxSuppression {
    pub max_selected: usize,
    pub thresholds: Thresholds,
}

impl Operator for NonMaxSuppression {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [boxes, scores] = arity(inputs)?;
        expect_dtype(boxes, &[DType::F32], "boxes")?;
        expect_dtype(scores, &[DType::F32], "scores")?;
        let [count] = scores.shape.fixed("the scores")?;
        ensure!(*boxes.shape == [count, 4], InvalidInput, "{boxes} is not a box for each of {count} scores");
        let indices = TensorType::new(DType::I32, &[self.max_selected])?;
        Ok(vec![indices, indices.with_dtype(DType::F32), indices.with_dims(&[])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], scratch: &mut [u8]) -> Result<()> {
        let [indices, final_scores, count] = outputs else { unreachable!() };
        let boxes = inputs[0].values();
        let scores = inputs[1].values::<f32>();
        let score_of = &|index: usize| scores[index];
        let selected =
            nms::suppress(boxes, score_of, &self.thresholds, indices.values(), final_scores.values(), scratch);
        count.values()[0] = selected as i32;
        Ok(())
    }

    fn scratch(&self, inputs: &[TensorType], _: &[TensorType]) -> usize {
        nms::scratch_bytes(inputs[1].count())
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        nms::work(inputs[1].count(), self.max_selected, &self.thresholds).saturating_add(self.max_selected as u64)
    }
}
