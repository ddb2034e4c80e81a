//! Weights in blocks, against sums in float64.

use crate::attention_pass::check_parts;
use crate::support::{test, *};
use whippet::ops::binary::Function;
use whippet::ops::blocks::{BlockGather, BlockMatMul, Blocks, PackNibbles};
use whippet::ops::epilogue::Epilogue;
use whippet::ops::unary;

struct Matrix {
    blocks: Blocks,
    inputs: Vec<Data>,
    /// Row by row.
    reals: Vec<f32>,
}

fn matrix(random: &mut Random, bits: usize, rows: usize) -> Matrix {
    let block_size = random.pick(&[32, 16, 48, 64, 128, 256]);
    let depth = if random.pick(&[true, false]) { block_size * random.between(1, 3) } else { random.between(1, 300) };
    let blocks = Blocks { bits, block_size, depth, has_zero_points: random.pick(&[false, true]) };
    let count = depth.div_ceil(block_size);
    let bytes = random.bytes(DType::U8, &[rows, count * block_size * bits / 8]);
    let scales = random.floats(&[rows, count]);
    let middle = (1 << (bits - 1)) as f32;
    let spread = if blocks.has_zero_points { middle } else { 0.0 };
    let zero_points: Vec<f32> = (0..rows * count).map(|_| middle + spread * random.float()).collect();
    let factors = scales.values::<f32>();
    let real = |at: usize| {
        let padded = at / depth * count * block_size + at % depth;
        let value = u32::from(bytes.bytes[padded * bits / 8]) >> (padded * bits % 8) & ((1 << bits) - 1);
        (value as f32 - zero_points[padded / block_size]) * factors[padded / block_size]
    };
    let reals = (0..rows * depth).map(real).collect();
    let zero_points = blocks.has_zero_points.then(|| Data::new(DType::F32, &[rows, count], &zero_points));
    Matrix { blocks, inputs: [Some(scales), zero_points, Some(bytes)].into_iter().flatten().collect(), reals }
}

/// What the integer tiles see of a row.
fn rounded(row: &[f32], block_size: usize) -> Vec<f32> {
    let groups = row.chunks(if block_size.is_multiple_of(32) { 32 } else { 16 });
    let round = |group: &[f32]| {
        let scale = group.iter().fold(0f32, |peak, x| peak.max(x.abs())) / 127.0;
        group.iter().map(|x| (x * (1.0 / scale)).round_ties_even() * scale).collect::<Vec<_>>()
    };
    groups.flat_map(round).collect()
}

fn product(matrix: &Matrix, x: &Data, is_rounded: bool) -> Vec<f32> {
    let Blocks { depth, block_size, .. } = matrix.blocks;
    let mut sums = Vec::new();
    for row in x.values::<f32>().chunks(depth) {
        let row = if is_rounded { rounded(row, block_size) } else { row.to_vec() };
        let dot = |weights: &[f32]| row.iter().zip(weights).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
        sums.extend(matrix.reals.chunks(depth).map(|weights| dot(weights) as f32));
    }
    sums
}

#[test]
fn products_match_plain_sums() {
    let kinds = [(4, true, 2), (4, true, 13), (4, false, 13), (2, true, 13), (8, true, 13)];
    for_each(kinds, 60, |random, (bits, may_round, usual_rows)| {
        let rows = if random.between(0, 9) == 9 { random.between(95, 110) } else { random.between(1, usual_rows) };
        let columns = if random.between(0, 9) == 9 { random.between(250, 280) } else { random.between(1, 41) };
        let matrix = matrix(random, bits, columns);
        let x = random.floats(&[rows, matrix.blocks.depth]);
        let bias = random.floats(&[columns]);
        let mut expected = product(&matrix, &x, may_round && bits == 4);
        expected.iter_mut().zip(bias.values::<f32>().iter().cycle()).for_each(|(sum, term)| *sum += term);
        let op =
            BlockMatMul { blocks: matrix.blocks, may_round, epilogue: Epilogue { bias: true, ..Epilogue::default() } };
        let inputs = [&[x], &matrix.inputs[..], &[bias]].concat();
        if !may_round {
            check_parts(op.clone(), &inputs, 1e-4);
        }
        let y = run(op.clone(), &inputs);
        assert_close(&y.values(), &expected, 6e-6 * (1 << bits) as f32, &(op, rows, columns));
    });
}

