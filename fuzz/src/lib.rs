//! What the targets share.

mod flatbuffer;
mod protobuf;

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

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn edge(&mut self) -> u32 {
        EDGES[self.below(EDGES.len())]
    }
}

/// Most changes of a byte break a file's offsets or lengths, so half of the mutations keep its structure instead.
pub fn mutate(file: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = Random(seed.into());
    if size < 4 || random.below(2) == 0 {
        return libfuzzer_sys::fuzzer_mutate(file, size, max_size);
    }
    match protobuf::mutate(&file[..size], &mut random).filter(|changed| changed.len() <= max_size) {
        Some(changed) => {
            file[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => {
            flatbuffer::mutate(&mut file[..size], &mut random);
            size
        }
    }
}
