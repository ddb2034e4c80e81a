use crate::numbers::*;
use crate::support::{test, *};
use whippet::ops::binary::UNBOUNDED;
use whippet::ops::pool::{Pool, Pooling};
use whippet::ops::resize::{Positions, Resize};
use whippet::ops::window::WindowAxis;

fn image(random: &mut Random, dtype: DType) -> Data {
    let channels = random.pick(&[1, 1, 2, 3, 3, 4, 9, 16, 22, 70]);
    let dims = [random.between(1, 2), random.between(1, 15), random.between(1, 15), channels];
    if dtype == DType::F32 { random.floats(&dims) } else { random.quantized(dtype, &dims) }
}

/// Checks each element of `got` against `exact(pixel, row, column)`, where `pixel` reads its image and channel of `x`.
fn check(
    x: &Data,
    got: &Data,
    exact: impl Fn(&dyn Fn(usize, usize) -> f64, usize, usize) -> f64,
    case: &dyn std::fmt::Debug,
) {
    let ([_, height, width, channels], reals) = (x.ty.shape.fixed("x").unwrap(), x.reals());
    let (rows, columns) = (got.ty.shape[1], got.ty.shape[2]);
    let value = |at: usize| {
        let (pixel, channel) = (at / channels, at % channels);
        let read = |y: usize, x: usize| reals[((pixel / columns / rows * height + y) * width + x) * channels + channel];
        exact(&read, pixel / columns % rows, pixel % columns)
    };
    let (expected, case): (Vec<f64>, _) = ((0..got.ty.count()).map(value).collect(), (case, x.ty));
    if x.ty.quant.is_some() {
        assert_steps(got, &expected, 0.501, &case)
    } else {
        assert_reals(got, &expected, 5e-6, &case)
    }
}

#[test]
fn pools_match_their_windows() {
    for_each([DType::F32, DType::F32, DType::I8, DType::U8], 100, |random, dtype| {
        let x = image(random, dtype);
        let function =
            random.pick(&[Pooling::Average, Pooling::Max, Pooling::L2][..2 + usize::from(dtype == DType::F32)]);
        let is_whole = random.between(0, 4) == 0;
        let size = [1, 2].map(|axis| if is_whole { x.ty.shape[axis] } else { random.pick(&[1, 2, 3, 3, 5, 14]) });
        let window_axes = [0, 1].map(|axis| {
            let (same, dilation) =
                (!is_whole && random.between(0, 1) == 1, if is_whole { 1 } else { random.pick(&[1, 1, 2]) });
            WindowAxis::padded(same, x.ty.shape[axis + 1], size[axis], random.between(1, 4), dilation).unwrap()
        });
        let op = Pool { function, size, window_axes, clamp: random.pick(&[UNBOUNDED, [0.0, 0.5]]) };
        let inside = |axis: usize, at: usize| {
            let WindowAxis { stride, dilation, padding, .. } = window_axes[axis];
            let places = (0..size[axis]).filter_map(move |tap| (at * stride + tap * dilation).checked_sub(padding));
            places.filter(|&place| place < x.ty.shape[axis + 1]).collect::<Vec<_>>()
        };
        let exact = |read: &dyn Fn(usize, usize) -> f64, row, column| {
            let across = inside(1, column);
            let taps: Vec<f64> =
                inside(0, row).into_iter().flat_map(|y| across.iter().map(move |&x| read(y, x))).collect();
            let real = match function {
                Pooling::Average if taps.is_empty() && dtype != DType::F32 => 0.0,
                Pooling::Average => taps.iter().sum::<f64>() / taps.len() as f64,
                Pooling::L2 => (taps.iter().map(|x| x * x).sum::<f64>() / taps.len() as f64).sqrt(),
                Pooling::Max => taps.into_iter().fold(f64::NEG_INFINITY, f64::max),
            };
            real.clamp(op.clamp[0].into(), op.clamp[1].into())
        };
        check(&x, &run(op, std::slice::from_ref(&x)), exact, &op);
    });
}

#[test]
fn a_vast_window_costs_only_the_image() {
    let (size, x) = (100_000_000, Data::new(DType::F32, &[1, 2, 2, 1], &[1.0, f32::NAN, 4.0, 3.0]));
    let window_axes = [WindowAxis::padded(true, 2, size, 1, 1).unwrap(); 2];
    let op = Op::from(Pool { function: Pooling::Max, size: [size; 2], window_axes, clamp: UNBOUNDED });
    assert!(op.work(&[x.ty], &[x.ty]) < 100);
    assert_eq!(run(op, &[x]).values::<f32>(), [4.0; 4]);
}

#[test]
fn resizing_matches_its_definition() {
    for_each([DType::F32, DType::F32, DType::I8, DType::U8], 80, |random, dtype| {
        let (x, size) = (image(random, dtype), [(); 2].map(|_| random.between(1, 20)));
        let (align_corners, half_pixel) = random.pick(&[(false, false), (true, false), (false, true)]);
        let op = Resize {
            bilinear: random.between(0, 2) > 0,
            size,
            align_corners,
            half_pixel,
            positions: Positions::Double,
        };
        let position = |axis: usize, at: usize| {
            let (input, inset) = (x.ty.shape[axis + 1] as f64, f64::from(align_corners && size[axis] > 1));
            let half = if half_pixel { 0.5 } else { 0.0 };
            let scaled = (at as f64 + half) * ((input - inset) / (size[axis] as f64 - inset));
            let nearest = if align_corners { scaled.round() } else { scaled.floor() };
            if op.bilinear { scaled - half } else { nearest }.clamp(0.0, input - 1.0)
        };
        let between = |at: f64, value: &dyn Fn(usize) -> f64| {
            value(at as usize) * (1.0 - at.fract()) + value(at.ceil() as usize) * at.fract()
        };
        let exact = |read: &dyn Fn(usize, usize) -> f64, row, column| {
            between(position(0, row), &|y| between(position(1, column), &|x| read(y, x)))
        };
        check(&x, &run(op, std::slice::from_ref(&x)), exact, &op);
    });
    let mut random = Random::seeded(52);
    let op =
        Resize { bilinear: false, size: [2, 2], align_corners: false, half_pixel: false, positions: Positions::Single };
    assert_fails(run_all(op, &[random.floats(&[1, 0, 2, 1])]), Kind::InvalidInput, "is empty");
}
