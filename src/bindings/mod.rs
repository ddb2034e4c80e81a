//! The only code that knows JS. js/engine/wasm.ts declares what it exports.

mod heap;
mod host;
mod model;
mod registry;
mod threads;
