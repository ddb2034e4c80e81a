use crate::numbers::*;
use crate::support::{test, *};
use std::slice::from_ref;
use whippet::ops::argmax::ArgMax;
use whippet::ops::lrn::Lrn;
use whippet::ops::normalize::{Norm, Normalize};
use whippet::ops::reduce::{Reduce, Reduction::*};
use whippet::ops::scan::Scan;
use whippet::ops::softmax::Softmax;

/// For each result of a reduction over `axes`, the values that go into it.
fn groups<T: Copy>(shape: &Shape, axes: &[usize], values: &[T]) -> Vec<Vec<T>> {
    let kept: Vec<usize> = (0..shape.len()).map(|axis| if axes.contains(&axis) { 1 } else { shape[axis] }).collect();
    let results = Data { ty: TensorType::new(DType::U8, &kept).unwrap(), bytes: Vec::new() };
    let mut groups = vec![Vec::new(); results.ty.count()];
    results.places(shape).into_iter().zip(values).for_each(|(place, &value)| groups[place].push(value));
    groups
}

fn problem(random: &mut Random) -> (Vec<usize>, Vec<usize>) {
    let dims = random.dims(0);
    let axes = (0..dims.len()).rev().filter(|_| random.between(0, 1) == 1).collect();
    (dims, axes)
}

#[test]
fn floats_reduce_over_any_axes() {
    for_each([Sum, Mean, Max, Min, Prod], 120, |random, function| {
        let (dims, axes) = problem(random);
        let plain = function == Prod || random.between(0, 2) > 0;
        let x = if plain { random.floats(&dims) } else { random.numbers(DType::F32, &dims) };
        let exact = |group: &Vec<f64>| match function {
            Sum => group.iter().sum(),
            Mean => group.iter().sum::<f64>() / group.len() as f64,
            Prod => group.iter().product(),
            _ if group.iter().any(|x| x.is_nan()) => f64::NAN,
            Max => group.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            _ => group.iter().copied().fold(f64::INFINITY, f64::min),
        };
        let expected: Vec<f64> = groups(&x.ty.shape, &axes, &x.reals()).iter().map(exact).collect();
        let op = Reduce { function, axes, keep_dims: random.between(0, 1) == 1, output: None };
        let got = run(op.clone(), &[x]);
        assert_eq!(got.ty.shape.len(), dims.len() - if op.keep_dims { 0 } else { op.axes.len() });
        assert_reals(&got, &expected, 2e-5, &(op, dims));
    });
}

#[test]
fn long_sums_stay_accurate() {
    for channels in [1, 3, 8] {
        let x = Data::new(DType::F32, &[200_001, channels], &vec![0.1f32; 200_001 * channels]);
        let got = run(Reduce { function: Sum, axes: vec![0], keep_dims: false, output: None }, &[x]);
        assert_reals(&got, &vec![20_000.1; channels], 2e-6, &channels);
    }
}

#[test]
fn the_extremes_of_long_rows_see_every_element() {
    for (len, at) in [(64, 0), (67, 66), (5000, 1), (5000, 2048), (5003, 4999)] {
        for (function, sign) in [(Max, 1.0f32), (Min, -1.0)] {
            let with = |usual: f32, odd: f32| {
                let row: Vec<f32> = (0..len).map(|own| sign * if own == at { odd } else { usual }).collect();
                Data::new(DType::F32, &[len], &row)
            };
            let reduce =
                |x| run(Reduce { function, axes: vec![0], keep_dims: false, output: None }, &[x]).values::<f32>()[0];
            assert_eq!(reduce(with(-3.0, -2.0)), -2.0 * sign);
            assert_eq!(reduce(with(f32::NEG_INFINITY, f32::INFINITY)), f32::INFINITY * sign);
            assert!(reduce(with(1.0, f32::NAN)).is_nan());

            let mut row = with(1.0, 2.0).values::<f32>();
            row[at + 1..].fill(f32::NAN);
            let op = ArgMax { axis: 0, smallest: function == Min, dtype: DType::I32 };
            assert_eq!(run(op, &[Data::new(DType::F32, &[len], &row)]).values::<i32>(), [at as i32]);
        }
    }
}

