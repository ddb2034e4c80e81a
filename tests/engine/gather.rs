//! The operators that take indices.

use crate::support::{test, *};
use half::f16;
use whippet::ops::gather::{Gather, GatherNd};
use whippet::ops::one_hot::OneHot;
use whippet::ops::scatter::{Combine, Scatter, Skip};

/// Indices in one of the dtypes that may hold them.
fn indices(random: &mut Random, dims: &[usize], values: &[usize]) -> Data {
    let each = values.iter();
    match random.between(0, 3) {
        0 => Data::new(DType::I16, dims, &each.map(|&at| at as i16).collect::<Vec<_>>()),
        1 => Data::new(DType::I32, dims, &each.map(|&at| at as i32).collect::<Vec<_>>()),
        2 => Data::new(DType::I64, dims, &each.map(|&at| at as i64).collect::<Vec<_>>()),
        _ => Data::new(DType::F32, dims, &each.map(|&at| at as f32 + 0.9).collect::<Vec<_>>()),
    }
}

fn flat(dims: &[usize], index: &[usize]) -> usize {
    dims.iter().zip(index).fold(0, |flat, (dim, at)| flat * dim + at)
}

fn few_dims(random: &mut Random) -> Vec<usize> {
    (0..random.between(0, 2)).map(|_| random.between(0, 6)).collect()
}

#[test]
fn gathers_match_indexing() {
    for_all(400, |random| {
        let x = random.tensor(1);
        let axis = random.between(0, x.ty.shape.len() - 1);
        let (batch_dims, len) = (random.between(0, axis), x.ty.shape[axis]);
        let own = if len == 0 { vec![0] } else { few_dims(random) };
        let index_dims = [&x.ty.shape[..batch_dims], &own].concat();
        let picks: Vec<usize> = (0..index_dims.iter().product()).map(|_| random.between(0, len - 1)).collect();
        let dims = [&x.ty.shape[..axis], &own, &x.ty.shape[axis + 1..]].concat();
        let expected = Data::from_fn(x.ty.dtype, &dims, |index| {
            let (own, after) = index[axis..].split_at(own.len());
            let pick = picks[flat(&index_dims, &[&index[..batch_dims], own].concat())];
            x.at(&[&index[..axis], &[pick], after].concat())
        });
        assert_eq!(run(Gather { axis, batch_dims }, &[x, indices(random, &index_dims, &picks)]), expected);
    });
}

#[test]
fn halves_are_gathered_by_truncated_halves() {
    let halves = |values: &[f32]| {
        Data::new(
            DType::F16,
            &[values.len()],
            &values.iter().map(|&value| f16::from_f32(value).to_bits()).collect::<Vec<_>>(),
        )
    };
    let picked = run(Gather { axis: 0, batch_dims: 0 }, &[halves(&[0.5, 7.25, -3.0]), halves(&[1.1, 2.9, -0.5])]);
    assert_eq!(picked, halves(&[7.25, -3.0, 0.5]));
}

#[test]
fn an_index_out_of_range_is_named() {
    let gather =
        |dims: &[usize], index| run_all(Gather { axis: 0, batch_dims: 0 }, &[Random::seeded(2).floats(dims), index]);
    assert_fails(gather(&[2], Data::new(DType::I32, &[], &[2])), Kind::InvalidInput, "value 2 is not in [0, 1]");
    assert_fails(gather(&[2, 0], Data::new(DType::I32, &[], &[-1])), Kind::InvalidInput, "value -1 is not");
    assert_fails(gather(&[2], Data::new(DType::I64, &[], &[1i64 << 32])), Kind::InvalidInput, "value 4294967296");
    assert_fails(gather(&[2], Data::new(DType::F32, &[], &[f32::NAN])), Kind::InvalidInput, "is not in [0, 1]");
    // Flattened, these coordinates would lie inside the tensor.
    let outcome = run_all(GatherNd, &[Random::seeded(2).floats(&[3, 2]), Data::new(DType::I32, &[2], &[0, 2])]);
    assert_fails(outcome, Kind::InvalidInput, "value 2 is not in [0, 1]");
}

/// Coordinates in the first axes of a tensor.
struct Places {
    outer: Vec<usize>,
    depth: usize,
    coordinates: Vec<usize>,
}

impl Places {
    fn new(random: &mut Random, shape: &Shape) -> Self {
        let depth = random.between(0, shape.len());
        let outer = if shape[..depth].contains(&0) { vec![0] } else { few_dims(random) };
        let count = outer.iter().product::<usize>() * depth;
        Places { outer, depth, coordinates: (0..count).map(|at| random.between(0, shape[at % depth] - 1)).collect() }
    }

    fn of(&self, slice: usize) -> &[usize] {
        &self.coordinates[slice * self.depth..][..self.depth]
    }

    fn indices(&self, random: &mut Random) -> Data {
        indices(random, &[&self.outer[..], &[self.depth]].concat(), &self.coordinates)
    }

