//! From a file's node to operators of the graph. The lowerings are plain; the passes fuse them.

pub mod circle;
pub mod control;
pub mod convert;
pub mod detection;
pub mod image;
pub mod index;
pub mod join;
pub mod math;
pub mod mediapipe;
pub mod product;
pub mod recurrent;
pub mod reduce;
pub mod scatter;
pub mod search;
pub mod shape;
pub mod slice;
pub mod stablehlo;
pub mod volume;

mod build;

use super::model::{NodeDef, TensorDef};
use super::read::Options;
use super::specialize::Specializer;
use super::support::{F16, Q, kind};
use crate::error::Result;
use crate::graph::Tensor;
use crate::kernels::elements::Elements;
use crate::ops::binary::UNBOUNDED;
use crate::ops::unary::{Function, Unary};
use crate::tensor::{DType, MAX_ELEMENTS, TensorType};
use crate::{bail, ensure, error};

/// Of one input whose values are read while planning.
const MAX_READ_VALUES: usize = 1 << 18;

/// One node on its way into the graph.
pub struct Lowering<'a, 'b> {
    pub options: &'b Options,
    to: &'a mut Specializer<'b>,
    index: usize,
    node: &'b NodeDef,
    outputs: Vec<Tensor>,
    /// Whether quantized and float16 inputs are taken as float32, and float32 results converted to what is declared.
    widened: bool,
    /// A fused activation that is more than a clamp.
    activation: Option<Function>,
}

impl<'a, 'b> Lowering<'a, 'b> {
    /// Gives the node's outputs, under their declared dtypes and quantization.
    pub fn run(to: &'a mut Specializer<'b>, index: usize) -> Result<Vec<Tensor>> {
        let (model, outer) = (to.model, std::mem::replace(&mut to.graph.origin, index));
        let node = &model.nodes[index];
        let typed = node.inputs.get(usize::from(node.row.typed)).copied().flatten();
        let widened = typed.is_some_and(|tensor| kind(&model.tensors[tensor].ty) & node.row.widened != 0);
        let (options, outputs) = (&node.options, Vec::new());
        let mut lowering = Lowering { options, to, index, node, outputs, widened, activation: None };
        (node.row.lower)(&mut lowering)?;
        let outputs = lowering.finish()?;
        lowering.to.graph.origin = outer;
        Ok(outputs)
    }

    fn finish(&mut self) -> Result<Vec<Tensor>> {
        let mut outputs = std::mem::take(&mut self.outputs);
        let (declared, given) = (self.node.outputs.len(), outputs.len());
        ensure!(declared == given, InvalidModel, "it declares {declared} outputs, but has {given}");
        for (index, output) in outputs.iter_mut().enumerate() {
            let def = self.output_def(index)?;
            if let Some(function) = self.activation {
                ensure!(output.ty.dtype == DType::F32, Unsupported, "a fused TANH needs float32");
                *output = self.apply(Unary::new(function), &[*output])?;
            }
            if self.widened && output.ty.dtype == DType::F32 {
                *output = self.narrow(*output, &self.output(index)?)?;
            }
            output.ty = def.receive(&output.ty)?;
        }
        Ok(outputs)
    }

    fn has(&self, input: usize) -> bool {
        matches!(self.node.inputs.get(input), Some(Some(_)))
    }

    fn tensor(&self, input: usize) -> Result<usize> {
        self.node.inputs.get(input).copied().flatten().ok_or_else(|| error!(InvalidModel, "input {input} is absent"))
    }

