//! The passes that merge neighbours into products, each on against off.

use crate::products::{Numbers, random_window_axis};
use crate::support::{test, *};
use whippet::ops::binary::{Binary, Function};
use whippet::ops::conv::{Conv, FilterLayout};
use whippet::ops::depthwise::Depthwise;
use whippet::ops::lookup::Lookup;
use whippet::ops::matmul::MatMul;
use whippet::ops::pad::{Pad, PadMode};
use whippet::ops::prelu::Prelu;
use whippet::ops::unary::{self, Unary};
use whippet::ops::window::WindowAxis;
use whippet::ukernel::{Arithmetic, Machine};

/// A random network, built layer by layer.
pub struct Net<'a> {
    random: &'a mut Random,
    numbers: Numbers,
    pub graph: Graph,
    pub inputs: Vec<Data>,
}

impl<'a> Net<'a> {
    pub fn new(random: &'a mut Random, numbers: Numbers) -> Self {
        Net { random, numbers, graph: Graph::default(), inputs: Vec::new() }
    }

    fn input(&mut self, data: Data) -> Tensor {
        self.inputs.push(data);
        self.graph.input(self.inputs.last().unwrap().ty, false)
    }

    pub fn image(&mut self, dims: &[usize]) -> Tensor {
        let data = self.numbers.data(self.random, dims);
        self.input(data)
    }

    /// Weights are constants in a model file, and inputs in a TF.js batch.
    fn weight(&mut self, data: Data) -> Tensor {
        if self.random.pick(&[true, false]) {
            self.graph.constant(data.ty, data.storage().into())
        } else {
            self.input(data)
        }
    }

    fn product(
        &mut self,
        x: Tensor,
        dims: &[usize],
        depth: usize,
        op: impl FnOnce(whippet::ops::epilogue::Epilogue) -> Op,
    ) -> Tensor {
        let (epilogue, operands) = self.numbers.weights(self.random, dims, dims[dims.len() - 1], depth);
        let inputs: Vec<Tensor> = [x].into_iter().chain(operands.into_iter().map(|data| self.weight(data))).collect();
        self.graph.apply(op(epilogue), &inputs).unwrap()
    }

    pub fn conv(&mut self, x: Tensor, size: usize, outputs: usize) -> Tensor {
        let same = size == 1 || self.random.pick(&[true, true, false]);
        let window_axes = [1, 2].map(|axis| WindowAxis::padded(same, x.ty.shape[axis], size, 1, 1).unwrap());
        let (depth, hybrid) = (x.ty.shape[3], self.numbers.hybrid());
        let conv = |epilogue| Conv { window_axes, layout: FilterLayout::Hwio, hybrid, epilogue }.into();
        self.product(x, &[size, size, depth, outputs], size * size * depth, conv)
    }

    pub fn depthwise(&mut self, x: Tensor) -> Tensor {
        let size = self.random.pick(&[3, 3, 5]);
        let window_axes = [1, 2].map(|axis| random_window_axis(self.random, x.ty.shape[axis], size));
        self.product(x, &[size, size, x.ty.shape[3]], size * size, |epilogue| {
            Depthwise { window_axes, epilogue }.into()
        })
    }

    pub fn dense(&mut self, x: Tensor, outputs: usize) -> Tensor {
        let (depth, hybrid) = (x.ty.shape.channels(), self.numbers.hybrid());
        self.product(x, &[depth, outputs], depth, |epilogue| MatMul { transposed: false, hybrid, epilogue }.into())
    }

    /// Any element-wise operator.
    pub fn stage(&mut self, x: Tensor) -> Tensor {
        let dims = self.random.pick(&[&[][..], &x.ty.shape[x.ty.shape.len() - 1..], &x.ty.shape]).to_vec();
        let operand = self.numbers.data(self.random, &dims);
        let operand = self.weight(operand);
        let function = self.random.pick(&[Function::Add, Function::Add, Function::Mul, Function::Sub]);
        let clamp =
            self.random.pick(&[[f32::NEG_INFINITY, f32::INFINITY], [f32::NEG_INFINITY, f32::INFINITY], [0.0, 2.0]]);
        let activation = self.random.pick(&[
            unary::Function::Clamp,
            unary::Function::HardSwish,
            unary::Function::LeakyRelu,
            unary::Function::Sigmoid,
        ]);
        let (op, inputs): (Op, _) = match (self.random.between(0, 4), x.ty.quant) {
            (0, None) => (Unary { function: activation, params: [0.25, 1.5] }.into(), vec![x]),
            (1, None) => (Prelu.into(), vec![x, operand]),
            (0 | 1, Some(_)) => {
                let table = self.numbers.data(self.random, &[256]);
                (Lookup.into(), vec![x, self.weight(table)])
            }
            (_, output) => {
                (Binary { function, clamp, output }.into(), self.random.pick(&[vec![x, operand], vec![operand, x]]))
            }
        };
        self.graph.apply(op, &inputs).unwrap()
    }

