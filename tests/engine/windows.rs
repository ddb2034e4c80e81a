//! The rules that every convolution keeps, whichever way it is run: see "Accuracy" in docs/operators.md.

use crate::products::{random_window_axis, window};
use crate::support::{test, *};
use whippet::ops::conv::{Conv, FilterLayout};
use whippet::ops::depthwise::Depthwise;
use whippet::ops::epilogue::{Epilogue, Hybrid};
use whippet::ops::transpose_conv::TransposeConv;
use whippet::ops::window::WindowAxis;
use whippet::ukernel::{Arithmetic, Machine};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    Direct,
    FewColumns,
    Winograd,
    Depthwise,
    /// A depthwise convolution between two pointwise ones that change nothing.
    Bottleneck,
    Transposed,
}

const PATHS: [Path; 6] =
    [Path::Direct, Path::FewColumns, Path::Winograd, Path::Depthwise, Path::Bottleneck, Path::Transposed];

struct Problem {
    path: Path,
    op: Op,
    data_dims: [usize; 4],
    filter_dims: Vec<usize>,
    bias: Vec<f32>,
    /// For each output, the index in the data and in the filter of each of its products.
    products: Vec<Vec<[usize; 2]>>,
}

fn same(side: usize, size: usize) -> WindowAxis {
    WindowAxis::padded(true, side, size, 1, 1).unwrap()
}

impl Problem {
    fn new(random: &mut Random, path: Path) -> Problem {
        let image = if path == Path::Bottleneck { [17, 4] } else { [random.between(8, 11), random.between(8, 11)] };
        let size = match path {
            Path::Winograd | Path::Bottleneck => [3, 3],
            _ => [random.between(1, 4), random.between(2, 4)],
        };
        let window_axes = [0, 1].map(|axis| match path {
            Path::Winograd => WindowAxis::padded(random.pick(&[true, false]), image[axis], 3, 1, 1).unwrap(),
            Path::Bottleneck => same(image[axis], 3),
            _ => random_window_axis(random, image[axis], size[axis]),
        });
        let [channels, outputs] = match path {
            Path::Winograd => [random.between(8, 21), random.between(8, 21)],
            Path::FewColumns => [8, random.between(1, 4)],
            Path::Depthwise => [random.between(1, 20); 2],
            Path::Bottleneck => [1, 1],
            _ => [random.between(1, 7), random.between(5, 12)],
        };
        let epilogue = Epilogue { bias: true, ..Epilogue::default() };
        let [height, width] = window_axes.map(|axis| axis.output);
        let (op, data, filter_dims): (Op, _, _) = match path {
            Path::Depthwise | Path::Bottleneck => {
                (Depthwise { window_axes, epilogue }.into(), image, vec![size[0], size[1], channels])
            }
            Path::Transposed => {
                let op = TransposeConv { window_axes, size: image, outputs_first: false, epilogue };
                (op.into(), [height, width], vec![size[0], size[1], outputs, channels])
            }
            _ => {
                let op = Conv { window_axes, layout: FilterLayout::Hwio, hybrid: Hybrid::Widen, epilogue };
                (op.into(), image, vec![size[0], size[1], channels, outputs])
            }
        };
        let pixels = if path == Path::Transposed { image[0] * image[1] } else { height * width };
        let mut products = vec![Vec::new(); pixels * outputs];
        for at in 0..height * width {
            for (tap, pixel) in window(window_axes, size, image, &[0, at / width, at % width]) {
                for (channel, out) in (0..channels).flat_map(|channel| (0..outputs).map(move |out| (channel, out))) {
                    match path {
                        Path::Depthwise | Path::Bottleneck if channel != out => {}
                        Path::Depthwise | Path::Bottleneck => {
                            products[at * outputs + out].push([pixel * channels + out, tap * channels + out])
                        }
                        Path::Transposed => products[pixel * outputs + out]
                            .push([at * channels + channel, (tap * outputs + out) * channels + channel]),
                        _ => products[at * outputs + out]
                            .push([pixel * channels + channel, (tap * channels + channel) * outputs + out]),
                    }
                }
            }
        }
        Problem {
            path,
            op,
            data_dims: [1, data[0], data[1], channels],
            filter_dims,
            bias: vec![0.0; outputs],
            products,
        }
    }

    fn data(&self, value: impl FnMut(usize) -> f32) -> Vec<f32> {
        (0..self.data_dims.iter().product()).map(value).collect()
    }

    fn filter(&self, value: impl FnMut(usize) -> f32) -> Vec<f32> {
        (0..self.filter_dims.iter().product()).map(value).collect()
    }

