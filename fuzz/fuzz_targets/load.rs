//! Any bytes give a model or an error.
#![no_main]

use whippet::format::Session;

const MEMORY_LIMIT: usize = 16 << 20;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    _ = Session::load(Box::new(file.to_vec()), 1, MEMORY_LIMIT, 1);
});

libfuzzer_sys::fuzz_mutator!(|file: &mut [u8], size: usize, max_size: usize, seed: u32| {
    whippet_fuzz::mutate(file, size, max_size, seed)
});
