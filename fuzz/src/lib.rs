//! What the targets share.

use whippet::error::Result;
use whippet::formats;
use whippet::session::{BudgetedModel, Session};

/// On one thread.
pub fn load(file: &[u8], memory_limit: usize) -> Result<Session> {
    Session::new(BudgetedModel::read(memory_limit, || formats::read(Box::new(file.to_vec())))?, 1, 1)
}

/// Lengths, indices and floats at which arithmetic changes its behaviour.
const EDGES: [u32; 24] = [
    0,
    1,
    2,
    3,
    4,
    5,
    7,
    17,
    127,
    255,
    1000,
    46_341,
    65_535,
    65_536,
    1 << 20,
    1 << 28,
    (1 << 30) - 1,
    1 << 30,
    0x7f80_0000,
    0x7fc0_0000,
    0x7fff_ffff,
    1 << 31,
    u32::MAX - 1,
    u32::MAX,
];

/// Most changes of a byte break a FlatBuffer's offsets, so half of the mutations give a word a telling value instead.
/// Some change its equals nearby as well, so that shapes which must agree still do.
pub fn mutate(file: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut state = u64::from(seed);
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let words = file[..size].as_chunks_mut::<4>().0;
    if words.is_empty() || below(2) == 0 {
        return libfuzzer_sys::fuzzer_mutate(file, size, max_size);
    }
    // Shapes and options are small numbers. Offsets are multiples of four.
    let is_telling = |word: u32| word.wrapping_add(4) < 64 && (!word.is_multiple_of(4) || word == 4 || word == 8);
    let mut at = below(words.len());
    for _ in 0..below(8) {
        if !is_telling(u32::from_le_bytes(words[at])) {
            at = below(words.len());
        }
    }
    let (old, new) = (words[at], EDGES[below(EDGES.len())].to_le_bytes());
    let end = if below(3) == 0 { words.len().min(at + 1 + below(200)) } else { at + 1 };
    words[at..end].iter_mut().filter(|word| **word == old).for_each(|word| *word = new);
    size
}
