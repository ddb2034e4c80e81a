//! Greedy non-max suppression, hard or soft.

use super::heap;
use std::cell::Cell;

/// For the opposite rule at a tie, step a threshold with `next_up` or `next_down`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// A box is dropped if its intersection over union with a selected one is at least this.
    pub iou: f32,
    /// A box is dropped unless its score is above this.
    pub score: f32,
    /// If positive, each smaller overlap scales a score by `exp(-iou² / (2 * sigma))`.
    pub sigma: f32,
}

pub fn scratch_bytes(boxes: usize) -> usize {
    boxes.saturating_mul(12)
}

/// A bound on the steps that `suppress` takes.
pub fn work(boxes: usize, max_selected: usize, thresholds: &Thresholds) -> u64 {
    let rounds = max_selected.min(boxes) as u64 + 1;
    let steps = heap::steps(boxes);
    (boxes as u64).saturating_mul(if thresholds.sigma > 0.0 { rounds * steps } else { rounds + steps })
}

/// Selects up to `selected.len()` boxes, best first and the lower index among equals, and gives their number.
/// Their indices and final scores are written, and zeros after them. A box is two opposite corners, as `[y, x, y, x]`.
pub fn suppress(
    boxes: &[[f32; 4]],
    score_of: &dyn Fn(usize) -> f32,
    thresholds: &Thresholds,
    selected: &mut [i32],
    selected_scores: &mut [f32],
    scratch: &mut [u8],
) -> usize {
    let words: &mut [u32] = bytemuck::cast_slice_mut(&mut scratch[..scratch_bytes(boxes.len())]);
    let (mut candidates, words) = words.split_at_mut(boxes.len());
    // For each box, how many of the selected ones its score already accounts for.
    let (compared, scores) = words.split_at_mut(boxes.len());
    let scores = Cell::from_mut(bytemuck::cast_slice_mut::<u32, f32>(scores)).as_slice_of_cells();
    let mut len = 0;
    for index in 0..boxes.len() {
        let score = score_of(index);
        if score > thresholds.score {
            scores[index].set(score);
            (candidates[len], compared[index], len) = (index as u32, 0, len + 1);
        }
    }
    candidates = &mut candidates[..len];
    let worse = &|a: usize, b: usize| (scores[a].get(), b) < (scores[b].get(), a);
    heap::build(candidates, worse);

    let mut count = 0;
    while count < selected.len() && !candidates.is_empty() {
        let best = candidates[0] as usize;
        let old = scores[best].get();
        let rivals = &selected[compared[best] as usize..count];
        match decay(old, &boxes[best], &mut rivals.iter().rev().map(|&rival| &boxes[rival as usize]), thresholds) {
            Some(new) if new != old => {
                scores[best].set(new);
                compared[best] = count as u32;
                heap::sift_down(candidates, 0, worse);
                continue;
            }
            Some(_) => (selected[count], selected_scores[count], count) = (best as i32, old, count + 1),
            None => {}
        }
        candidates = heap::pop(candidates, worse);
    }
    selected[count..].fill(0);
    selected_scores[count..].fill(0.0);
    count
}

/// What the rivals leave of a box's score, unless they drop the box.
fn decay<'a>(
    mut score: f32,
    own: &[f32; 4],
    rivals: &mut impl Iterator<Item = &'a [f32; 4]>,
    thresholds: &Thresholds,
) -> Option<f32> {
    for rival in rivals {
        let iou = intersection_over_union(own, rival);
        if iou >= thresholds.iou {
            return None;
        }
        if thresholds.sigma > 0.0 {
            score *= (-0.5 / thresholds.sigma * iou * iou).exp();
        }
    }
    (score > thresholds.score).then_some(score)
}

fn intersection_over_union(a: &[f32; 4], b: &[f32; 4]) -> f32 {
    // Each box's extent along an axis, and the extent that they share.
    let extents = |axis: usize| {
        let ordered = |p: f32, q: f32| if p < q { (p, q) } else { (q, p) };
        let ((a_low, a_high), (b_low, b_high)) = (ordered(a[axis], a[axis + 2]), ordered(b[axis], b[axis + 2]));
        (a_high - a_low, b_high - b_low, ordered(ordered(a_high, b_high).0 - ordered(a_low, b_low).1, 0.0).1)
    };
    let (y, x) = (extents(0), extents(1));
    let a_area = y.0 * x.0;
    let b_area = y.1 * x.1;
    let shared = y.2 * x.2;
    if a_area <= 0.0 || b_area <= 0.0 { 0.0 } else { shared / (a_area + b_area - shared) }
}
