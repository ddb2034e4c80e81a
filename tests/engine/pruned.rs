//! Pointwise convolutions with pruned weights. Only a pack that is kept is made sparse, so each network runs with its
//! weights as constants, and must give the bits that it gives when they are inputs.

use crate::support::{test, *};
use whippet::ops::binary::{Binary, Function};
use whippet::ops::conv::{Conv, FilterLayout};
use whippet::ops::depthwise::Depthwise;
use whippet::ops::epilogue::{Epilogue, Hybrid};
use whippet::ops::window::WindowAxis;

fn axes(image: &TensorType, size: usize, stride: usize) -> [WindowAxis; 2] {
    [1, 2].map(|axis| WindowAxis::padded(true, image.shape[axis], size, stride, 1).unwrap())
}

fn pointwise(image: &TensorType, stride: usize) -> Conv {
    let epilogue = Epilogue { bias: true, clamp: [-1.0, f32::INFINITY], ..Epilogue::default() };
    Conv { window_axes: axes(image, 1, stride), layout: FilterLayout::Hwio, hybrid: Hybrid::Widen, epilogue }
}

/// One in `rarity` of its weights is not zero.
fn filter(random: &mut Random, depth: usize, columns: usize, rarity: usize) -> Data {
    let weight = |_| if random.between(1, rarity) == 1 { random.float() } else { 0.0 };
    Data::new(DType::F32, &[1, 1, depth, columns], &(0..depth * columns).map(weight).collect::<Vec<_>>())
}

fn is_sparse(filter: &Data) -> bool {
    let image = filter.ty.with_dims(&[1, 1, 1, filter.ty.shape[2]]).unwrap();
    let packing = Op::from(pointwise(&image, 1)).pack(&[image, filter.ty], 1).unwrap();
    filter.storage().packed(&packing).unwrap().len() > packing.bytes().unwrap()
}

/// The first operand is the image. Gives the output, and the operators that made it.
fn compare(operands: &[Data], build: impl Fn(&mut Graph, &[Tensor]) -> Tensor) -> (Vec<f32>, Vec<&'static str>) {
    let [sparse, dense] = [1, operands.len()].map(|inputs| {
        let mut graph = Graph::default();
        let mut tensors: Vec<Tensor> = operands[..inputs].iter().map(|data| graph.input(data.ty, false)).collect();
        tensors.extend(operands[inputs..].iter().map(|data| graph.constant(data.ty, data.storage().into())));
        graph.outputs = vec![build(&mut graph, &tensors)];
        optimize(&mut graph, &|_| true).unwrap();
        let names: Vec<_> = graph.nodes.iter().map(|node| node.op.name()).collect();
        (run_graph(graph, &operands[..inputs]).unwrap()[0].values::<f32>(), names)
    });
    assert_close(&sparse.0, &dense.0, 0.0, &operands.iter().map(|data| data.ty.to_string()).collect::<Vec<_>>());
    sparse
}

fn compare_conv(random: &mut Random, image: Data, filter: Data, stride: usize) -> Vec<f32> {
    assert!(is_sparse(&filter), "{}", filter.ty);
    let op = pointwise(&image.ty, stride);
    let columns = filter.ty.shape[3];
    let residual = random.floats(&[image.ty.shape[0], op.window_axes[0].output, op.window_axes[1].output, columns]);
    let op = Conv { epilogue: Epilogue { bias: true, ..Epilogue::default() }, ..op };
    let build = |graph: &mut Graph, tensors: &[Tensor]| {
        let y = graph.apply(op.clone(), &tensors[..3]).unwrap();
        graph.apply(Binary::new(Function::Add), &[y, tensors[3]]).unwrap()
    };
    compare(&[image, filter, random.floats(&[columns]), residual], build).0
}

#[test]
fn only_filters_that_are_mostly_zeros_are_made_sparse() {
    let mut random = Random::seeded(1);
    let chosen = [(96, 1), (96, 4), (8, 4)].map(|(side, rarity)| is_sparse(&filter(&mut random, side, side, rarity)));
    assert_eq!(chosen, [false, true, false]);
}

