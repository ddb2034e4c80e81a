//! 8-bit products that are summed in 16 bits. Only a pack that is kept takes that form, so each product runs with its
//! weights as constants, and must give the bits that it gives when they are inputs.

use crate::products::random_window_axis;
use crate::support::{test, *};
use whippet::ops::conv::{Conv, FilterLayout};
use whippet::ops::epilogue::{Epilogue, Hybrid};
use whippet::ops::matmul::MatMul;
use whippet::ukernel::{Dot, Machine};

/// Mostly within `spread` of their zero point, and now and then at an end of their range.
fn weights(random: &mut Random, dims: &[usize], spread: usize, zero_point: Option<i32>) -> Data {
    let (dtype, low) = if zero_point.is_some() { (DType::U8, 0) } else { (DType::I8, -128) };
    let lean = random.pick(&[0, 0, spread as i32, -(spread as i32)]);
    let mut random = random.elements();
    let mut weight = |_| {
        let usual = zero_point.unwrap_or(0) + lean + random.between(0, 2 * spread) as i32 - spread as i32;
        let rare = random.pick(&[low, low + 255]);
        (if random.between(0, 400) == 0 { rare } else { usual.clamp(low, low + 255) }) as u8
    };
    let bytes: Vec<u8> = (0..dims.iter().product()).map(&mut weight).collect();
    Data::new(dtype, dims, &bytes).quantized(1.0, zero_point.unwrap_or(0))
}

/// Most of it is quantized to 255, with which a sum overflows soonest.
fn data(random: &mut Random, dims: &[usize]) -> Data {
    let (mut random, mut values) = (random.elements(), Vec::new());
    values.resize_with(dims.iter().product(), || if random.between(0, 7) == 0 { random.float() } else { 1.0f32 });
    Data::new(DType::F32, dims, &values)
}

fn is_shorts(op: &Op, x: &Data, weights: &Data) -> bool {
    let packing = op.pack(&[x.ty, weights.ty], 1).unwrap();
    weights.storage().packed(&packing).unwrap().len() > packing.bytes().unwrap()
}

/// Tells whether the constant weights took the form.
fn compare(op: Op, operands: &[Data]) -> bool {
    let mut graph = Graph::default();
    let mut tensors = vec![graph.input(operands[0].ty, false)];
    tensors.extend(operands[1..].iter().map(|data| graph.constant(data.ty, data.storage().into())));
    graph.outputs = vec![graph.apply(op.clone(), &tensors).unwrap()];
    let types: Vec<_> = operands.iter().map(|data| data.ty).collect();
    assert!(run_graph(graph, &operands[..1]).unwrap()[0] == run(op.clone(), operands), "{op:?} of {types:?}");
    is_shorts(&op, &operands[0], &operands[1])
}

fn assert_mostly_shorts(taken: &[bool]) {
    let count = taken.iter().filter(|&&is_taken| is_taken).count();
    assert!(if Machine::get().dot == Dot::Saturating { 2 * count > taken.len() } else { count == 0 }, "{count}");
}

fn any_form(random: &mut Random) -> (Hybrid, Option<i32>) {
    let zero_point = random.pick(&[0, 60, 128, 200, 255]);
    random.pick(&[
        (Hybrid::PerTensor, Some(zero_point)),
        (Hybrid::PerTensor, None),
        (Hybrid::Symmetric, None),
        (Hybrid::Asymmetric, None),
    ])
}

#[test]
fn matrix_products_are_exact() {
    let mut taken = Vec::new();
    for_each([1, 2, 3, 4, 5, 13, 100], 20, |random, rows| {
        let (depth, columns) = (random.between(1, 150), random.between(1, 70));
        let ((hybrid, zero_point), transposed) = (any_form(random), random.pick(&[true, false]));
        let spread = random.pick(&[2, 8, 16]);
        let weights =
            weights(random, &if transposed { [columns, depth] } else { [depth, columns] }, spread, zero_point);
        let op = MatMul { transposed, hybrid, epilogue: Epilogue::default() };
        taken.push(compare(op.into(), &[data(random, &[rows, depth]), weights]));
    });
    assert_mostly_shorts(&taken);
}

#[test]
fn products_of_stored_bytes_are_exact() {
    let mut taken = Vec::new();
    for_each([DType::U8, DType::I8], 30, |random, dtype| {
        let (rows, depth, columns) = (random.between(1, 9), 4 * random.between(4, 30), random.between(1, 40));
        let x = random.bytes(dtype, &[rows, depth]).quantized(0.1, 7);
        let output = Some((DType::I8, Quant { scale: 20.0, zero_point: 3 }));
        let epilogue = Epilogue { scale: true, output, ..Epilogue::default() };
        let scales = Data::new(DType::F32, &[columns], &vec![1.0f32; columns]);
        let op = MatMul { transposed: false, hybrid: Hybrid::Widen, epilogue };
        taken.push(compare(op.into(), &[x, weights(random, &[depth, columns], 8, Some(90)), scales]));
    });
    assert_mostly_shorts(&taken);
}

#[test]
fn convolutions_are_exact() {
    let mut taken = Vec::new();
    for_each([[1, 1], [1, 7], [3, 3], [2, 1]], 25, |random, [height, width]| {
        let dims = [random.between(1, 2), random.between(1, 8), random.between(1, 14), random.between(9, 40)];
        let window_axes = [random_window_axis(random, dims[1], height), random_window_axis(random, dims[2], width)];
        let ((hybrid, zero_point), columns) = (any_form(random), random.between(1, 40));
        let filter = weights(random, &[columns, height, width, dims[3]], 6, zero_point);
        let op = Conv { window_axes, layout: FilterLayout::Ohwi, hybrid, epilogue: Epilogue::default() };
        taken.push(compare(op.into(), &[data(random, &dims), filter]));
    });
    assert_mostly_shorts(&taken);
}

#[test]
fn weights_that_fill_their_range_stay_pairs() {
    let mut random = Random::seeded(1);
    let op = MatMul { transposed: false, hybrid: Hybrid::PerTensor, epilogue: Epilogue::default() };
    assert!(!compare(op.into(), &[data(&mut random, &[5, 64]), random.bytes(DType::I8, &[64, 64])]));
}