    fn run(&self, data: &[f32], filter: &[f32]) -> Vec<f32> {
        let data = Data::new(DType::F32, &self.data_dims, data);
        let mut graph = Graph::default();
        let mut constant = |dims: &[usize], values: &[f32]| {
            graph.constant_of(TensorType::new(DType::F32, dims).unwrap(), values).unwrap()
        };
        let (filter, bias) = (constant(&self.filter_dims, filter), constant(&[self.bias.len()], &self.bias));
        let one = constant(&[1; 4], &[1.0]);
        let pointwise = |graph: &mut Graph, x: Tensor| {
            let window_axes = [1, 2].map(|axis| same(x.ty.shape[axis], 1));
            let epilogue = Epilogue::default();
            let op = Conv { window_axes, layout: FilterLayout::Hwio, hybrid: Hybrid::Widen, epilogue };
            if self.path == Path::Bottleneck { graph.apply(op, &[x, one]).unwrap() } else { x }
        };
        let x = graph.input(data.ty, false);
        let x = pointwise(&mut graph, x);
        let y = graph.apply(self.op.clone(), &[x, filter, bias]).unwrap();
        graph.outputs = vec![pointwise(&mut graph, y)];
        optimize(&mut graph, &|_| true).unwrap();
        let name = match self.path {
            Path::Winograd => "Winograd",
            Path::Bottleneck => "Bottleneck",
            _ => self.op.name(),
        };
        assert_eq!(graph.nodes.iter().map(|node| node.op.name()).collect::<Vec<_>>(), [name]);
        run_graph(graph, &[data]).unwrap()[0].values()
    }

    /// The true outputs.
    fn sums(&self, data: &[f32], filter: &[f32]) -> Vec<f64> {
        let sum = |products: &[[usize; 2]]| {
            products.iter().map(|&[x, w]| f64::from(data[x]) * f64::from(filter[w])).sum::<f64>()
        };
        self.products
            .iter()
            .zip(self.bias.iter().cycle())
            .map(|(products, &bias)| sum(products) + f64::from(bias))
            .collect()
    }
}

fn for_each_path(mut test: impl FnMut(&mut Random, Problem)) {
    for_each(PATHS, 6, |random, path| {
        let problem = Problem::new(random, path);
        test(&mut random.elements(), problem)
    });
}

#[test]
fn a_value_reaches_only_the_outputs_whose_window_holds_it() {
    for_each_path(|random, problem| {
        let (data, filter) = (problem.data(|_| random.float()), problem.filter(|_| random.float()));
        let before = problem.run(&data, &filter);
        for outlier in [1e9, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, f32::NAN] {
            let place = random.between(0, data.len() - 1);
            let data = problem.data(|at| if at == place { outlier } else { data[at] });
            let (after, sums) = (problem.run(&data, &filter), problem.sums(&data, &filter));
            for (at, products) in problem.products.iter().enumerate() {
                let case = (problem.path, outlier, at);
                if products.iter().any(|&[x, _]| x == place) {
                    assert_close(&[after[at]], &[sums[at] as f32], 1e-3, &case);
                } else {
                    assert_eq!(after[at].to_bits(), before[at].to_bits(), "{case:?}");
                }
            }
        }
    });
}

#[test]
fn errors_are_rounding_at_the_size_of_the_window() {
    for_each_path(|random, problem| {
        let mut any_size = |_| random.float() * random.pick(&[0.0, 1e-12, 1e-4, 1.0, 1.0, 1.0, 1e3]);
        let (mut data, filter) = (problem.data(&mut any_size), problem.filter(&mut any_size));
        let place = random.between(0, data.len() - 1);
        data[place] = 1e12;
        let (got, sums) = (problem.run(&data, &filter), problem.sums(&data, &filter));
        let max_weight = filter.iter().fold(0f32, |max, weight| max.max(weight.abs()));
        for (at, products) in problem.products.iter().enumerate() {
            let size = products.iter().map(|&[x, _]| data[x].abs()).sum::<f32>() * max_weight;
            let error = (f64::from(got[at]) - sums[at]).abs() as f32;
            assert!(error <= 4.0 * f32::EPSILON * size, "{:?}: [{at}] is {}, not {}", problem.path, got[at], sums[at]);
        }
    });
}

#[test]
fn zero_and_tiny_weights_keep_their_products_zero_and_tiny() {
    for_each_path(|random, problem| {
        let data = problem.data(|_| if random.between(0, 150) == 0 { 1e3 * random.float().abs() } else { 0.0 });
        let filter = problem.filter(|_| (1.5 + random.float()) * random.pick(&[0.0, 1e-10, 1.0]));
        for (got, sum) in problem.run(&data, &filter).into_iter().zip(problem.sums(&data, &filter)) {
            assert!((f64::from(got) - sum).abs() <= 1e-3 * sum, "{:?}: {got} is not {sum}", problem.path);
        }
    });
}

