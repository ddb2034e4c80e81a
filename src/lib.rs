//! Whippet's engine. The modules are layers: each imports only from the groups above it.
#![cfg_attr(target_feature = "atomics", feature(stdarch_wasm_atomic_wait))]

pub mod error;
pub mod named;

pub mod memory;

pub mod tensor;

pub mod pool;
pub mod simd;

pub mod ukernel;

pub mod kernels;

pub mod ops;

pub mod graph;

pub mod cpu;
#[cfg(feature = "gpu")]
pub mod gpu;

pub mod model;

pub mod eager;
pub mod onnx;
pub mod session;
pub mod tflite;

pub mod formats;

pub mod bindings;
