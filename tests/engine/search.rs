//! The operators that compare and select.

use crate::support::{test, *};
use whippet::ops::nms::{NonMaxSuppression, Thresholds};
use whippet::ops::search::{SearchSorted, Where};
use whippet::ops::top_k::TopK;
use whippet::ops::unique::Unique;

/// Whole numbers from `-most` to `most`, so that many are equal.
fn small(random: &mut Random, count: usize, most: usize) -> Vec<i32> {
    (0..count).map(|_| random.between(0, 2 * most) as i32 - most as i32).collect()
}

fn stored(dtype: DType, dims: &[usize], values: &[i32]) -> Data {
    let each = values.iter();
    match dtype {
        DType::F32 => Data::new(dtype, dims, &each.map(|&value| value as f32).collect::<Vec<_>>()),
        DType::I8 => Data::new(dtype, dims, &each.map(|&value| value as i8).collect::<Vec<_>>()),
        DType::I64 => Data::new(dtype, dims, &each.map(|&value| i64::from(value)).collect::<Vec<_>>()),
        _ => Data::new(dtype, dims, values),
    }
}

const DTYPES: [DType; 4] = [DType::F32, DType::I8, DType::I32, DType::I64];

#[test]
fn top_k_is_the_start_of_a_stable_sort() {
    for_all(200, |random| {
        let (rows, len, dtype) = (random.between(0, 4), random.between(1, 90), random.pick(&DTYPES));
        let (k, values) = (random.between(0, len), small(random, rows * len, 20));
        let (mut best, mut indices) = (Vec::new(), Vec::new());
        for row in values.chunks(len) {
            let mut order: Vec<i32> = (0..len as i32).collect();
            order.sort_by_key(|&at| -row[at as usize]);
            best.extend(order[..k].iter().map(|&at| row[at as usize]));
            indices.extend(&order[..k]);
        }
        let expected = [stored(dtype, &[rows, k], &best), stored(DType::I32, &[rows, k], &indices)];
        assert_eq!(run_all(TopK { k }, &[stored(dtype, &[rows, len], &values)]).unwrap(), expected);
    });
}

#[test]
fn nan_is_the_largest_and_the_zeros_are_equal() {
    let x = [Data::new(DType::F32, &[6], &[-0.0, f32::NEG_INFINITY, -f32::NAN, 0.0, f32::INFINITY, f32::NAN])];
    assert_eq!(run_all(TopK { k: 6 }, &x).unwrap()[1].values::<i32>(), [2, 5, 4, 0, 3, 1]);
    assert_eq!(run_all(Unique { axis: 0 }, &x).unwrap()[1].values::<i32>(), [0, 1, 2, 0, 3, 2]);
}

#[test]
fn a_search_counts_the_items_before_a_value() {
    for_all(200, |random| {
        let (batches, len, queries) = (random.between(1, 3), random.between(0, 20), random.between(0, 9));
        let (mut lists, values) = (small(random, batches * len, 6), small(random, batches * queries, 8));
        lists.chunks_mut(len.max(1)).for_each(<[i32]>::sort);
        let right = random.pick(&[false, true]);
        let place = |(at, &value): (usize, &i32)| {
            lists[at / queries * len..][..len].iter().filter(|&&item| item < value + i32::from(right)).count() as i32
        };
        let expected: Vec<i32> = values.iter().enumerate().map(place).collect();
        let list_dims = if batches == 1 { vec![len] } else { vec![batches, len] };
        let inputs = [
            stored(random.pick(&DTYPES), &list_dims, &lists),
            stored(random.pick(&DTYPES), &[batches, queries], &values),
        ];
        assert_eq!(run(SearchSorted { right }, &inputs), stored(DType::I32, &[batches, queries], &expected));
    });
    let beyond_doubles = |values: &[i64]| Data::new(DType::I64, &[values.len()], values);
    let inputs = [beyond_doubles(&[1 << 60, (1 << 60) + 2]), beyond_doubles(&[(1 << 60) + 1])];
    assert_eq!(run(SearchSorted { right: false }, &inputs).values::<i32>(), [1]);
}

#[test]
fn where_lists_coordinates() {
    let outputs = run_all(Where, &[Data::new(DType::F32, &[2, 3], &[0.0, 0.5, -0.0, f32::NAN, 0.0, -1.0])]).unwrap();
    assert_eq!(outputs[0], Data::new(DType::I64, &[6, 2], &[0i64, 1, 1, 0, 1, 2, 0, 0, 0, 0, 0, 0]));
    assert_eq!(outputs[1], Data::new(DType::I32, &[], &[3]));
    assert_eq!(run_all(Where, &[Data::new(DType::Bool, &[], &[1u8])]).unwrap()[1].values::<i32>(), [1]);
}

