//! Any model that loads gives outputs or an error, and does so again with other shapes and after a reset.
#![no_main]

use whippet::error::Result;
use whippet::session::Session;

/// Small, because it bounds the work too.
const MEMORY_LIMIT: usize = 1 << 20;

/// Every dynamic axis gets `dynamic_len`, and the inputs repeat `pattern`.
fn run(session: &mut Session, signature: usize, dynamic_len: usize, pattern: &[u8]) -> Result<()> {
    for input in 0..session.model().signatures[signature].inputs.len() {
        let tensor = session.model().signatures[signature].inputs[input].tensor;
        let dims = session.model().tensors[tensor].dims();
        let dims: Vec<usize> = dims.iter().map(|&dim| dim.try_into().unwrap_or(dynamic_len)).collect();
        session.input(tensor, &dims)?.iter_mut().zip(pattern.iter().cycle()).for_each(|(to, byte)| *to = *byte);
    }
    session.run(signature, &[], &mut |_, _, _| ())?;
    for port in &session.model().signatures[signature].outputs {
        let (ty, bytes) = session.output(port.tensor)?;
        assert_eq!(ty.bytes()?, bytes.len());
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(mut session) = whippet_fuzz::load(file, MEMORY_LIMIT) else { return };
    for signature in 0..session.model().signatures.len().min(3) {
        _ = run(&mut session, signature, 1, &[0]);
        _ = run(&mut session, signature, file.len() % 5, &file[file.len() - 8..]);
    }
    _ = session.reset();
});

libfuzzer_sys::fuzz_mutator!(|file: &mut [u8], size: usize, max_size: usize, seed: u32| {
    whippet_fuzz::mutate(file, size, max_size, seed)
});
