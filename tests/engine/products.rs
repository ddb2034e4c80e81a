//! Convolutions and matrix products against naive sums, with sizes that reach every edge of the tiles.

use crate::support::{test, *};
use whippet::ops::conv::{Conv, FilterLayout};
use whippet::ops::depthwise::Depthwise;
use whippet::ops::epilogue::{Epilogue, Hybrid};
use whippet::ops::matmul::MatMul;
use whippet::ops::transpose_conv::TransposeConv;
use whippet::ops::window::WindowAxis;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numbers {
    Float,
    Int8,
    /// With a zero point on the weights too.
    Uint8,
    Mixed(Hybrid),
}

const ALL: [Numbers; 6] = [
    Numbers::Float,
    Numbers::Int8,
    Numbers::Uint8,
    Numbers::Mixed(Hybrid::Widen),
    Numbers::Mixed(Hybrid::Symmetric),
    Numbers::Mixed(Hybrid::Asymmetric),
];

impl Numbers {
    pub fn data(self, random: &mut Random, dims: &[usize]) -> Data {
        match self {
            Numbers::Int8 => random.bytes(DType::I8, dims).quantized(0.01, random.between(0, 255) as i32 - 128),
            Numbers::Uint8 => random.bytes(DType::U8, dims).quantized(0.01, random.between(0, 255) as i32),
            _ => random.floats(dims),
        }
    }

    pub fn hybrid(self) -> Hybrid {
        if let Numbers::Mixed(hybrid) = self { hybrid } else { Hybrid::Widen }
    }

    /// An epilogue, and the weights followed by its operands, for sums of `depth` products.
    pub fn weights(self, random: &mut Random, dims: &[usize], channels: usize, depth: usize) -> (Epilogue, Vec<Data>) {
        let clamp = random.pick(&[[f32::NEG_INFINITY, f32::INFINITY], [0.0, 6.0], [-1.0, 1.0]]);
        let scale = self != Numbers::Float || random.pick(&[false, false, true]);
        let mut epilogue = Epilogue { scale, bias: random.pick(&[true, true, false]), clamp, ..Epilogue::default() };
        let mut operands = vec![match self {
            Numbers::Float => random.floats(dims),
            Numbers::Uint8 => random.bytes(DType::U8, dims).quantized(1.0, random.between(100, 150) as i32),
            _ => random.bytes(DType::I8, dims).quantized(1.0, 0),
        }];
        let unit = if self == Numbers::Float { 1.0 } else { 0.01 } / (depth.max(1) as f32).sqrt();
        let scales: Vec<f32> = (0..channels).map(|_| unit * (1.5 + random.float())).collect();
        operands.extend(scale.then(|| Data::new(DType::F32, &[channels], &scales)));
        epilogue.output = match self {
            Numbers::Int8 => Some((DType::I8, Quant { scale: 0.02, zero_point: -9 })),
            Numbers::Uint8 => Some((DType::U8, Quant { scale: 0.02, zero_point: 140 })),
            _ => None,
        };
        let steps: Vec<i32> = (0..channels).map(|_| (random.float() * 9000.0) as i32).collect();
        let bias = if epilogue.output.is_some() {
            Data::new(DType::I32, &[channels], &steps)
        } else {
            random.floats(&[channels])
        };
        operands.extend(epilogue.bias.then_some(bias));
        (epilogue, operands)
    }
}

fn reals(data: &Data) -> Vec<f64> {
    let Quant { scale, zero_point } = data.ty.quant.unwrap_or(Quant { scale: 1.0, zero_point: 0 });
    let real = |stored: i32| f64::from(stored - zero_point) * f64::from(scale);
    match data.ty.dtype {
        DType::F32 => data.values::<f32>().into_iter().map(f64::from).collect(),
        DType::I8 => data.bytes.iter().map(|&byte| real((byte as i8).into())).collect(),
        DType::U8 => data.bytes.iter().map(|&byte| real(byte.into())).collect(),
        _ => data.values().into_iter().map(real).collect(),
    }
}