#[test]
fn integers_reduce_over_any_axes() {
    for_each([&INTEGERS[..], &[DType::Bool, DType::I32]].concat(), 40, |random, dtype| {
        let (dims, axes) = problem(random);
        let function = random.pick(if dtype == DType::Bool { &[All, Any] } else { &[Sum, Mean, Max, Min, Prod] });
        let (x, [min, max]) = (random.numbers(dtype, &dims), if dtype == DType::Bool { [0, 1] } else { limits(dtype) });
        let exact = |group: &Vec<i128>| match function {
            Sum => group.iter().sum(),
            Mean if dtype.size() == 8 => wrap(dtype, group.iter().sum()) / group.len().max(1) as i128,
            Mean => group.iter().sum::<i128>() / group.len().max(1) as i128,
            Prod => group.iter().copied().fold(1, i128::wrapping_mul),
            Any | Max => group.iter().copied().fold(min, i128::max),
            All | Min => group.iter().copied().fold(max, i128::min),
        };
        let expected: Vec<i128> =
            groups(&x.ty.shape, &axes, &x.integers()).iter().map(|group| wrap(dtype, exact(group))).collect();
        let op = Reduce { function, axes, keep_dims: false, output: None };
        assert_eq!(run(op.clone(), &[x]).integers(), expected, "{op:?} of {dtype}{dims:?}");
    });
}

#[test]
fn quantized_means_and_sums_round_once() {
    for_each([Mean, Sum], 100, |random, function| {
        let ((dims, axes), dtype) = (problem(random), random.pick(&[DType::I8, DType::U8]));
        let x = random.quantized(dtype, &dims);
        let exact = |group: &Vec<f64>| {
            group.iter().sum::<f64>() / if function == Mean { group.len().max(1) as f64 } else { 1.0 }
        };
        let expected: Vec<f64> = groups(&x.ty.shape, &axes, &x.reals()).iter().map(exact).collect();
        let op = Reduce { function, axes, keep_dims: true, output: Some(random.quant(dtype)) };
        assert_steps(&run(op.clone(), &[x]), &expected, 0.51, &(op, dims));
    });
}

#[test]
fn argmax_finds_the_first() {
    fn first_best<T: PartialOrd>(group: &[T], smallest: bool) -> i128 {
        let beats = |a: &T, b: &T| if smallest { a < b } else { a > b };
        (0..group.len()).fold(0, |best, at| if beats(&group[at], &group[best]) { at } else { best }) as i128
    }
    for_each([&INTEGERS[..], &[DType::F32; 6], &[DType::U8, DType::I8, DType::Bool]].concat(), 25, |random, dtype| {
        let dims = random.dims(1);
        let (x, axis) = (random.numbers(dtype, &dims), random.between(0, 2 * dims.len()).min(dims.len() - 1));
        let op = ArgMax {
            axis,
            smallest: random.between(0, 1) == 1,
            dtype: random.pick(&[DType::I32, DType::I64, DType::U16]),
        };
        if dims[axis] == 0 {
            assert_fails(run_all(op, &[x]), Kind::InvalidInput, "no element to pick");
            return;
        }
        let expected: Vec<i128> = match dtype {
            DType::F32 => {
                groups(&x.ty.shape, &[axis], &x.reals()).iter().map(|group| first_best(group, op.smallest)).collect()
            }
            _ => {
                groups(&x.ty.shape, &[axis], &x.integers()).iter().map(|group| first_best(group, op.smallest)).collect()
            }
        };
        assert_eq!(run(op, &[x]).integers(), expected, "{op:?} of {dtype}{dims:?}");
    });
}