#[test]
fn an_infinite_weight_gives_infinities_in_its_own_channel() {
    for_each_path(|random, problem| {
        let (data, mut filter) = (problem.data(|_| 1.5 + random.float()), problem.filter(|_| random.float()));
        let place = random.between(0, filter.len() - 1);
        filter[place] = f32::INFINITY;
        let (got, sums) = (problem.run(&data, &filter), problem.sums(&data, &filter));
        let channel = sums.iter().position(|sum| sum.is_infinite()).map(|at| at % problem.bias.len());
        for (at, (got, sum)) in got.into_iter().zip(sums).enumerate() {
            let may_meet_padding = sum.is_finite() && channel.is_none_or(|channel| at % problem.bias.len() == channel);
            if !(may_meet_padding && got.is_nan() && problem.path != Path::Transposed) {
                assert_close(&[got], &[sum as f32], 1e-4, &(problem.path, at));
            }
        }
    });
}

#[test]
fn a_window_of_zeros_gives_the_bias() {
    for_each_path(|random, mut problem| {
        problem.bias.fill_with(|| random.float());
        let channels = problem.data_dims[3];
        let data = problem.data(|at| if (at / channels).is_multiple_of(37) { 1e6 * random.float() } else { 0.0 });
        let got = problem.run(&data, &problem.filter(|_| random.float()));
        for (at, products) in problem.products.iter().enumerate() {
            let is_empty = products.iter().all(|&[x, _]| data[x] == 0.0);
            assert!(!is_empty || got[at] == problem.bias[at % problem.bias.len()], "{:?}: [{at}]", problem.path);
        }
    });
}

#[test]
fn sums_of_small_integers_are_exact() {
    for_each_path(|random, mut problem| {
        let mut integer = |_| (random.float() * 50.0).round();
        problem.bias.fill_with(|| integer(0));
        let (data, filter) = (problem.data(&mut integer), problem.filter(&mut integer));
        let got: Vec<f64> = problem.run(&data, &filter).into_iter().map(f64::from).collect();
        assert!(got == problem.sums(&data, &filter), "{:?}", problem.path);
    });
}

#[test]
fn dynamic_quantization_gives_the_bias_for_a_window_of_zeros() {
    for_each([Hybrid::Widen, Hybrid::Symmetric, Hybrid::Asymmetric], 2, |random, hybrid| {
        let values: Vec<f32> = (0..8 * 8 * 16).map(|at| if at < 8 * 16 { 9.0 * random.float() } else { 0.0 }).collect();
        let filter = random.bytes(DType::I8, &[3, 3, 16, 16]).quantized(1.0, 0);
        let inputs =
            [Data::new(DType::F32, &[1, 8, 8, 16], &values), filter, random.floats(&[16]), random.floats(&[16])];
        let epilogue = Epilogue { scale: true, bias: true, ..Epilogue::default() };
        let op = Conv { window_axes: [same(8, 3); 2], layout: FilterLayout::Hwio, hybrid, epilogue };
        let (got, _) = run_with_passes(&op, &inputs);
        assert_eq!(got.values::<f32>()[2 * 8 * 16..], inputs[3].values::<f32>().repeat(6 * 8));
    });
}

/// The output, and the name of the operator that made it.
fn run_with_passes(op: &Conv, inputs: &[Data]) -> (Data, &'static str) {
    let mut graph = Graph::default();
    let tensors: Vec<Tensor> = inputs.iter().map(|input| graph.input(input.ty, false)).collect();
    graph.outputs = vec![graph.apply(op.clone(), &tensors).unwrap()];
    optimize(&mut graph, &|_| true).unwrap();
    let name = graph.nodes[0].op.name();
    (run_graph(graph, inputs).unwrap().remove(0), name)
}

#[test]
fn winograd_on_bytes_gives_the_bytes_of_direct_sums() {
    // With every byte at its largest, 916 channels are the most whose sums fit.
    for_each([(10, false), (40, false), (916, true), (918, true)], 1, |random, (channels, is_extreme)| {
        let [height, width] = if is_extreme { [6, 6] } else { [random.between(6, 30), random.between(6, 30)] };
        let outputs = random.between(16, 19);
        let mut bytes = |dims: &[usize]| match is_extreme {
            true => Data::new(DType::U8, dims, &vec![255u8; dims.iter().product()]).quantized(1.0, 0),
            false => random.bytes(DType::U8, dims).quantized(1.0, random.between(120, 135) as i32),
        };
        let scales = vec![if is_extreme { 2e-7f32 } else { 5e-4 }; outputs];
        let scales = Data::new(DType::F32, &[outputs], &scales);
        let inputs = [bytes(&[1, height, width, channels]), bytes(&[outputs, 3, 3, channels]), scales];
        let output = Some((DType::U8, Quant { scale: 1.0, zero_point: 128 }));
        let epilogue = Epilogue { scale: true, output, ..Epilogue::default() };
        let window_axes = [same(height, 3), same(width, 3)];
        let op = Conv { window_axes, layout: FilterLayout::Ohwi, hybrid: Hybrid::Widen, epilogue };
        let (got, name) = run_with_passes(&op, &inputs);
        assert_eq!(name == "Winograd", Machine::get().integer_arithmetic() == Arithmetic::Pairs && channels <= 916);
        assert!(got == run(op, &inputs), "{channels} channels");
    });
}