    fn slices(&self, shape: &Shape) -> Vec<usize> {
        [&self.outer, &shape[self.depth..]].concat()
    }
}

#[test]
fn gathers_by_coordinates_match_indexing() {
    for_all(200, |random| {
        let x = random.tensor(0);
        let places = Places::new(random, &x.ty.shape);
        let expected = Data::from_fn(x.ty.dtype, &places.slices(&x.ty.shape), |index| {
            let (outer, inner) = index.split_at(places.outer.len());
            x.at(&[places.of(flat(&places.outer, outer)), inner].concat())
        });
        assert_eq!(run(GatherNd, &[x, places.indices(random)]), expected);
    });
}

/// A way to combine, and its reference.
type Combining<T> = (Combine, fn(T, T) -> T);

fn check_scatters<T: bytemuck::Pod>(dtype: DType, draw: fn(&mut Random) -> T, combines: &[Combining<T>]) {
    for_each(combines.iter().copied(), 40, |random, (combine, apply)| {
        let shape = random.tensor(0).ty.shape;
        let places = Places::new(random, &shape);
        let update_dims = if random.between(0, 3) == 0 { vec![] } else { places.slices(&shape) };
        let mut values: Vec<T> = (0..shape.count()).map(|_| draw(random)).collect();
        let updates: Vec<T> = (0..update_dims.iter().product()).map(|_| draw(random)).collect();
        let inputs =
            [Data::new(dtype, &shape, &values), places.indices(random), Data::new(dtype, &update_dims, &updates)];
        let inner: usize = shape[places.depth..].iter().product();
        for at in 0..places.slices(&shape).iter().product() {
            let value = &mut values[flat(&shape, places.of(at / inner)) * inner + at % inner];
            *value = apply(*value, updates[at % updates.len()]);
        }
        assert_eq!(run(Scatter { combine, skip: Skip::None }, &inputs), Data::new(dtype, &shape, &values));
    });
}

#[test]
fn scatters_apply_updates_in_order() {
    use Combine::*;
    check_scatters(
        DType::F32,
        Random::float,
        &[(Replace, |_, b| b), (Add, |a, b| a + b), (Mul, |a, b| a * b), (Min, f32::min), (Max, f32::max)],
    );
    check_scatters(
        DType::I32,
        |random| random.bits() as i32,
        &[(Add, i32::wrapping_add), (Mul, i32::wrapping_mul), (Min, i32::min), (Max, i32::max)],
    );
    check_scatters(DType::I64, |random| -i64::from(random.bits()), &[(Replace, |_, b| b), (Mul, i64::wrapping_mul)]);
    check_scatters(DType::Bool, |random| random.between(0, 1) as u8, &[(Add, u8::max), (Mul, u8::min)]);
}

#[test]
fn a_scatter_skips_only_what_it_is_told_to() {
    let count = |skip, indices: [i32; 3]| {
        let ints = |dims: &[usize], values: &[i32]| Data::new(DType::I32, dims, values);
        let inputs = [ints(&[2], &[0, 0]), ints(&[3, 1], &indices), ints(&[], &[1])];
        run_all(Scatter { combine: Combine::Add, skip }, &inputs).map(|outputs| outputs[0].values::<i32>())
    };
    assert_eq!(count(Skip::Both, [-1, 1, 2]), Ok(vec![0, 1]));
    assert_eq!(count(Skip::Negative, [-1, 1, 1]), Ok(vec![0, 2]));
    assert_eq!(count(Skip::TooLarge, [0, 1, 2]), Ok(vec![1, 1]));
    assert_fails(count(Skip::Negative, [-1, 1, 2]), Kind::InvalidInput, "value 2 is not");
    assert_fails(count(Skip::TooLarge, [2, 1, -1]), Kind::InvalidInput, "value -1 is not");
    assert_fails(count(Skip::None, [0, 1, 2]), Kind::InvalidInput, "value 2 is not");
}

#[test]
fn one_hot_matches_indexing() {
    for_all(100, |random| {
        let (index_dims, depth) = (few_dims(random), random.between(0, 5));
        let (axis, dtype) = (random.between(0, index_dims.len()), random.tensor(0).ty.dtype);
        let picks: Vec<i32> = (0..index_dims.iter().product()).map(|_| random.between(0, 7) as i32 - 1).collect();
        let (on, off) = (random.bytes(dtype, &[]), random.bytes(dtype, &[]));
        let dims = [&index_dims[..axis], &[depth], &index_dims[axis..]].concat();
        let expected = Data::from_fn(dtype, &dims, |mut index| {
            let class = index.remove(axis) as i32;
            if picks[flat(&index_dims, &index)] == class { &on.bytes } else { &off.bytes }
        });
        assert_eq!(run(OneHot { axis, depth }, &[Data::new(DType::I32, &index_dims, &picks), on, off]), expected);
    });
}
