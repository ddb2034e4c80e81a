//! Attention and rotary positions, against plain loops in float64.

use crate::attention_pass::check_parts;
use crate::support::{test, *};
use whippet::ops::attention::{Attention, Layout, Mask, Undefined};
use whippet::ops::rotary::Rotary;

const LAYOUTS: [Layout; 2] = [Layout::HeadsFirst, Layout::LengthFirst];

fn float_at(data: &Data, index: [usize; 4]) -> f64 {
    bytemuck::pod_read_unaligned::<f32>(data.at(&index)).into()
}

fn reference(op: &Attention, inputs: &[Data]) -> Vec<f32> {
    let dims = |input: usize| op.layouts[input].dims(&inputs[input].ty, "").unwrap();
    let ([batch, heads, queries, size], [_, groups, keys, value_size]) = (dims(0), dims(2));
    let at = |input: usize, index| float_at(&inputs[input], op.layouts[input].order(index));
    let strides = Shape::new(&op.layouts[3].order([batch, heads, queries, value_size])).unwrap().strides();
    let mut out = vec![0.0; batch * heads * queries * value_size];
    for row in 0..batch * heads * queries {
        let [b, head, query] = [row / queries / heads, row / queries % heads, row % queries];
        let group = head / (heads / groups);
        let valid = if op.has_lengths { inputs[inputs.len() - 1].values::<i32>()[b] as usize } else { keys };
        let position = op.first_position.map_or(valid as i64 - queries as i64, |first| first as i64) + query as i64;
        let is_seen = |key: &usize| {
            let distances = [position - *key as i64, *key as i64 - position];
            op.reach.iter().zip(distances).all(|(reach, distance)| reach.is_none_or(|reach| distance <= reach as i64))
        };
        let score = |key: usize| {
            let dot: f64 = (0..size).map(|c| at(0, [b, head, query, c]) * at(1, [b, group, key, c])).sum();
            let (mut score, cap) = (dot * f64::from(op.scale), f64::from(op.softcap));
            if cap > 0.0 {
                score = (score / cap).tanh() * cap;
            }
            for (mask, data) in op.masks.iter().zip(&inputs[3..]) {
                let index = std::array::from_fn(|axis| [b, head, query, key][axis] % data.ty.shape[axis]);
                match *mask {
                    Mask::Add => score += float_at(data, index),
                    Mask::Fill { when, fill } if data.at(&index)[0] == u8::from(when) => score = fill.into(),
                    Mask::Fill { .. } => {}
                }
            }
            (key, score)
        };
        let scores: Vec<(usize, f64)> = (0..valid).filter(is_seen).map(score).collect();
        let top = scores.iter().fold(f64::NEG_INFINITY, |top, (_, score)| top.max(*score));
        if scores.is_empty() || (top == f64::NEG_INFINITY && op.undefined != Undefined::Nan) {
            continue;
        }
        let total: f64 = scores.iter().map(|(_, score)| (score - top).exp()).sum();
        for c in 0..value_size {
            let sum: f64 = scores.iter().map(|&(key, score)| (score - top).exp() * at(2, [b, group, key, c])).sum();
            let index = op.layouts[3].order([b, head, query, c]);
            out[index.iter().zip(strides).map(|(at, stride)| at * stride).sum::<usize>()] = (sum / total) as f32;
        }
    }
    out
}

fn problem(random: &mut Random, max_queries: usize) -> (Attention, Vec<Data>) {
    let [batch, groups, sharers] = [2, 3, 3].map(|most| random.between(1, most));
    let (heads, queries, keys) = (groups * sharers, random.between(1, max_queries), random.between(0, 45));
    let [size, value_size] = [(); 2].map(|_| random.pick(&[4, 8, 16, 20, 36, 1, 7]));
    let mut op = Attention::new(random.pick(&[1.0, 0.25]));
    op.layouts = [(); 4].map(|_| random.pick(&LAYOUTS));
    op.softcap = random.pick(&[0.0, 0.0, 1.5]);
    op.reach = [random.pick(&[None, None, Some(0), Some(11)]), random.pick(&[None, Some(0), Some(3)])];
    op.first_position = random.pick(&[None, Some(0), Some(9)]);
    op.undefined = random.pick(&[Undefined::Nan, Undefined::ZeroIfMasked, Undefined::Zero]);
    op.has_lengths = random.pick(&[false, true]);
    let shapes = [[batch, heads, queries, size], [batch, groups, keys, size], [batch, groups, keys, value_size]];
    let mut inputs: Vec<Data> = (0..3).map(|input| random.floats(&op.layouts[input].order(shapes[input]))).collect();
    for _ in 0..random.between(0, 2) {
        let dims = [batch, heads, queries, keys].map(|dim| random.pick(&[dim, 1]));
        let fill =
            Mask::Fill { when: random.pick(&[false, true]), fill: random.pick(&[f32::NEG_INFINITY, f32::MIN, -2.0]) };
        let mask = random.pick(&[Mask::Add, fill]);
        let flags: Vec<u8> = (0..dims.iter().product()).map(|_| (random.bits() >> 31) as u8).collect();
        inputs.push(if mask == Mask::Add { random.floats(&dims) } else { Data::new(DType::Bool, &dims, &flags) });
        op.masks.push(mask);
    }
    if op.has_lengths {
        let lengths: Vec<i32> = (0..batch).map(|_| random.between(0, keys) as i32).collect();
        inputs.push(Data::new(DType::I32, &[batch], &lengths));
    }
    (op, inputs)
}

