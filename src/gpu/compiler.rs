//! Gives each value of a graph a buffer and a format, and collects the kernels' dispatches.

use super::format::Format;
use super::shader::{Operand, Shader, WORKGROUP};
use super::weights::{Form, Matrices, Weight, WeightIds};
use super::{Dispatch, Place, Precision, Program, Step, Target};
use crate::ensure;
use crate::error::Result;
use crate::graph::{Graph, Node, Tensor, types};
use crate::ops::Op;
use crate::tensor::{DType, TensorType};
use bytemuck::cast_slice;
use half::f16;
use std::collections::BTreeMap;

/// The values that are never halved: the graph's own, and all from which an index is computed.
fn exact_values(graph: &Graph) -> Vec<bool> {
    let mut exact = vec![false; graph.values.len()];
    for node in graph.nodes.iter().rev() {
        let feeds_index = node.outputs.iter().any(|output| exact[output.id]);
        let first = match node.op {
            // A layer's results are estimates in any precision.
            Op::Conv(_) | Op::Depthwise(_) | Op::MatMul(_) | Op::TransposeConv(_) | Op::ArgMax(_) => continue,
            _ if feeds_index => 0,
            Op::DynamicSlice(_) | Op::Gather(_) | Op::GatherNd(_) => 1,
            Op::OneHot(_) => 0,
            Op::Cast(cast) if cast.to.is_integer() => 0,
            _ => continue,
        };
        node.inputs[first..].iter().for_each(|input| exact[input.id] = true);
    }
    graph.inputs.iter().chain(&graph.outputs).for_each(|tensor| exact[tensor.id] = true);
    exact
}

pub struct Compiler<'a> {
    graph: &'a Graph,
    pub target: Target,
    ids: &'a mut WeightIds,
    program: Program,
    /// Of the values that are written and still needed.
    values: Vec<Option<Operand>>,
    exact: Vec<bool>,
    step: Step,
    /// The buffers that hold nothing that is needed. A dispatch never reads and writes the same one.
    idle: Vec<usize>,
    /// The buffers to set free after this node.
    temporaries: Vec<Place>,
    shader_numbers: BTreeMap<String, usize>,
    weight_numbers: BTreeMap<usize, usize>,
}

impl<'a> Compiler<'a> {
    pub fn new(graph: &'a Graph, target: Target, ids: &'a mut WeightIds) -> Self {
        Compiler {
            graph,
            target,
            ids,
            program: Program { buffers: vec![16], ..Program::default() },
            values: vec![None; graph.values.len()],
            exact: exact_values(graph),
            step: Step { origin: usize::MAX, kernel: "Check", work: 0 },
            idle: Vec::new(),
            temporaries: Vec::new(),
            shader_numbers: BTreeMap::new(),
            weight_numbers: BTreeMap::new(),
        }
    }

    pub fn add_input(&mut self, input: &Tensor) -> Result<Operand> {
        let operand = self.output(input, true)?;
        self.program.inputs.push((input.ty, operand.place));
        Ok(operand)
    }

    /// The dispatches that follow are this node's.
    pub fn begin(&mut self, node: &Node) {
        let work = node.op.work(&types(&node.inputs), &types(&node.outputs));
        self.step = Step { origin: node.origin, kernel: node.op.name(), work };
    }

    pub fn finish(mut self) -> Result<Program> {
        for output in &self.graph.outputs {
            let place = self.input(output)?.place;
            self.program.outputs.push((output.ty, place));
        }
        Ok(self.program)
    }

    /// Sets free the node's temporaries, and its values that are dead.
    pub fn release(&mut self, node: &Node, is_dead: &dyn Fn(usize) -> bool) {
        for tensor in node.inputs.iter().chain(&node.outputs).filter(|tensor| is_dead(tensor.id)) {
            self.temporaries.extend(self.values[tensor.id].take().map(|operand| operand.place));
        }
        for place in self.temporaries.drain(..) {
            if let Place::Buffer(buffer) = place {
                self.idle.push(buffer);
            }
        }
    }

    fn check_size(&self, ty: &TensorType, bytes: u64) -> Result<()> {
        let limit = self.target.buffer_bytes;
        ensure!(
            bytes <= limit,
            LimitExceeded,
            "{ty} needs a GPU buffer of {bytes} bytes; the device's limit is {limit}"
        );
        Ok(())
    }

