//! What a model says of one of its tensors.

use crate::ensure;
use crate::error::Result;
use crate::ops::Storage;
use crate::tensor::{DType, List, Quant, Shape, TensorType};
use std::fmt;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// An input of its subgraph, or an output of a node.
    Computed,
    /// An index into the model's weights.
    Weight(usize),
    /// State of a fixed type, which starts as zeros.
    Variable,
    /// State that has no value until it is assigned one.
    Resource,
    /// The state of a generator of random numbers. Seeds that are both 0 stand for any.
    Generator { seeds: [i64; 2] },
}

/// How much of a tensor's type the model gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Declared {
    Nothing,
    Dtype,
    Shape,
}

#[derive(Clone)]
pub struct TensorDef {
    pub name: String,
    /// Only an input's or a weight's shape is binding. With `channels`, `quant` is that of the first.
    pub ty: TensorType,
    pub declared: Declared,
    /// A bit for each axis that may have any length. In `ty`, such an axis has a length that is likely to work.
    pub dynamic: u16,
    /// The model's name for each dynamic axis, or none at all.
    pub axis_names: Vec<String>,
    pub channels: Option<Channels>,
    /// The bits in an element, if it has fewer than the byte that holds it.
    pub packed_bits: Option<usize>,
    pub role: Role,
    /// No node of this number or a later one reads it, itself or through a subgraph that captures it.
    pub needed_until: usize,
    /// Whether it is an output of its own subgraph.
    pub is_result: bool,
}

/// Quantization that varies along an axis.
#[derive(Clone)]
pub struct Channels {
    pub axis: usize,
    pub count: usize,
    /// Float32.
    pub scales: Rc<Storage>,
    /// Float32, unless all are the same.
    pub zero_points: Option<Rc<Storage>>,
}

impl TensorDef {
    pub fn new(name: String, ty: TensorType, role: Role) -> Self {
        TensorDef { ty, declared: Declared::Shape, role, ..TensorDef::undeclared(name) }
    }

    /// One that takes on whatever its node gives.
    pub fn undeclared(name: String) -> Self {
        TensorDef {
            name,
            ty: TensorType { dtype: DType::F32, shape: Shape::default(), quant: None },
            declared: Declared::Nothing,
            dynamic: 0,
            axis_names: Vec::new(),
            channels: None,
            packed_bits: None,
            role: Role::Computed,
            needed_until: 0,
            is_result: false,
        }
    }

    pub fn generator(name: &str, seeds: [i64; 2]) -> Result<Self> {
        Ok(TensorDef::new(name.into(), TensorType::new(DType::I64, &[3])?, Role::Generator { seeds }))
    }

    /// Declares its shape. A negative dimension may have any length.
    pub fn declare_dims(&mut self, dims: &[i64]) -> Result<()> {
        let lens: Vec<usize> = dims.iter().map(|&dim| if dim < 0 { 1 } else { dim.try_into().unwrap_or(!0) }).collect();
        self.ty = self.ty.with_dims(&lens)?;
        self.dynamic = dims.iter().rev().fold(0, |bits, &dim| bits << 1 | u16::from(dim < 0));
        self.declared = Declared::Shape;
        Ok(())
    }

    /// The type under which it takes on a value: of any shape, but with its own dtype and quantization.
    pub fn receive(&self, value: &TensorType) -> Result<TensorType> {
        if self.declared == Declared::Nothing {
            return Ok(*value);
        }
        ensure!(value.dtype == self.ty.dtype, InvalidModel, "{self} is declared as {}, but is {value}", self.ty.dtype);
        Ok(value.with_quant(self.ty.quant))
    }

    /// Its quantization, if one scale holds for all of it.
    pub fn quant(&self) -> Option<Quant> {
        self.ty.quant.filter(|_| self.channels.is_none())
    }

    pub fn has_fixed_shape(&self) -> bool {
        self.declared == Declared::Shape && self.dynamic == 0
    }

    /// The declared dimensions, with -1 for one that may have any length.
    pub fn dims(&self) -> Vec<i32> {
        let dim = |(axis, &dim): (usize, &usize)| if self.dynamic >> axis & 1 == 1 { -1 } else { dim as i32 };
        self.ty.shape.iter().enumerate().map(dim).collect()
    }

    /// Its type as an input with these dimensions.
    pub fn as_input(&self, dims: &[usize]) -> Result<TensorType> {
        let fits = |axis: usize| self.dynamic >> axis & 1 == 1 || dims[axis] == self.ty.shape[axis];
        ensure!(
            self.declared != Declared::Shape || (dims.len() == self.ty.shape.len() && (0..dims.len()).all(fits)),
            InvalidInput,
            "input {self} must have shape {}, but has {}",
            List(&self.dims()),
            List(dims)
        );
        self.ty.with_dims(dims)
    }
}

impl fmt::Display for TensorDef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\"{}\"", self.name)
    }
}
