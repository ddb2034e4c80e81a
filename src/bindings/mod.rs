//! The only code that knows JS. js/engine/wasm.ts declares what it exports.

mod heap;
mod host;
mod registry;
mod threads;