    pub fn stages(&mut self, mut x: Tensor, most: usize) -> Tensor {
        for _ in 0..self.random.between(0, most) {
            x = self.stage(x);
        }
        x
    }

    /// Checks that `pass` keeps the outputs, and gives the operators that are left. `tolerance` is for floats;
    /// quantized values may differ by one step if it is not zero.
    fn compare(mut self, outputs: &[Tensor], pass: Pass, tolerance: f32) -> Vec<&'static str> {
        self.graph.outputs = outputs.to_vec();
        let mut fused = self.graph.clone();
        optimize(&mut self.graph, &|other| other == Pass::Epilogues && pass != other).unwrap();
        optimize(&mut fused, &|other| [pass, Pass::Epilogues, Pass::Prune].contains(&other)).unwrap();
        let (names, case) = (fused.nodes.iter().map(|node| node.op.name()).collect(), fused.nodes.clone());
        for (on, off) in
            run_graph(fused, &self.inputs).unwrap().iter().zip(run_graph(self.graph, &self.inputs).unwrap())
        {
            assert_eq!((on.ty.dtype, on.bytes.len()), (off.ty.dtype, off.bytes.len()));
            if on.ty.dtype == DType::F32 {
                assert_close(&on.values(), &off.values(), tolerance, &case);
            } else {
                let near =
                    |(on, off): (&u8, &u8)| (on.wrapping_sub(*off) as i8).unsigned_abs() <= u8::from(tolerance > 0.0);
                assert!(on.bytes.iter().zip(&off.bytes).all(near), "{case:?}");
            }
        }
        names
    }
}

pub const NUMBERS: [Numbers; 4] = [Numbers::Float, Numbers::Int8, Numbers::Float, Numbers::Uint8];

#[test]
fn epilogues_keep_results() {
    for_each(0..400, 1, |random, case| {
        let (dims, outputs) = (
            [random.between(1, 2), random.between(1, 9), random.between(1, 9), random.between(1, 9)],
            random.between(1, 21),
        );
        let mut net = Net::new(random, NUMBERS[case % 4]);
        let x = net.image(&dims);
        let y = match case % 3 {
            0 => net.conv(x, 1, outputs),
            1 => net.depthwise(x),
            _ => net.dense(x, outputs),
        };
        let y = net.stage(y);
        let y = net.stages(y, 3);
        let names = net.compare(&[y], Pass::Epilogues, if y.ty.quant.is_some() { 0.0 } else { 2e-6 });
        // No pass rewrites a node without elements.
        assert!(["Conv", "Depthwise", "MatMul"].contains(names.last().unwrap()) || y.ty.count() == 0, "{names:?}");
    });
}

#[test]
fn a_result_that_is_needed_elsewhere_is_not_fused_away() {
    let mut random = Random::seeded(2);
    let mut net = Net::new(&mut random, Numbers::Float);
    let x = net.image(&[3, 5]);
    let y = net.dense(x, 4);
    let z = net.graph.apply(Unary::clamp([0.0, 0.1]), &[y]).unwrap();
    assert_eq!(net.compare(&[y, z], Pass::Epilogues, 0.0), ["MatMul", "Unary"]);
}

#[test]
fn an_operand_along_another_axis_is_not_taken_for_channels() {
    let mut random = Random::seeded(3);
    let mut net = Net::new(&mut random, Numbers::Float);
    let (x, column) = (net.image(&[4, 5]), net.image(&[4, 1]));
    let y = net.dense(x, 4);
    let z = net.graph.apply(Binary::new(Function::Add), &[y, column]).unwrap();
    assert_eq!(net.compare(&[z], Pass::Epilogues, 0.0), ["MatMul", "Binary"]);
}

