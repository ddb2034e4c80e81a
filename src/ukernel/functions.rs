//! The checked calls of exponentials.c and sine.c. Errors are in units in the last place (ULP), and NaN gives NaN.

use super::sys;

/// The floats that it takes at once.
const BLOCK: usize = 16;

#[derive(Clone, Copy)]
pub enum Exponential {
    /// 3 ULP from -87 to 88. Soon beyond, it is 0 or infinite.
    Exp,
    /// This and the next are within 4 ULP above -87, and 0 soon below.
    Sigmoid,
    Swish,
    /// This and the next are within 4 ULP of 1 or of the result, whichever is larger.
    GeluTanh,
    Gelu,
}

impl Exponential {
    /// Maps the bytes of floats, which are `from` or else those that `to` holds.
    pub fn map(self, from: Option<&[u8]>, to: &mut [u8]) {
        // SAFETY: both have that many blocks.
        map_blocks(from, to, &mut |from, to, blocks| unsafe {
            sys::whippet_map_exponential(self as u32, from, to, blocks)
        });
    }
}

/// Like `Exponential::map`, within 3 ULP. It leaves a float above 4096 in size as it is, and tells if there may be one.
pub fn map_sine(from: Option<&[u8]>, to: &mut [u8]) -> bool {
    let mut has_large = false;
    // SAFETY: both have that many blocks.
    map_blocks(from, to, &mut |from, to, blocks| has_large |= unsafe { sys::whippet_map_sine(from, to, blocks) });
    has_large
}

/// Calls `run(from, to, blocks)` on whole blocks, of which the last may be a padded copy.
fn map_blocks(from: Option<&[u8]>, to: &mut [u8], run: &mut dyn FnMut(*const u8, *mut u8, usize)) {
    let (whole, len) = (to.len() / (4 * BLOCK), to.len());
    let (start, mut last) = (4 * BLOCK * whole, [0; 4 * BLOCK]);
    if start < len {
        last[..len - start].copy_from_slice(&from.unwrap_or(to)[start..len]);
        let own = last.as_mut_ptr();
        run(own, own, 1);
        to[start..].copy_from_slice(&last[..len - start]);
    }
    let to = to.as_mut_ptr();
    run(from.map_or(to.cast_const(), |from| from[..len].as_ptr()), to, whole);
}

/// Writes `exp(score - top)`, where no score is above `top`, and gives the sum. It is NaN if one of those is.
pub fn exponentiate(scores: &mut [f32], top: f32) -> f32 {
    // SAFETY: it reads and writes those blocks.
    let run =
        |blocks: &mut [[f32; BLOCK]]| unsafe { sys::whippet_exponentiate(blocks.as_mut_ptr(), blocks.len(), top) };
    let (blocks, tail) = scores.as_chunks_mut();
    // Short sums keep the rounding of a long row small.
    let mut total = blocks.chunks_mut(64).map(run).sum();
    if !tail.is_empty() {
        let mut last = [[f32::NEG_INFINITY; BLOCK]];
        last[0].iter_mut().zip(&*tail).for_each(|(to, score)| *to = *score);
        total += run(&mut last);
        tail.iter_mut().zip(last[0]).for_each(|(to, power)| *to = power);
    }
    total
}
