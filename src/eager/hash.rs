//! A hash of a few words. The standard library's costs as much as a small operator.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub(super) fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
}

#[derive(Default)]
pub(super) struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only words are hashed")
    }

    fn write_i32(&mut self, word: i32) {
        self.0 = mix(0, u64::from(word as u32));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub(super) type WordMap<T> = HashMap<i32, T, BuildHasherDefault<WordHasher>>;
