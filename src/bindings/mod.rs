//! The only code that knows JS. js/engine/wasm.ts declares what it exports.

#[cfg(feature = "gpu")]
mod gpu;
mod heap;
mod host;
mod model;
mod registry;
mod threads;