#[test]
fn unique_keeps_first_appearances() {
    for_all(200, |random| {
        let dims @ [outer, len, inner] = [random.between(0, 2), random.between(0, 40), random.between(0, 2)];
        let (dtype, values) = (random.pick(&DTYPES), small(random, outer * len * inner, 1));
        let (mut distinct, mut indices) = (Vec::<Vec<i32>>::new(), Vec::new());
        for at in 0..len {
            let slice = (0..outer).flat_map(|plane| &values[(plane * len + at) * inner..][..inner]).copied().collect();
            if !distinct.contains(&slice) {
                distinct.push(slice.clone());
            }
            indices.push(distinct.iter().position(|other| *other == slice).unwrap() as i32);
        }
        let value =
            |at: usize| distinct.get(at / inner % len).map_or(0, |slice| slice[at / inner / len * inner + at % inner]);
        let expected = [
            stored(dtype, &dims, &(0..values.len()).map(value).collect::<Vec<_>>()),
            stored(DType::I32, &[len], &indices),
            stored(DType::I32, &[], &[distinct.len() as i32]),
        ];
        assert_eq!(run_all(Unique { axis: 1 }, &[stored(dtype, &dims, &values)]).unwrap(), expected);
    });
}

/// After each selection, it updates every other score.
fn naive_suppression(boxes: &[[f32; 4]], scores: &[f32], op: &NonMaxSuppression) -> (Vec<i32>, Vec<f32>) {
    let iou = |a: [f32; 4], b: [f32; 4]| {
        let (low, high) =
            (|c: [f32; 4], at: usize| c[at].min(c[at + 2]), |c: [f32; 4], at: usize| c[at].max(c[at + 2]));
        let overlap = |a, b, at| (high(a, at).min(high(b, at)) - low(a, at).max(low(b, at))).max(0.0);
        let area = |a, b| overlap(a, b, 0) * overlap(a, b, 1);
        if area(a, b) == 0.0 { 0.0 } else { area(a, b) / (area(a, a) + area(b, b) - area(a, b)) }
    };
    let Thresholds { iou: most, score: least, sigma } = op.thresholds;
    let mut left: Vec<(usize, f32)> = scores.iter().copied().enumerate().collect();
    let mut selected = Vec::new();
    while let Some(best) = left.iter().copied().reduce(|best, other| if other.1 > best.1 { other } else { best })
        && best.1 > least
        && selected.len() < op.max_selected
    {
        selected.push((best.0 as i32, best.1));
        left.retain_mut(|(index, score)| {
            let iou = iou(boxes[*index], boxes[best.0]);
            *score *= if sigma > 0.0 { (-iou * iou / (2.0 * sigma)).exp() } else { 1.0 };
            *index != best.0 && iou < most
        });
    }
    selected.into_iter().unzip()
}

#[test]
fn suppression_matches_the_eager_rule() {
    for_all(300, |random| {
        let (count, sigma) = (random.between(0, 40), random.pick(&[0.0, 0.5]));
        let corners = stored(DType::F32, &[count, 4], &small(random, 4 * count, 4));
        let steps = if sigma > 0.0 { 1e6 } else { 8.0 };
        let scores: Vec<f32> = (0..count).map(|_| (random.float().abs() * steps).round() / steps).collect();
        let thresholds =
            Thresholds { iou: random.pick(&[0.0, 0.25, 0.5, 1.0]), score: random.pick(&[-1.0, 0.25]), sigma };
        let op = NonMaxSuppression { max_selected: random.between(0, 45), thresholds };
        let (mut indices, mut final_scores) = naive_suppression(&corners.values(), &scores, &op);
        let outputs = run_all(op.clone(), &[corners, Data::new(DType::F32, &[count], &scores)]).unwrap();
        assert_eq!(outputs[2].values::<i32>(), [indices.len() as i32], "{op:?}");
        indices.resize(op.max_selected, 0);
        final_scores.resize(op.max_selected, 0.0);
        assert_eq!(outputs[0].values::<i32>(), indices, "{op:?}");
        assert_close(&outputs[1].values(), &final_scores, 1e-6, &op);
    });
}