    fn def(&self, input: usize) -> Result<&'b TensorDef> {
        Ok(&self.to.model.tensors[self.tensor(input)?])
    }

    fn output_def(&self, output: usize) -> Result<&'b TensorDef> {
        let tensor = self.node.outputs.get(output).ok_or_else(|| error!(InvalidModel, "output {output} is absent"))?;
        Ok(&self.to.model.tensors[*tensor])
    }

    /// An output's declared type.
    fn output(&self, output: usize) -> Result<TensorType> {
        per_tensor(self.output_def(output)?)
    }

    /// An input as the file has it, even if its quantization varies along an axis.
    fn stored(&mut self, input: usize) -> Result<Tensor> {
        self.to.get(self.tensor(input)?)
    }

    fn input(&mut self, input: usize) -> Result<Tensor> {
        let def = self.def(input)?;
        if self.widened && kind(&def.ty) & (Q | F16) != 0 {
            return self.real(input);
        }
        let x = self.stored(input)?;
        Ok(Tensor { id: x.id, ty: x.ty.with_quant(per_tensor(def)?.quant) })
    }

    fn inputs_from(&mut self, first: usize) -> Result<Vec<Tensor>> {
        (first..self.node.inputs.len()).map(|input| self.input(input)).collect()
    }

    /// The values of a tensor on which the form of the graph depends.
    fn read<T>(&mut self, x: &Tensor, get: fn(&Elements, usize) -> T) -> Result<Vec<T>> {
        let (bytes, dtype) = (self.read_bytes(x)?, x.ty.dtype);
        Ok((0..x.ty.count()).map(|at| get(&Elements { dtype, bytes: &bytes }, at)).collect())
    }

    fn read_bytes(&mut self, x: &Tensor) -> Result<Vec<u8>> {
        ensure!(x.ty.count() <= MAX_READ_VALUES, LimitExceeded, "{} is too large to describe a shape", x.ty);
        self.to.work.spend_open(16 * x.ty.count() as u64)?;
        self.to.read(x)
    }

    fn ints(&mut self, input: usize) -> Result<Vec<i64>> {
        let x = self.stored(input)?;
        ensure!(x.ty.dtype.is_integer(), InvalidInput, "{} must hold integers, but is {}", self.def(input)?, x.ty);
        self.read(&x, |elements, at| elements.integer(at))
    }

    fn sizes(&mut self, input: usize) -> Result<Vec<usize>> {
        self.ints(input)?.into_iter().map(size).collect()
    }

    fn number(&mut self, input: usize) -> Result<f64> {
        let x = self.stored(input)?;
        ensure!(x.ty.count() == 1, InvalidInput, "{} must be one value, but is {}", self.def(input)?, x.ty);
        Ok(Elements { dtype: x.ty.dtype, bytes: &self.read_bytes(&x)? }.number(0))
    }

    fn int(&mut self, input: usize) -> Result<i64> {
        Ok(self.number(input)? as i64)
    }

    fn size_option(&self, field: usize) -> Result<usize> {
        size(self.options.int(field).into())
    }

    /// The bounds of the fused activation in that field. One that is no clamp is applied after the operator.
    fn clamp(&mut self, field: usize) -> Result<[f32; 2]> {
        Ok(match self.options.byte(field) {
            0 => UNBOUNDED,
            1 => [0.0, f32::INFINITY],
            2 => [-1.0, 1.0],
            3 => [0.0, 6.0],
            4 => {
                self.activation = Some(Function::Tanh);
                UNBOUNDED
            }
            other => bail!(Unsupported, "fused activation {other} is not supported"),
        })
    }

    /// Gives the next output, after the fused activation in that field.
    fn give_activated(&mut self, x: Tensor, field: usize) -> Result<()> {
        match self.clamp(field)? {
            UNBOUNDED => self.give(x),
            bounds => math::map(self, Unary::clamp(bounds), x),
        }
    }

    /// Gives the next output.
    fn give(&mut self, x: Tensor) -> Result<()> {
        self.outputs.push(x);
        Ok(())
    }

    fn give_as(&mut self, x: Tensor, dims: &[usize]) -> Result<()> {
        self.give(x.reshape(dims)?)
    }
}

/// Its type, with quantization only where that means something to an operator.
fn per_tensor(def: &TensorDef) -> Result<TensorType> {
    if kind(&def.ty) & Q == 0 {
        return Ok(def.ty.with_quant(None));
    }
    ensure!(def.channels.is_none(), Unsupported, "{def} cannot have a scale for each channel here");
    Ok(def.ty)
}

fn size(value: i64) -> Result<usize> {
    ensure!(value >= 0, InvalidInput, "a size cannot be {value}");
    ensure!(value <= MAX_ELEMENTS as i64, LimitExceeded, "a size of {value} is above the limit of {MAX_ELEMENTS}");
    Ok(value as usize)
}