/// Puts NaN in the keys and the values that are not valid.
fn spoil_spare_rows(op: &Attention, inputs: &mut [Data]) {
    let lengths = inputs[inputs.len() - 1].clone().values::<i32>();
    for (input, layout) in inputs.iter_mut().zip(op.layouts).take(3).skip(1) {
        let data = input.clone();
        let nan = f32::NAN.to_le_bytes();
        *input = Data::from_fn(DType::F32, &data.ty.shape, |index| {
            let [batch, _, key, _] = layout.order(index[..].try_into().unwrap());
            if key < lengths[batch] as usize { data.at(&index) } else { &nan }
        });
    }
}

#[test]
fn attention_matches_plain_loops() {
    for_each([1, 7, 55], 120, |random, max_queries| {
        let (op, mut inputs) = problem(random, max_queries);
        if op.has_lengths {
            spoil_spare_rows(&op, &mut inputs);
        }
        let types: Vec<_> = inputs.iter().map(|input| input.ty.to_string()).collect();
        assert_close(&run(op.clone(), &inputs).values(), &reference(&op, &inputs), 1e-5, &(&op, types));
    });
}

#[test]
fn its_parts_give_the_same() {
    for_all(150, |random| {
        let (op, inputs) = problem(random, 7);
        check_parts(op, &inputs, 1e-5);
    });
}

#[test]
fn a_key_that_is_not_finite_has_the_effect_that_it_has_in_the_parts() {
    for_each([f32::NAN, f32::INFINITY], 60, |random, bad| {
        let (mut op, mut inputs) = problem(random, 7);
        (op.reach, op.has_lengths) = ([None; 2], false);
        inputs.truncate(3 + op.masks.len());
        let place = 4 * random.between(0, inputs[1].ty.count());
        inputs[1].bytes.iter_mut().skip(place).zip(bad.to_le_bytes()).for_each(|(to, byte)| *to = byte);
        if op.undefined != Undefined::ZeroIfMasked {
            check_parts(op, &inputs, 1e-5);
        }
    });
}

#[test]
fn a_length_beyond_the_keys_is_refused() {
    let x = Random::seeded(0).floats(&[1, 1, 2, 4]);
    for length in [-1, 3] {
        let inputs = [x.clone(), x.clone(), x.clone(), Data::new(DType::I32, &[1], &[length])];
        let op = Attention { has_lengths: true, ..Attention::new(1.0) };
        assert_fails(run_all(op, &inputs), Kind::InvalidInput, &format!("{length} of 2 keys"));
    }
}

#[test]
fn memory_grows_in_step_with_the_length() {
    let arena = |len: usize| {
        let mut graph = Graph::default();
        let inputs = [(); 3].map(|_| graph.input(TensorType::new(DType::F32, &[1, 12, len, 32]).unwrap(), false));
        graph.outputs = vec![graph.apply(Attention::new(1.0), &inputs).unwrap()];
        Plan::new(graph).unwrap().arena_bytes()
    };
    assert!(arena(1280) <= 10 * arena(128), "{} and {}", arena(128), arena(1280));
}

#[test]
fn rotary_turns_each_pair_by_its_position() {
    for_all(100, |random| {
        let [batch, heads, len, pairs] = [2, 3, 4, 10].map(|most| random.between(1, most));
        let size = 2 * pairs + random.between(0, 3);
        let shift = random.pick(&[None, Some(-2)]);
        let op = Rotary { layout: random.pick(&LAYOUTS), interleaved: random.pick(&[false, true]), shift };
        let dims = [random.pick(&[batch, 1]), if shift.is_some() { 1 } else { len }];
        let positions: Vec<i64> = (0..dims[0] * dims[1]).map(|_| random.between(2, 7) as i64).collect();
        let x = random.floats(&op.layout.order([batch, heads, len, size]));
        let tables = [(); 2].map(|_| random.floats(&[9, pairs]));
        let [cosines, sines] = tables.each_ref().map(Data::values::<f32>);
        let inputs = |positions: &[i64]| {
            [x.clone(), tables[0].clone(), tables[1].clone(), Data::new(DType::I64, &dims, positions)]
        };
        check_parts(op, &inputs(&positions), 1e-6);
        let y = run(op, &inputs(&positions));
        for row in 0..batch * heads * len {
            let [b, head, at] = [row / len / heads, row / len % heads, row % len];
            let read =
                |data: &Data| (0..size).map(|c| float_at(data, op.layout.order([b, head, at, c])) as f32).collect();
            let listed = positions[b % dims[0] * dims[1] + at % dims[1]];
            let position = shift.map_or(listed, |shift| listed + shift + at as i64) as usize;
            let (mut expected, got): (Vec<f32>, Vec<f32>) = (read(&x), read(&y));
            for pair in 0..pairs {
                let [i, j] = if op.interleaved { [2 * pair, 2 * pair + 1] } else { [pair, pairs + pair] };
                let (cosine, sine) = (cosines[position * pairs + pair], sines[position * pairs + pair]);
                (expected[i], expected[j]) =
                    (expected[i] * cosine - expected[j] * sine, expected[j] * cosine + expected[i] * sine);
            }
            assert_close(&got, &expected, 1e-6, &op);
        }
        assert_fails(run_all(op, &inputs(&vec![11; positions.len()])), Kind::InvalidInput, "is not in [0, 8]");
    });
}
