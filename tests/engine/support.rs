//! Tensors with their values, and one way to run an operator on every path.

pub use crate::random::{Random, for_all, for_each};
use bytemuck::Pod;
#[cfg(target_arch = "wasm32")]
pub use wasm_bindgen_test::wasm_bindgen_test as test;
pub use whippet::cpu::Plan;
pub use whippet::error::{Kind, Result};
pub use whippet::graph::passes::{Pass, optimize};
pub use whippet::graph::{Graph, Tensor};
pub use whippet::memory::Buffer;
pub use whippet::ops::{Op, Storage};
pub use whippet::tensor::{DType, Quant, Shape, TensorType};

#[cfg(not(target_arch = "wasm32"))]
pub use std::prelude::rust_2024::test;

/// A tensor with its values.
#[derive(Clone, Debug, PartialEq)]
pub struct Data {
    pub ty: TensorType,
    pub bytes: Vec<u8>,
}

impl Data {
    pub fn new<T: Pod>(dtype: DType, dims: &[usize], values: &[T]) -> Data {
        crate::machines::emulate_requested();
        let ty = TensorType::new(dtype, dims).unwrap();
        assert_eq!(ty.bytes().unwrap(), size_of_val(values));
        Data { ty, bytes: bytemuck::cast_slice(values).to_vec() }
    }

    /// Takes each element's bytes from `element(index)`.
    pub fn from_fn<'a>(dtype: DType, dims: &[usize], element: impl Fn(Vec<usize>) -> &'a [u8]) -> Data {
        let strides = Shape::new(dims).unwrap().strides();
        let index = |flat: usize| dims.iter().zip(strides).map(|(dim, stride)| flat / stride % dim).collect();
        Data::new(dtype, dims, &(0..dims.iter().product()).map(index).flat_map(element).copied().collect::<Vec<_>>())
    }

    pub fn at(&self, index: &[usize]) -> &[u8] {
        let flat: usize = index.iter().zip(self.ty.shape.strides()).map(|(at, stride)| at * stride).sum();
        &self.bytes[flat * self.ty.dtype.size()..][..self.ty.dtype.size()]
    }

    pub fn quantized(self, scale: f32, zero_point: i32) -> Data {
        Data { ty: self.ty.with_quant(Some(Quant { scale, zero_point })), ..self }
    }

    pub fn values<T: Pod>(&self) -> Vec<T> {
        self.bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    pub fn storage(&self) -> Storage {
        Storage::new(Buffer::from_values(&self.bytes).unwrap())
    }
}

/// Runs a graph as it is. Its memory starts out as garbage, so that a byte left unwritten shows.
pub fn run_graph(graph: Graph, inputs: &[Data]) -> Result<Vec<Data>> {
    let dirty = |len| Buffer::from_values(&vec![0xffu8; len]);
    let plan = Plan::new(graph)?;
    let storages: Vec<Storage> = inputs.iter().map(Data::storage).collect();
    let mut outputs = plan.outputs().iter().map(|ty| dirty(ty.bytes()?)).collect::<Result<Vec<_>>>()?;
    plan.run(&|index| &storages[index], &mut outputs, &mut dirty(plan.arena_bytes())?, &mut ())?;
    Ok(plan.outputs().iter().zip(outputs).map(|(ty, bytes)| Data { ty: *ty, bytes: bytes.to_vec() }).collect())
}

/// Runs one operator with its inputs given at run time, and checks that folding them as constants gives the same bytes.
pub fn run_all(op: impl Into<Op>, inputs: &[Data]) -> Result<Vec<Data>> {
    let op = op.into();
    let mut graph = Graph::default();
    let tensors: Vec<Tensor> = inputs.iter().map(|input| graph.input(input.ty, false)).collect();
    graph.outputs = graph.apply_all(op.clone(), &tensors)?;
    let outputs = run_graph(graph, inputs)?;

    let mut folded = Graph::default();
    let tensors: Vec<Tensor> = inputs.iter().map(|input| folded.constant(input.ty, input.storage().into())).collect();
    folded.outputs = folded.apply_all(op.clone(), &tensors)?;
    optimize(&mut folded, &|_: Pass| true)?;
    assert!(run_graph(folded, &[])? == outputs, "folding changed the result of {op:?}");
    Ok(outputs)
}

pub fn run(op: impl Into<Op>, inputs: &[Data]) -> Data {
    run_all(op, inputs).unwrap().remove(0)
}

/// Each value must be within `tolerance`, scaled up for expected values above 1. NaN and infinities must match exactly.
#[track_caller]
pub fn assert_close(got: &[f32], expected: &[f32], tolerance: f32, case: &dyn std::fmt::Debug) {
    assert_eq!(got.len(), expected.len(), "{case:?}");
    for (index, (&got, &expected)) in got.iter().zip(expected).enumerate() {
        let near = expected.is_finite() && (got - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(
            near || got == expected || (got.is_nan() && expected.is_nan()),
            "[{index}] is {got}, not {expected}: {case:?}"
        );
    }
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: Kind, words: &str) {
    let error = result.err().expect("it should fail");
    assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
}