    /// Takes the smallest idle buffer that is large enough, or else enlarges the largest.
    fn allocate(&mut self, ty: TensorType, may_halve: bool) -> Result<Operand> {
        let halved = may_halve && ty.dtype == DType::F32 && self.target.precision != Precision::Full;
        let format = if halved { Format::HALF } else { Format::of(ty.dtype)? };
        let bytes = format.bytes(ty.count());
        self.check_size(&ty, bytes)?;
        let sizes = &mut self.program.buffers;
        let misfit = |&at: &usize| (sizes[self.idle[at]] < bytes, sizes[self.idle[at]].abs_diff(bytes));
        let buffer = (0..self.idle.len()).min_by_key(misfit).map_or(sizes.len(), |at| self.idle.swap_remove(at));
        sizes.resize(sizes.len().max(buffer + 1), 0);
        sizes[buffer] = sizes[buffer].max(bytes);
        Ok(Operand { ty, format, place: Place::Buffer(buffer) })
    }

    /// A buffer for a node's result. Halves can only be written in whole quads.
    pub fn output(&mut self, tensor: &Tensor, whole_quads: bool) -> Result<Operand> {
        let operand = self.allocate(tensor.ty, whole_quads && !self.exact[tensor.id])?;
        Ok(*self.values[tensor.id].insert(operand))
    }

    /// A buffer that lasts until the end of this node.
    pub fn temporary(&mut self, ty: TensorType, may_halve: bool) -> Result<Operand> {
        let operand = self.allocate(ty, may_halve)?;
        self.temporaries.push(operand.place);
        Ok(operand)
    }

    /// The number that the next dispatch will have.
    pub fn next_dispatch(&self) -> usize {
        self.program.dispatches.len()
    }

    pub fn is_constant(&self, tensor: &Tensor) -> bool {
        self.graph.storage(tensor).is_some()
    }

    pub fn input(&mut self, tensor: &Tensor) -> Result<Operand> {
        if self.is_constant(tensor) {
            return self.constant(tensor, None, false);
        }
        // Only what an unsupported node would have written has no place. Going on finds the other such nodes.
        let operand = self.values[tensor.id].map_or_else(|| self.output(tensor, true), Ok)?;
        let (own, wanted) = (operand.ty.dtype, tensor.ty.dtype);
        ensure!(own == wanted, Unsupported, "there is no shader for reading the bytes of {own} as {wanted}");
        Ok(Operand { ty: tensor.ty, ..operand })
    }

    /// A constant, as it is or as matrices. It is halved only if it may be, and no value is too large for that.
    pub fn constant(&mut self, tensor: &Tensor, matrices: Option<Matrices>, may_halve: bool) -> Result<Operand> {
        let (ty, storage) = (tensor.ty, self.graph.storage(tensor).expect("the tensor is a constant"));
        if ty.dtype == DType::I64 {
            let fits = cast_slice(storage.lend()?.bytes()?).iter().all(|&value: &i64| i32::try_from(value).is_ok());
            ensure!(fits, Unsupported, "it has an int64 constant beyond 32 bits");
        }
        let fits_halves = |value: &f32| value.abs() <= f16::MAX.to_f32();
        let is_halved = may_halve
            && self.target.precision != Precision::Full
            && !self.exact[tensor.id]
            && match ty.dtype {
                DType::F32 => cast_slice(storage.lend()?.bytes()?).iter().all(fits_halves),
                _ => matrices.is_some(),
            };
        let unhalved = if matrices.is_some() { DType::F32 } else { ty.dtype };
        let format = if is_halved { Format::HALF } else { Format::of(unhalved)? };
        let bytes = format.bytes(matrices.as_ref().map_or(ty.count(), Matrices::count));
        self.check_size(&ty, bytes)?;
        let form = Form { source: ty.dtype, format, matrices };
        let (id, weights) = (self.ids.of(storage, &form), &mut self.program.weights);
        let number = *self.weight_numbers.entry(id).or_insert_with(|| {
            weights.push(Weight { id, bytes, storage: storage.clone(), form });
            weights.len() - 1
        });
        Ok(Operand { ty, format, place: Place::Weight(number) })
    }

    pub fn dispatch(&mut self, shader: Shader, invocations: usize) -> Result<()> {
        let Target { precision, bindings, workgroups: limit, .. } = self.target;
        let (count, groups) = (shader.bindings.len(), invocations.div_ceil(WORKGROUP));
        ensure!(count <= bindings, LimitExceeded, "a shader needs {count} buffers; the device's limit is {bindings}");
        let lines = groups.div_ceil(limit);
        ensure!(
            lines <= limit,
            LimitExceeded,
            "{groups} workgroups are above the device's limit of {limit} by {limit}"
        );
        if groups > 0 {
            let shaders = &mut self.program.shaders;
            let number = *self.shader_numbers.entry(shader.text(precision)).or_insert_with_key(|text| {
                shaders.push(text.clone());
                shaders.len() - 1
            });
            let Shader { parameters, bindings, .. } = shader;
            let workgroups = [groups.div_ceil(lines), lines];
            self.program.dispatches.push(Dispatch {
                shader: number,
                parameters,
                bindings,
                workgroups,
                step: self.step,
            });
            self.step.work = 0;
        }
        Ok(())
    }
}