/// The values that the product sees: dynamic quantization rounds each `group` of them.
fn as_multiplied(data: &Data, hybrid: Hybrid, group: usize) -> Vec<f64> {
    let mut values = reals(data);
    for values in values.chunks_mut(group.max(1)).filter(|_| hybrid != Hybrid::Widen) {
        let (low, high) = values.iter().fold((0f64, 0f64), |(low, high), &value| (low.min(value), high.max(value)));
        let (scale, zero) = match hybrid {
            Hybrid::Symmetric => (high.max(-low) as f32 / 127.0, 128.0),
            _ => (((high - low) / 255.0) as f32, (-low * 255.0 / (high - low)).round() as f32),
        };
        for value in values {
            let steps = ((*value as f32 * (1.0 / scale) + (12_582_912.0 + zero)) - 12_582_912.0).clamp(0.0, 255.0);
            *value = f64::from(steps - zero) * f64::from(scale);
        }
    }
    values
}

/// Runs `op`, and compares each output with the epilogue of `sum(index of the output)`.
fn check(
    op: impl Into<Op>,
    epilogue: &Epilogue,
    inputs: &[Data],
    dims: &[usize],
    depth: usize,
    sum: impl Fn(&[usize]) -> f64,
) {
    let op = op.into();
    let y = run(op.clone(), inputs);
    let case = (op, inputs.iter().map(|input| input.ty.to_string()).collect::<Vec<_>>());
    assert_eq!(&*y.ty.shape, dims, "{case:?}");
    let (scales, bias) =
        (epilogue.scale.then(|| reals(&inputs[2])), epilogue.bias.then(|| reals(inputs.last().unwrap())));
    let strides = y.ty.shape.strides();
    for (at, got) in reals(&y).into_iter().enumerate() {
        let index: Vec<usize> = dims.iter().zip(strides).map(|(dim, stride)| at / stride % dim).collect();
        let channel = index[dims.len() - 1];
        let (scale, bias) =
            (scales.as_ref().map_or(1.0, |scales| scales[channel]), bias.as_ref().map_or(0.0, |bias| bias[channel]));
        let bias = inputs[0].ty.quant.map_or(bias, |quant| bias * scale * f64::from(quant.scale));
        let mut expected = (sum(&index) * scale + bias).clamp(epilogue.clamp[0].into(), epilogue.clamp[1].into());
        let mut tolerance = 1e-6 * (depth + 4) as f64;
        if let Some((dtype, Quant { scale, zero_point })) = epilogue.output {
            let low = f64::from(if dtype == DType::I8 { -128 } else { 0 } - zero_point) * f64::from(scale);
            (expected, tolerance) = (expected.clamp(low, low + 255.0 * f64::from(scale)), 0.502 * f64::from(scale));
        }
        assert!((got - expected).abs() <= tolerance, "{index:?} is {got}, not {expected}: {case:?}");
    }
}

pub fn random_window_axis(random: &mut Random, input: usize, size: usize) -> WindowAxis {
    let (stride, dilation) = (random.pick(&[1, 1, 1, 2, 2, 3]), random.pick(&[1, 1, 1, 2]));
    let mut window_axis = WindowAxis::padded(random.pick(&[true, true, false]), input, size, stride, dilation).unwrap();
    if random.between(0, 5) == 0 {
        (window_axis.padding, window_axis.output) = (random.between(0, 4), random.between(1, input + 2));
    }
    window_axis
}

/// Each tap of the window at `[image, y, x]` that is inside the input, with the index of its pixel.
pub fn window(window_axes: [WindowAxis; 2], size: [usize; 2], input: [usize; 2], at: &[usize]) -> Vec<(usize, usize)> {
    let place = |axis: usize, tap: usize| {
        let WindowAxis { stride, dilation, padding, .. } = window_axes[axis];
        (at[axis + 1] * stride + tap * dilation).checked_sub(padding).filter(|&place| place < input[axis])
    };
    let pixel = |tap| Some((at[0] * input[0] + place(0, tap / size[1])?) * input[1] + place(1, tap % size[1])?);
    (0..size[0] * size[1]).filter_map(|tap| Some((tap, pixel(tap)?))).collect()
}

