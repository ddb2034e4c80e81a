//! The engine's tests. Each runs natively and, through wasm-bindgen-test, in wasm.

mod numbers;
mod random;
mod sketch;
mod support;

mod arrange;
mod attention;
mod attention_pass;
mod binary;
mod blocks;
mod cache;
mod cast;
mod chains;
mod docs;
mod fft;
mod fusion;
mod gather;
mod generate;
mod image;
mod machines;
mod patches;
mod patterns;
mod plan;
mod products;
mod pruned;
mod reduce;
mod rewrites;
mod search;
mod shorts;
mod unary;
mod view;
mod warp;
mod windows;
