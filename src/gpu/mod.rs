//! Turns a graph into a program for WebGPU: WGSL, buffers, weights and a list of dispatches. js/gpu runs it.
//!
//! Tensors are dense and row-major, as on the CPU, so a reshape is free. Kernels read and write them in quads of four
//! elements, and compute in 32 bits whatever the storage.

mod compiler;
mod format;
pub mod image;
mod kernels;
mod shader;
mod walk;
mod weights;

pub use walk::compile;
pub use weights::{Weight, WeightIds};

use crate::tensor::TensorType;

/// How float32 weights and intermediate values are stored. A graph's inputs and outputs keep their dtypes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Full,
    /// As halves, two to a word.
    Packed,
    /// The same bytes, through the feature `shader-f16`.
    Native,
}

/// What is asked of a program, and what the device allows.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub precision: Precision,
    /// The bytes in one buffer that a shader can bind.
    pub buffer_bytes: u64,
    /// The storage buffers that one shader can bind.
    pub bindings: usize,
    /// The workgroups along one dimension of a dispatch.
    pub workgroups: usize,
    /// Whether a CPU stands in for the GPU. Workgroup memory gains nothing there, and a barrier takes seconds to compile.
    pub is_software: bool,
}

/// An index into a program's `buffers` or its `weights`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Buffer(usize),
    Weight(usize),
}

/// The buffer in which shaders/fault.wgsl reports. It must be cleared before a run, and read after it.
pub const FAULT: Place = Place::Buffer(0);

/// What a dispatch belongs to, for errors and profiles.
#[derive(Clone, Copy)]
pub struct Step {
    /// That of its node or, for the check of an input, `usize::MAX`.
    pub origin: usize,
    pub kernel: &'static str,
    pub work: u64,
}

pub struct Dispatch {
    pub shader: usize,
    /// The words of the uniform buffer at binding 0.
    pub parameters: Vec<u32>,
    /// From binding 1 on.
    pub bindings: Vec<Place>,
    pub workgroups: [usize; 2],
    pub step: Step,
}

#[derive(Default)]
pub struct Program {
    /// All different. Sizes are parameters, so layers of one kind share a shader.
    pub shaders: Vec<String>,
    /// Their sizes in bytes. Values that are never alive together share one.
    pub buffers: Vec<u64>,
    pub weights: Vec<Weight>,
    pub dispatches: Vec<Dispatch>,
    /// Each with its buffer. A run overwrites its inputs.
    pub inputs: Vec<(TensorType, Place)>,
    pub outputs: Vec<(TensorType, Place)>,
}