fn check_conv(
    random: &mut Random,
    numbers: Numbers,
    x_dims: [usize; 4],
    size: [usize; 2],
    window_axes: [WindowAxis; 2],
    groups: usize,
    outputs: usize,
) {
    let ([images, height, width, channels], taps) = (x_dims, size[0] * size[1]);
    let (depth, layout) = (channels / groups, random.pick(&[FilterLayout::Hwio, FilterLayout::Ohwi]));
    let dims = if layout == FilterLayout::Hwio {
        [size[0], size[1], depth, outputs]
    } else {
        [outputs, size[0], size[1], depth]
    };
    let (epilogue, mut inputs) = numbers.weights(random, &dims, outputs, taps * depth);
    inputs.insert(0, numbers.data(random, &x_dims));
    let (x, weights) = (as_multiplied(&inputs[0], numbers.hybrid(), height * width * channels), reals(&inputs[1]));
    let op = Conv { window_axes, layout, hybrid: numbers.hybrid(), epilogue: epilogue.clone() };
    check(
        op,
        &epilogue,
        &inputs,
        &[images, window_axes[0].output, window_axes[1].output, outputs],
        taps * depth,
        |at| {
            let first = at[3] / (outputs / groups) * depth;
            let weight =
                |k| weights[if layout == FilterLayout::Hwio { k * outputs + at[3] } else { at[3] * taps * depth + k }];
            let tap_sum = |(tap, pixel)| {
                (0..depth).map(|c| x[pixel * channels + first + c] * weight(tap * depth + c)).sum::<f64>()
            };
            window(window_axes, size, [height, width], at).into_iter().map(tap_sum).sum()
        },
    );
}

#[test]
fn convolutions_match_naive_sums() {
    for_each(0..300, 1, |random, case| {
        let (groups, size) = (random.pick(&[1, 1, 1, 2, 3]), [random.between(1, 3), random.between(1, 4)]);
        let size = if case % 5 == 0 { [1, 1] } else { size };
        let dims = [random.between(1, 2), random.between(1, 12), random.between(1, 14), groups * random.between(1, 9)];
        let window_axes = [random_window_axis(random, dims[1], size[0]), random_window_axis(random, dims[2], size[1])];
        let outputs = groups * random.between(1, 19);
        check_conv(random, ALL[case % 6], dims, size, window_axes, groups, outputs);
    });
}

#[test]
fn large_convolutions_span_several_windows() {
    for_each(ALL.into_iter().zip([1, 2, 1, 2, 1, 2]), 1, |random, (numbers, stride)| {
        let window_axes = [61, 83].map(|input| WindowAxis::padded(true, input, 3, stride, 1).unwrap());
        check_conv(random, numbers, [1, 61, 83, 12], [3, 3], window_axes, 1, 3);
    });
}

fn check_depthwise(
    random: &mut Random,
    numbers: Numbers,
    [images, height, width, channels]: [usize; 4],
    size: [usize; 2],
    window_axes: [WindowAxis; 2],
    multiplier: usize,
) {
    let input = [height, width];
    let (outputs, taps) = (channels * multiplier, size[0] * size[1]);
    let (epilogue, mut inputs) = numbers.weights(random, &[size[0], size[1], outputs], outputs, taps);
    inputs.insert(0, numbers.data(random, &[images, input[0], input[1], channels]));
    let (x, weights, dims) =
        (reals(&inputs[0]), reals(&inputs[1]), [images, window_axes[0].output, window_axes[1].output, outputs]);
    check(Depthwise { window_axes, epilogue: epilogue.clone() }, &epilogue, &inputs, &dims, taps, |at| {
        let product =
            |(tap, pixel): (usize, usize)| x[pixel * channels + at[3] / multiplier] * weights[tap * outputs + at[3]];
        window(window_axes, size, input, at).into_iter().map(product).sum()
    });
}

