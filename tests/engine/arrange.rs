//! Concatenation, padding, and blocks at a run-time offset.

use crate::support::{test, *};
use whippet::ops::concat::Concat;
use whippet::ops::dynamic_slice::{DynamicSlice, DynamicUpdate};
use whippet::ops::pad::{Pad, PadMode};

#[test]
fn concatenations_match_indexing() {
    for_all(300, |random| {
        let first = random.tensor(1);
        let axis = random.between(0, first.ty.shape.len() - 1);
        let mut dims = first.ty.shape.to_vec();
        let mut parts = vec![first];
        for _ in 0..random.pick(&[0, 1, 1, 2, 3, 30]) {
            dims[axis] = random.between(0, 5);
            parts.push(random.bytes(parts[0].ty.dtype, &dims));
        }
        let owners: Vec<_> = parts.iter().flat_map(|part| (0..part.ty.shape[axis]).map(move |at| (part, at))).collect();
        dims[axis] = owners.len();
        let expected = Data::from_fn(parts[0].ty.dtype, &dims, |mut index| {
            let part;
            (part, index[axis]) = owners[index[axis]];
            part.at(&index)
        });
        let mut graph = Graph::default();
        let inputs: Vec<Tensor> = parts.iter().map(|part| graph.input(part.ty, false)).collect();
        graph.outputs = vec![graph.concat(axis, &inputs).unwrap()];
        assert_eq!(run_graph(graph, &parts).unwrap(), [expected]);
    });
}

#[test]
fn only_like_tensors_are_joined() {
    let mut random = Random::seeded(2);
    let join = |a, b| run_all(Concat { axis: 1 }, &[a, b]);
    assert_fails(join(random.floats(&[2, 3]), random.floats(&[3, 3])), Kind::InvalidInput, "float32[3,3] cannot be");
    let bytes = random.bytes(DType::I8, &[2, 3]);
    assert_fails(join(random.floats(&[2, 3]), bytes.clone()), Kind::InvalidInput, "int8[2,3]");
    assert_fails(join(bytes.clone().quantized(1.0, 0), bytes.quantized(2.0, 0)), Kind::InvalidInput, "quantization");
}

#[test]
fn pads_match_indexing() {
    for_all(600, |random| {
        let (x, mode) = (random.tensor(0), random.pick(&[PadMode::Constant, PadMode::Reflect, PadMode::Symmetric]));
        let skip = isize::from(mode == PadMode::Reflect);
        let edges = |&dim: &usize| {
            let most = if mode == PadMode::Constant { 5 } else { dim.saturating_add_signed(-skip).min(5) };
            let most = random.pick(&[0, most]);
            [random.between(0, most), random.between(0, most)]
        };
        let edges: Vec<[usize; 2]> = x.ty.shape.iter().map(edges).collect();
        let dims: Vec<usize> =
            x.ty.shape.iter().zip(&edges).map(|(dim, [before, after])| before + dim + after).collect();
        let value = random.bytes(x.ty.dtype, &[]);
        let expected = Data::from_fn(x.ty.dtype, &dims, |mut index| {
            for (axis, index) in index.iter_mut().enumerate() {
                let (at, dim) = (*index as isize - edges[axis][0] as isize, x.ty.shape[axis] as isize);
                *index = match at {
                    _ if (0..dim).contains(&at) => at,
                    _ if mode == PadMode::Constant => return &value.bytes[..],
                    ..0 => -at - 1 + skip,
                    _ => 2 * dim - 1 - at - skip,
                } as usize;
            }
            x.at(&index)
        });
        let inputs = if mode == PadMode::Constant { vec![x, value] } else { vec![x] };
        assert_eq!(run(Pad { edges, mode }, &inputs), expected);
    });
}

#[test]
fn a_pad_must_fit() {
    let x = Random::seeded(4).floats(&[3]);
    let mirror = run_all(Pad { edges: vec![[3, 0]], mode: PadMode::Reflect }, std::slice::from_ref(&x));
    assert_fails(mirror, Kind::InvalidInput, "too short to mirror by [3,0]");
    let vast = Pad { edges: vec![[usize::MAX, 5]], mode: PadMode::Constant };
    assert_fails(run_all(vast, &[x, Random::seeded(4).floats(&[])]), Kind::LimitExceeded, "elements");
}

#[test]
fn blocks_are_read_and_written_at_clamped_offsets() {
    for_all(300, |random| {
        let x = random.tensor(0);
        let size = |&dim: &usize| if random.pick(&[true, false]) { dim } else { random.between(0, dim) };
        let size: Vec<usize> = x.ty.shape.iter().map(size).collect();
        let asked: Vec<i64> = x.ty.shape.iter().map(|&dim| random.between(0, dim + 2) as i64 - 1).collect();
        let start = |axis: usize| asked[axis].clamp(0, (x.ty.shape[axis] - size[axis]) as i64) as usize;
        let starts = Data::new(DType::I64, &[asked.len()], &asked);

        let expected = Data::from_fn(x.ty.dtype, &size, |index| {
            x.at(&index.iter().enumerate().map(|(axis, at)| at + start(axis)).collect::<Vec<_>>())
        });
        let slice = DynamicSlice { size: expected.ty.shape, clamps: true };
        assert_eq!(run(slice, &[x.clone(), starts.clone()]), expected);

        let update = random.bytes(x.ty.dtype, &size);
        let expected = Data::from_fn(x.ty.dtype, &x.ty.shape, |index| {
            let inside: Vec<usize> = index.iter().enumerate().map(|(axis, at)| at.wrapping_sub(start(axis))).collect();
            if inside.iter().zip(&size).all(|(at, len)| at < len) { update.at(&inside) } else { x.at(&index) }
        });
        assert_eq!(run(DynamicUpdate, &[x, update, starts]), expected);
    });
}

#[test]
fn an_unclamped_slice_cannot_stick_out() {
    let slice = DynamicSlice { size: Shape::new(&[2]).unwrap(), clamps: false };
    let outcome = run_all(slice, &[Random::seeded(6).floats(&[5]), Data::new(DType::I32, &[1], &[4])]);
    assert_fails(outcome, Kind::InvalidInput, "of float32[5]: the index value 4 is not in [0, 3]");
}
