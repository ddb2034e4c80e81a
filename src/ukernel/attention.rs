//! The checked calls of attention.c.

use super::sys;

/// The keys or the values of one head: `count` rows of `size` floats, `stride` floats apart.
/// The size is a positive multiple of four.
#[derive(Clone, Copy)]
pub struct HeadRows<'a> {
    pub floats: &'a [f32],
    pub stride: usize,
    pub count: usize,
    pub size: usize,
}

impl HeadRows<'_> {
    /// Writes each query's products with the rows, and anything up to the next multiple of four.
    pub fn score(&self, queries: &[f32], scores: &mut [f32], score_stride: usize) {
        let call = self.checked(
            (queries.as_ptr().cast_mut(), queries.len()),
            (scores.as_mut_ptr(), scores.len()),
            score_stride,
        );
        // SAFETY: `checked` has made sure that all that the call names is inside its slices. It writes only the scores.
        unsafe { sys::whippet_attend_keys(&call) }
    }

    /// Adds the rows, times their weights, to each result. It ignores weights up to the next multiple of four.
    pub fn weigh(&self, weights: &[f32], weight_stride: usize, results: &mut [f32]) {
        let call = self.checked(
            (results.as_mut_ptr(), results.len()),
            (weights.as_ptr().cast_mut(), weights.len()),
            weight_stride,
        );
        // SAFETY: as above. It writes only the results.
        unsafe { sys::whippet_attend_values(&call) }
    }

    /// The queries and the scores are each a start and a length.
    fn checked(&self, queries: (*mut f32, usize), scores: (*mut f32, usize), score_stride: usize) -> sys::Attend {
        let HeadRows { floats, stride, count, size } = *self;
        let query_count = queries.1 / size;
        let holds = |len: usize, rows: usize, stride: usize, width: usize| {
            rows == 0 || (rows as u64 - 1) * stride as u64 + width as u64 <= len as u64
        };
        assert!(size.is_multiple_of(4) && holds(floats.len(), count, stride, size));
        assert!(holds(scores.1, query_count, score_stride, count.next_multiple_of(4)));
        sys::Attend {
            rows: floats.as_ptr(),
            stride: 4 * stride,
            count,
            vectors: size / 4,
            queries: queries.0,
            query_count,
            scores: scores.0,
            score_stride: 4 * score_stride,
        }
    }
}