#[test]
fn the_largest_sums_fit() {
    for (rows, byte, value) in [(1, 0xffu8, 1.0f32), (1, 0, -1.0), (5, 0xff, -1.0), (5, 0, 1.0)] {
        let blocks = Blocks { bits: 4, block_size: 256, depth: 256, has_zero_points: false };
        let inputs = [
            Data::new(DType::F32, &[rows, 256], &vec![value; rows * 256]),
            Data::new(DType::F32, &[1, 1], &[1f32]),
            Data::new(DType::U8, &[1, 128], &[byte; 128]),
        ];
        let y = run(BlockMatMul { blocks, may_round: true, epilogue: Epilogue::default() }, &inputs);
        assert_close(&y.values(), &vec![256.0 * value * (f32::from(byte & 15) - 8.0); rows], 1e-6, &(rows, byte));
    }
}

#[test]
fn data_that_is_not_finite_spoils_its_own_row_only() {
    for_each([f32::NAN, f32::INFINITY, f32::NEG_INFINITY], 20, |random, bad| {
        let (rows, columns) = (random.between(1, 6), random.between(1, 20));
        let matrix = matrix(random, 4, columns);
        let depth = matrix.blocks.depth;
        let mut x = random.floats(&[rows, depth]).values::<f32>();
        let place = random.between(0, x.len() - 1);
        x[place] = bad;
        let op = BlockMatMul {
            blocks: matrix.blocks,
            may_round: random.pick(&[true, false]),
            epilogue: Epilogue::default(),
        };
        let y = run(op, &[&[Data::new(DType::F32, &[rows, depth], &x)], &matrix.inputs[..]].concat());
        for (at, value) in y.values::<f32>().into_iter().enumerate() {
            assert_eq!(value.is_finite(), at / columns != place / depth);
        }
    });
}

#[test]
fn a_gate_and_a_residual_join_the_epilogue() {
    for_all(30, |random| {
        let (rows, columns) = (random.between(1, 9), random.between(1, 300));
        let matrix = matrix(random, 4, columns);
        let data = [random.floats(&[rows, matrix.blocks.depth]), random.floats(&[rows, columns])];
        let mut graph = Graph::default();
        let [x, other] = data.each_ref().map(|data| graph.input(data.ty, false));
        let mut inputs = vec![x];
        inputs.extend(matrix.inputs.iter().map(|data| graph.constant(data.ty, data.storage().into())));
        let op = BlockMatMul {
            blocks: matrix.blocks,
            may_round: random.pick(&[true, false]),
            epilogue: Epilogue::default(),
        };
        let y = graph.apply(op, &inputs).and_then(|y| graph.binary(Function::Add, y, other)).unwrap();
        let y = graph.unary(unary::Function::Tanh, y).and_then(|y| graph.binary(Function::Mul, y, other)).unwrap();
        graph.outputs = vec![y];
        let expected = run_graph(graph.clone(), &data).unwrap();
        optimize(&mut graph, &|_| true).unwrap();
        assert_eq!(graph.nodes.len(), 1);
        assert_close(&run_graph(graph, &data).unwrap()[0].values(), &expected[0].values(), 1e-6, &(rows, columns));
    });
}

#[test]
fn gathered_rows_have_their_real_values() {
    for_each([2, 4, 8], 20, |random, bits| {
        let rows = random.between(1, 20);
        let Matrix { blocks, inputs, reals } = matrix(random, bits, rows);
        let gather = |picks: &[i32]| {
            run_all(BlockGather { blocks }, &[&[Data::new(DType::I32, &[picks.len()], picks)], &inputs[..]].concat())
        };
        let picks = [(); 5].map(|_| random.between(0, rows - 1) as i32);
        let expected = picks.map(|pick| &reals[pick as usize * blocks.depth..][..blocks.depth]).concat();
        assert_eq!(gather(&picks).unwrap()[0].values::<f32>(), expected);
        assert_fails(gather(&[rows as i32]), Kind::InvalidInput, "is not in");
    });
}

#[test]
fn nibbles_are_packed_lowest_first() {
    let signed: Vec<i8> = (-8..8).collect();
    let expected = [0x10, 0x32, 0x54, 0x76, 0x98, 0xba, 0xdc, 0xfe];
    assert_eq!(run(PackNibbles, &[Data::new(DType::I8, &[1, 16], &signed)]).bytes, expected);
    assert_eq!(run(PackNibbles, &[Data::new(DType::U8, &[1, 16], &(0..16).collect::<Vec<u8>>())]).bytes, expected);
}