#[test]
fn scans_match_running_totals() {
    for_each([DType::F32, DType::F32, DType::I32, DType::I64], 40, |random, dtype| {
        let dims = random.dims(1);
        let [product, exclusive, reverse] = [(); 3].map(|_| random.between(0, 1) == 1);
        let op = Scan { product, axis: random.between(0, dims.len() - 1), exclusive, reverse };
        let x = if dtype == DType::F32 { random.floats(&dims) } else { random.numbers(dtype, &dims) };
        let (reals, integers) = (x.reals(), x.integers());
        let (mut real_totals, mut integer_totals) = (reals.clone(), integers.clone());
        for mut line in groups(&x.ty.shape, &[op.axis], &(0..reals.len()).collect::<Vec<_>>()) {
            if reverse {
                line.reverse();
            }
            let mut total = (f64::from(product), i128::from(product));
            for at in line {
                let before = total;
                total.0 = if product { total.0 * reals[at] } else { total.0 + reals[at] };
                total.1 = wrap(dtype, if product { total.1 * integers[at] } else { total.1 + integers[at] });
                (real_totals[at], integer_totals[at]) = if exclusive { before } else { total };
            }
        }
        match run(op, &[x]) {
            got if dtype == DType::F32 => assert_reals(&got, &real_totals, 2e-5, &(op, dims)),
            got => assert_eq!(got.integers(), integer_totals, "{op:?} of {dims:?}"),
        }
    });
}

fn by_row(x: &Data, value: impl Fn(&[f64], usize) -> f64) -> Vec<f64> {
    let value = &value;
    x.reals()
        .chunks(x.ty.shape.channels().max(1))
        .flat_map(|row| (0..row.len()).map(move |at| value(row, at)))
        .collect()
}

#[test]
fn softmax_matches_its_definition() {
    for_each((1..24).chain([64, 129]).flat_map(|channels| [channels; 4]), 1, |random, channels| {
        let op = Softmax { beta: random.pick(&[1.0, 0.3, 30.0, -2.0]), log: random.between(0, 1) == 1 };
        let x = random.numbers(DType::F32, &[1300 / channels, channels]);
        let exact = |row: &[f64], at: usize| {
            let scaled = |x: &f64| f64::from(op.beta) * x;
            let max = row.iter().map(scaled).fold(f64::NEG_INFINITY, f64::max);
            let log = scaled(&row[at]) - max - row.iter().map(|x| (scaled(x) - max).exp()).sum::<f64>().ln();
            if op.log { log } else { log.exp() }
        };
        assert_reals(&run(op, from_ref(&x)), &by_row(&x, exact), 1e-6, &(op, channels));
    });
}

#[test]
fn normalizations_match_their_definitions() {
    for_each((1..20).chain([67, 2100]).flat_map(|channels| [channels; 3]), 1, |random, channels| {
        let (x, weights) = (random.floats(&[1 + 60 / channels, channels]), [(); 2].map(|_| random.floats(&[channels])));
        let [gain, offset] = [(); 2].map(|_| random.between(0, 1) == 1);
        let op = Normalize { norm: random.pick(&[Norm::Layer, Norm::Rms, Norm::L2]), epsilon: 0.25, gain, offset };
        let [gains, offsets] = weights.each_ref().map(Data::reals);
        let exact = |row: &[f64], at: usize| {
            let mean = if op.norm == Norm::Layer { row.iter().sum::<f64>() / channels as f64 } else { 0.0 };
            let squares: f64 = row.iter().map(|x| (x - mean) * (x - mean)).sum();
            let size =
                if op.norm == Norm::L2 { squares.sqrt().max(0.25) } else { (squares / channels as f64 + 0.25).sqrt() };
            (row[at] - mean) / size * if gain { gains[at] } else { 1.0 } + if offset { offsets[at] } else { 0.0 }
        };
        let given = [true, gain, offset].into_iter().zip([&x, &weights[0], &weights[1]]).filter(|(given, _)| *given);
        assert_reals(&run(op, &given.map(|(_, data)| data.clone()).collect::<Vec<_>>()), &by_row(&x, exact), 1e-6, &op);

        let op = Lrn { radius: random.pick(&[0, 2, 5, 40]), bias: 0.5, alpha: 0.25, beta: 0.75 };
        let exact = |row: &[f64], at: usize| {
            let window = &row[at.saturating_sub(op.radius)..channels.min(at + op.radius + 1)];
            row[at] * (0.5 + 0.25 * window.iter().map(|x| x * x).sum::<f64>()).powf(-0.75)
        };
        assert_reals(&run(op, from_ref(&x)), &by_row(&x, exact), 1e-6, &op);
    });
}
