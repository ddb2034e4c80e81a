//! An output that is computed when JS reads it. That needs no model, so it may come after the model is disposed.

use super::record::{ToJs, record};
use crate::error::Result;
use crate::graph::passes::postponed::{Postponed, Weighing};
use crate::memory::Buffer;
use crate::pool;
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

record! {
    /// Attention's weights. The operands are each matrix of queries, and then each of keys.
    struct RawPostponed {
        shape: Vec<usize>,
        matrices: usize,
        queries: usize,
        keys: usize,
        transposed: bool,
        beta: f32,
    }
}

pub(super) fn describe(&Postponed { shape, matrices, weighing }: &Postponed) -> JsValue {
    let Weighing { queries, keys, transposed, beta } = weighing;
    RawPostponed { shape: shape.to_vec(), matrices, queries, keys, transposed, beta }.to_js()
}

/// Writes one matrix of weights from the bytes of its operands.
#[wasm_bindgen]
pub fn weigh(
    query_bytes: &Uint8Array,
    key_bytes: &Uint8Array,
    queries: usize,
    keys: usize,
    transposed: bool,
    beta: f32,
    weights: &Uint8Array,
) -> Result<()> {
    let copy = |bytes: &Uint8Array| -> Result<Buffer> {
        let mut buffer = Buffer::new(bytes.length() as usize)?;
        bytes.copy_to(&mut buffer);
        Ok(buffer)
    };
    // No model is at hand to recover from the loss of a worker.
    pool::set_threads(1);
    let result = Weighing { queries, keys, transposed, beta }.run(copy(query_bytes)?, copy(key_bytes)?)?;
    weights.copy_from(result.bytes()?);
    Ok(())
}
