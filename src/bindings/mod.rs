//! The only code that knows JS. wasm-bindgen declares what it exports, in js/engine/bindings.d.ts.

#[cfg(all(target_arch = "wasm32", feature = "gpu"))]
mod gpu;
#[cfg(target_arch = "wasm32")]
mod heap;
#[cfg(target_arch = "wasm32")]
mod host;
#[cfg(target_arch = "wasm32")]
mod image;
#[cfg(target_arch = "wasm32")]
mod model;
#[cfg(target_arch = "wasm32")]
mod parsed;
#[cfg(target_arch = "wasm32")]
mod postponed;
#[cfg(target_arch = "wasm32")]
mod record;
#[cfg(target_arch = "wasm32")]
mod registry;
#[cfg(target_arch = "wasm32")]
mod threads;

/// Compiled natively too, where its other end is generated.
pub mod wire;