#[test]
fn sparse_products_are_right_at_every_edge() {
    let rows = (14..=58).chain([95, 96, 97, 200]).map(|rows| [rows, 33, 27]);
    let depths = (24..=27).chain([127, 128, 129, 300]).map(|depth| [50, depth, 24]);
    let columns = (17..=25).chain([63, 64, 65, 140]).map(|columns| [21, 40, columns]);
    for_each(rows.chain(depths).chain(columns), 1, |random, [rows, depth, columns]| {
        let stride = random.pick(&[1, 1, 2]);
        let (image, filter) = (random.floats(&[1, 1, stride * rows, depth]), filter(random, depth, columns, 6));
        compare_conv(random, image, filter, stride);
    });
}

#[test]
fn a_filter_of_zeros_is_sparse_too() {
    let mut random = Random::seeded(2);
    let image = random.floats(&[2, 5, 5, 30]);
    compare_conv(&mut random, image, Data::new(DType::F32, &[1, 1, 30, 30], &[0f32; 900]), 1);
}

#[test]
fn zeros_are_not_skipped_for_a_nan_or_an_infinity() {
    let (pixels, depth, columns) = (130, 31, 24);
    let places = [0, 70 * depth + 13, pixels * depth - 1];
    for_each(
        [f32::NAN, f32::INFINITY].into_iter().flat_map(|bad| places.map(|at| (bad, at))),
        1,
        |random, (bad, at)| {
            let mut values = random.floats(&[pixels, depth]).values::<f32>();
            values[at] = bad;
            let (image, filter) =
                (Data::new(DType::F32, &[1, 1, pixels, depth], &values), filter(random, depth, columns, 6));
            for (index, value) in compare_conv(random, image, filter, 1).into_iter().enumerate() {
                assert_eq!(value.is_finite(), index / columns != at / depth, "[{index}] is {value}");
            }
        },
    );
}

#[test]
fn subnormal_weights_are_skipped_only_where_they_add_nothing() {
    let (pixels, depth, columns) = (40, 32, 24);
    let weight = |at: usize| if (at / columns).is_multiple_of(4) { 1e-39 } else { 0.5f32 };
    let filter = Data::new(DType::F32, &[1, 1, depth, columns], &(0..depth * columns).map(weight).collect::<Vec<_>>());
    for values in [[1.0, 1.0], [3e38, -1e38f32]] {
        let pixel = (0..depth).map(|channel| if channel < 8 && channel % 4 == 0 { values[channel / 4] } else { 0.01 });
        let image = Data::new(DType::F32, &[1, 1, pixels, depth], &pixel.collect::<Vec<_>>().repeat(pixels));
        compare_conv(&mut Random::seeded(3), image, filter.clone(), 1);
    }
}

#[test]
fn pruned_bottlenecks_give_the_same_bits_on_any_number_of_threads() {
    for_each([(7, 1), (7, 3), (19, 1), (19, 2), (45, 2)], 2, |random, (side, threads)| {
        let (narrow, wide) = (random.between(20, 30), random.between(100, 140));
        let operands = [
            random.floats(&[1, side, side, narrow]),
            filter(random, narrow, wide, 5),
            random.floats(&[wide]),
            random.floats(&[3, 3, wide]),
            filter(random, wide, 110, 5),
            random.floats(&[110]),
        ];
        assert!(is_sparse(&operands[1]) && is_sparse(&operands[4]));
        let stride = random.between(1, 2);
        whippet::pool::set_threads(threads);
        let (_, names) = compare(&operands, |graph, tensors| {
            let y = graph.apply(pointwise(&tensors[0].ty, 1), &tensors[..3]).unwrap();
            let depthwise = Depthwise { window_axes: axes(&y.ty, 3, stride), epilogue: Epilogue::default() };
            let y = graph.apply(depthwise, &[y, tensors[3]]).unwrap();
            graph.apply(pointwise(&y.ty, 1), &[y, tensors[4], tensors[5]]).unwrap()
        });
        whippet::pool::set_threads(1);
        assert_eq!(names[0], "Bottleneck");
    });
}
