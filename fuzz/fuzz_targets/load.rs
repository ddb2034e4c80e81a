//! Any bytes give a model or an error.
#![no_main]

const MEMORY_LIMIT: usize = 16 << 20;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    _ = whippet_fuzz::load(file, MEMORY_LIMIT);
});

libfuzzer_sys::fuzz_mutator!(|file: &mut [u8], size: usize, max_size: usize, seed: u32| {
    whippet_fuzz::mutate(file, size, max_size, seed)
});
