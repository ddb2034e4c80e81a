//! The engine's tests. Each runs natively and, through wasm-bindgen-test, in wasm.

mod support;

mod arrange;
mod fft;
mod fusion;
mod gather;
mod generate;
mod machines;
mod patches;
mod patterns;
mod products;
mod search;
mod view;
mod warp;
