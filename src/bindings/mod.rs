//! The only code that knows JS. wasm-bindgen declares what it exports, in js/engine/bindings.d.ts.

#[cfg(feature = "gpu")]
mod gpu;
mod heap;
mod host;
mod model;
mod parsed;
mod record;
mod registry;
mod threads;