#[test]
fn depthwise_convolutions_match_naive_sums() {
    for_each(0..240, 1, |random, case| {
        let (numbers, multiplier) = (ALL[case % 4], random.pick(&[1, 1, 1, 2, 5]));
        let size = random.pick(&[[3, 3], [3, 3], [5, 5], [1, 1], [2, 6], [3, 4]]);
        let input = if case < 4 { [70, 90] } else { [random.between(1, 9), random.between(1, 19)] };
        let (images, channels) = (random.between(1, 2), if case < 4 { 3 } else { random.between(1, 36 / multiplier) });
        let window_axes = [0, 1].map(|axis| random_window_axis(random, input[axis], size[axis]));
        check_depthwise(random, numbers, [images, input[0], input[1], channels], size, window_axes, multiplier);
    });
}

#[test]
fn sliding_depthwise_windows_are_right_at_every_width() {
    let windows = [([3, 3], 1), ([3, 3], 2), ([1, 9], 1), ([1, 9], 2)];
    for_each((1..=14).flat_map(|width| windows.map(|window| (width, window))), 3, |random, (width, (size, stride))| {
        let dims = [1, random.between(1, 5), width, random.pick(&[4, 12, 16, 20, 35])];
        let dilations = [random.between(1, 2), 1];
        let window_axes =
            [0, 1].map(|axis| WindowAxis::padded(true, dims[axis + 1], size[axis], stride, dilations[axis]).unwrap());
        check_depthwise(random, Numbers::Float, dims, size, window_axes, 1);
    });
}

fn check_matmul(random: &mut Random, numbers: Numbers, batches: [[usize; 2]; 2], [m, k, n]: [usize; 3]) {
    let ([a_batch, b_batch], transposed) = (batches, random.pick(&[false, true]));
    let matrix = if transposed { [n, k] } else { [k, n] };
    let (epilogue, mut inputs) = numbers.weights(random, &[b_batch, matrix].concat(), n, k);
    inputs.insert(0, numbers.data(random, &[a_batch, [m, k]].concat()));
    let (a, b) = (as_multiplied(&inputs[0], numbers.hybrid(), k), reals(&inputs[1]));
    let dims = [a_batch[0].max(b_batch[0]), a_batch[1].max(b_batch[1]), m, n];
    check(
        MatMul { transposed, hybrid: numbers.hybrid(), epilogue: epilogue.clone() },
        &epilogue,
        &inputs,
        &dims,
        k,
        |at| {
            let [left, right] = batches.map(|batch| at[0] % batch[0] * batch[1] + at[1] % batch[1]);
            let weight = |step| b[right * k * n + if transposed { at[3] * k + step } else { step * n + at[3] }];
            (0..k).map(|step| a[(left * m + at[2]) * k + step] * weight(step)).sum()
        },
    );
}

#[test]
fn matrix_products_are_right_at_every_tile_edge() {
    let columns = |m| (1..=17).chain([31, 32, 33, 70]).map(move |n| (m, n));
    for_each((1..=13).chain([97, 200]).flat_map(columns), 1, |random, (m, n)| {
        let (numbers, k) = (random.pick(&ALL), random.between(0, 37));
        check_matmul(random, numbers, [[1, 1]; 2], [m, k, n]);
    });
    for_each((0..40).flat_map(|k| ALL.map(|numbers| (k, numbers))), 1, |random, (k, numbers)| {
        check_matmul(random, numbers, [[1, 1]; 2], [[1, 7][k % 2], k, 41]);
    });
}

#[test]
fn shallow_tiles_are_right_at_every_edge() {
    let rows = (31..=43).map(|m| [m, 13, 16]);
    let depths = (1..=18).chain([64, 65, 128, 129, 256, 257]).map(|k| [34, k, 8]);
    let columns = [7, 9, 12, 23, 24].map(|n| [32, 8, n]);
    let problems = rows.chain(depths).chain(columns).flat_map(|sizes| ALL.map(|numbers| (sizes, numbers)));
    for_each(problems, 1, |random, (sizes, numbers)| check_matmul(random, numbers, [[1, 1]; 2], sizes));
}