#[test]
fn only_pads_of_zero_are_folded() {
    for_each(0..48, 1, |random, case| {
        let edges = vec![[0, 0], [random.between(0, 3), 2], [random.between(0, 3), 1], [0, 0]];
        let mut net = Net::new(random, NUMBERS[case % 4]);
        let x = net.image(&[2, 5, 6, 3]);
        let fill = x.ty.quant.map_or(0, |quant| quant.zero_point) + i32::from(case % 3 == 0);
        let fill =
            net.graph.constant_of(x.ty.with_dims(&[]).unwrap(), &fill.to_le_bytes()[..x.ty.dtype.size()]).unwrap();
        let padded = net.graph.apply(Pad { edges, mode: PadMode::Constant }, &[x, fill]).unwrap();
        let y = if case < 24 { net.conv(padded, 3, 5) } else { net.depthwise(padded) };
        assert_eq!(net.compare(&[y], Pass::Pads, 0.0).contains(&"Pad"), case % 3 == 0);
    });
}

#[test]
fn bottlenecks_give_the_same_bits() {
    let mut whole = 0;
    for_each(0..120, 1, |random, case| {
        let side = if case < 4 { 90 } else { 30 };
        let dims = [
            random.between(1, 2),
            random.between(side / 3, side),
            random.between(side / 3, side),
            random.between(1, 9),
        ];
        let (wide, outputs) = (random.between(9, 40), random.between(1, 12));
        let mut net = Net::new(random, NUMBERS[case % 4]);
        let mut y = net.image(&dims);
        if case % 5 > 0 {
            y = net.conv(y, 1, wide);
            y = net.stages(y, 1);
        }
        y = net.depthwise(y);
        y = net.stages(y, 1);
        y = net.conv(y, 1, outputs);
        y = net.stages(y, 2);
        let names = net.compare(&[y], Pass::Bottlenecks, 0.0);
        assert!(names.contains(&"Bottleneck"), "{names:?}");
        whole += usize::from(case % 5 > 0 && !names.contains(&"Conv"));
    });
    assert!(whole >= 8, "only {whole} blocks were fused whole");
}

#[test]
fn winograd_is_close_to_direct_sums() {
    for_each(0..24, 1, |random, case| {
        let side = if case < 2 { 45 } else { 14 };
        let dims = [
            random.between(1, 2),
            random.between(side - 6, side),
            random.between(side - 6, side),
            4 * random.between(4, 7),
        ];
        let (outputs, numbers) = (random.between(16, 27), NUMBERS[case % 4]);
        let mut net = Net::new(random, numbers);
        let x = net.image(&dims);
        let y = net.conv(x, 3, outputs);
        let y = if numbers == Numbers::Float { net.stages(y, 2) } else { y };
        let is_chosen = numbers == Numbers::Float || Machine::get().integer_arithmetic() == Arithmetic::Pairs;
        assert_eq!(net.compare(&[y], Pass::Winograd, 2e-5).contains(&"Winograd"), is_chosen);
    });
}

#[test]
fn winograd_keeps_nans_and_infinities_where_they_belong() {
    let mut random = Random::seeded(7);
    let mut values = random.floats(&[1, 12, 12, 16]).values::<f32>();
    (values[700], values[1900]) = (f32::NAN, f32::INFINITY);
    let mut net = Net::new(&mut random, Numbers::Float);
    let x = net.input(Data::new(DType::F32, &[1, 12, 12, 16], &values));
    let y = net.conv(x, 3, 16);
    assert_eq!(net.compare(&[y], Pass::Winograd, 2e-5), ["Winograd"]);
}

/// No worker need exist: what could change a result is how the work is cut.
#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    for_each(0..8, 1, |random, case| {
        let side = [37, 11][case / 4];
        let mut net = Net::new(random, NUMBERS[case % 4]);
        let mut y = net.image(&[2, side, side, 16]);
        for (size, outputs) in [(3, 40), (1, 112), (0, 0), (1, 24), (2, 20)] {
            y = if size == 0 { net.depthwise(y) } else { net.conv(y, size, outputs) };
            y = net.stages(y, 1);
        }
        y = net.dense(y, 300);
        net.graph.outputs = vec![y];
        optimize(&mut net.graph, &|_| true).unwrap();
        let [alone, two, seven] = [1, 2, 7].map(|threads| {
            whippet::pool::set_threads(threads);
            run_graph(net.graph.clone(), &net.inputs).unwrap()
        });
        whippet::pool::set_threads(1);
        assert!(alone == two && alone == seven, "case {case}");
    });
}
