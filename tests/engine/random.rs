//! Random problems from proptest. They are the same on every run, and one that fails is shrunk.
//!
//! A test builds its problem from a list of choices, of which zero is always the simplest. proptest makes the list, and
//! shrinks it toward zeros: toward small shapes and the first of each set of options.

use crate::support::{DType, Data};
use proptest::prelude::{Rng, any};
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestError, TestRng, TestRunner};
use std::cell::RefCell;

/// More than the shapes and attributes of any one problem take. Choices past these are random, but do not shrink.
const CHOICES: usize = 96;

pub struct Random {
    choices: std::vec::IntoIter<u32>,
    /// Gives the elements of tensors, which are too many to shrink one by one.
    values: TestRng,
}

fn generator(seed: u32) -> TestRng {
    // ChaCha spreads a small seed over the whole state of the quicker generator.
    let mut seeds = TestRng::from_seed(RngAlgorithm::ChaCha, bytemuck::bytes_of(&[seed; 8]));
    TestRng::from_seed(RngAlgorithm::XorShift, bytemuck::bytes_of(&[(); 4].map(|_| seeds.next_u32())))
}

/// Checks a property on random problems. A panic is shrunk only natively, since wasm cannot catch one.
#[track_caller]
pub fn check(cases: u32, seed: u32, property: &mut dyn FnMut(&mut Random) -> Result<(), String>) {
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 2000, ..Config::default() };
    let problems = (proptest::collection::vec(any::<u32>(), CHOICES), any::<u32>());
    let property = RefCell::new(property);
    let outcome = TestRunner::new_with_rng(config, generator(seed)).run(&problems, |(choices, seed)| {
        let mut random = Random { choices: choices.into_iter(), values: generator(seed) };
        property.borrow_mut()(&mut random).map_err(TestCaseError::fail)
    });
    match outcome {
        Ok(()) => {}
        Err(TestError::Fail(reason, _) | TestError::Abort(reason)) => {
            panic!("the smallest problem that fails: {reason}")
        }
    }
}

/// Runs a test that asserts on `cases` problems.
#[track_caller]
pub fn for_all(cases: u32, mut test: impl FnMut(&mut Random)) {
    for_each([()], cases, |random, ()| test(random));
}

/// Runs it on `cases` problems for each of the variants.
#[track_caller]
pub fn for_each<T: Clone>(variants: impl IntoIterator<Item = T>, cases: u32, mut test: impl FnMut(&mut Random, T)) {
    for (variant, seed) in variants.into_iter().zip(0..) {
        check(cases, seed, &mut |random| {
            test(random, variant.clone());
            Ok(())
        });
    }
}

impl Random {
    /// For the data of a test that has one fixed problem.
    pub fn seeded(seed: u32) -> Self {
        Random { choices: Vec::new().into_iter(), values: generator(seed) }
    }

    pub fn bits(&mut self) -> u32 {
        self.values.next_u32()
    }

    /// Both ends included.
    pub fn between(&mut self, min: usize, max: usize) -> usize {
        let choice = self.choices.next().unwrap_or_else(|| self.bits());
        min + ((u64::from(choice) * (max - min + 1) as u64) >> 32) as usize
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.between(0, options.len() - 1)].clone()
    }

    /// A source for a tensor's elements, which leaves the choices to what follows.
    pub fn elements(&mut self) -> Random {
        Random::seeded(self.bits())
    }

    /// From -1 to 1.
    pub fn float(&mut self) -> f32 {
        (self.bits() >> 8) as f32 / (1 << 23) as f32 - 1.0
    }

    pub fn floats(&mut self, dims: &[usize]) -> Data {
        Data::new(DType::F32, dims, &(0..dims.iter().product()).map(|_| self.float()).collect::<Vec<_>>())
    }

    /// Of any width and at least `min_rank`, and now and then empty.
    pub fn tensor(&mut self, min_rank: usize) -> Data {
        let rank = self.between(min_rank, 5);
        let least = self.between(0, 9).min(1);
        let dims: Vec<usize> = (0..rank).map(|_| self.between(least, [1, 70, 40, 11, 6, 4][rank])).collect();
        let dtype = self.pick(&[DType::U8, DType::I16, DType::F32, DType::F32, DType::I64]);
        self.bytes(dtype, &dims)
    }

    /// Any bit patterns.
    pub fn bytes(&mut self, dtype: DType, dims: &[usize]) -> Data {
        let len = dims.iter().product::<usize>() * dtype.size();
        Data::new(dtype, dims, &(0..len).map(|_| (self.bits() >> 24) as u8).collect::<Vec<_>>())
    }
}