#[test]
fn batches_broadcast_on_both_sides() {
    for_each(0..96, 1, |random, case| {
        let batches = [0, 2].map(|bit| [1 + (case >> bit & 1), 1 + 2 * (case >> bit & 2) / 2]);
        let sizes = [random.between(1, 9), random.between(1, 20), random.between(1, 20)];
        check_matmul(random, ALL[case / 16], batches, sizes);
    });
}

#[test]
fn int32_products_are_exact() {
    let op = MatMul { transposed: false, hybrid: Hybrid::Widen, epilogue: Epilogue::default() };
    let (a, b) = (Data::new(DType::I32, &[1, 2], &[16_777_217, 3]), Data::new(DType::I32, &[2, 2], &[1, 2, 4, -5]));
    assert_eq!(run(op, &[a, b]).values::<i32>(), [16_777_229, 33_554_419]);
}

#[test]
fn dynamic_quantization_does_not_hide_a_nan() {
    let op = MatMul { transposed: false, hybrid: Hybrid::Asymmetric, epilogue: Epilogue::default() };
    let (a, b) = (Data::new(DType::F32, &[2, 2], &[f32::NAN, 1.0, 0.0, 0.0]), Data::new(DType::I8, &[2, 1], &[1i8, 2]));
    assert_close(&run(op, &[a, b]).values(), &[f32::NAN, 0.0], 0.0, &"NaN");
}

#[test]
fn transposed_convolutions_match_naive_sums() {
    for_each(0..120, 1, |random, case| {
        let (numbers, outputs_first) = (ALL[case % 2 * 3], random.pick(&[false, true]));
        let (size, result) =
            ([random.between(1, 4), random.between(1, 4)], [random.between(1, 9), random.between(1, 12)]);
        let window_axes = [0, 1].map(|axis| random_window_axis(random, result[axis], size[axis]));
        let (images, channels, outputs, taps) =
            (random.between(1, 2), random.between(1, 6), random.between(1, 10), size[0] * size[1]);
        let dims =
            if outputs_first { [outputs, size[0], size[1], channels] } else { [size[0], size[1], outputs, channels] };
        let (epilogue, mut inputs) = numbers.weights(random, &dims, outputs, taps * channels);
        inputs.insert(0, random.floats(&[images, window_axes[0].output, window_axes[1].output, channels]));
        let (x, weights, pixels) =
            (reals(&inputs[0]), reals(&inputs[1]), window_axes[0].output * window_axes[1].output);
        let mut sums = vec![0.0; images * result[0] * result[1] * outputs];
        for (from, x) in x.chunks(channels).enumerate() {
            let at = [from / pixels, from % pixels / window_axes[1].output, from % window_axes[1].output];
            for ((tap, pixel), out) in window(window_axes, size, result, &at)
                .into_iter()
                .flat_map(|tap| (0..outputs).map(move |out| (tap, out)))
            {
                let weights = &weights[if outputs_first { out * taps + tap } else { tap * outputs + out } * channels..];
                sums[pixel * outputs + out] += x.iter().zip(weights).map(|(x, weight)| x * weight).sum::<f64>();
            }
        }
        let op = TransposeConv { window_axes, size: result, outputs_first, epilogue: epilogue.clone() };
        check(op, &epilogue, &inputs, &[images, result[0], result[1], outputs], taps * channels, |at| {
            sums[((at[0] * result[0] + at[1]) * result[1] + at[2]) * outputs + at[3]]
        });
    });
}

#[test]
fn mismatched_channels_are_named() {
    let window_axes = [WindowAxis::padded(true, 2, 1, 1, 1).unwrap(); 2];
    let op = Conv { window_axes, layout: FilterLayout::Hwio, hybrid: Hybrid::Widen, epilogue: Epilogue::default() };
    let inputs = [Random::seeded(7).floats(&[1, 2, 2, 12]), Random::seeded(8).floats(&[1, 1, 8, 4])];
    assert_fails(run_all(op, &inputs), Kind::InvalidInput, "the filter has 8 input channels, but the input has 12");
}
