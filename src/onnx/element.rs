//! ONNX's element types.

use crate::error;
use crate::error::Result;
use crate::tensor::DType::{self, *};

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Plain(DType),
    /// The upper half of a float32. Only a weight may have it.
    Bfloat16,
    /// An integer of so many bits, which is held in a byte of that dtype.
    Packed(DType, usize),
}

impl Element {
    /// By its number in `TensorProto.DataType`. One that is not supported gives its name.
    pub fn of(code: i64) -> std::result::Result<Element, &'static str> {
        Ok(Element::Plain(match code {
            1 => F32,
            2 => U8,
            3 => I8,
            4 => U16,
            5 => I16,
            6 => I32,
            7 => I64,
            9 => Bool,
            10 => F16,
            11 => F64,
            12 => U32,
            13 => U64,
            16 => return Ok(Element::Bfloat16),
            21 => return Ok(Element::Packed(U8, 4)),
            22 => return Ok(Element::Packed(I8, 4)),
            25 => return Ok(Element::Packed(U8, 2)),
            26 => return Ok(Element::Packed(I8, 2)),
            8 => return Err("string"),
            14 | 15 => return Err("complex"),
            17..=20 | 24 => return Err("float8"),
            23 => return Err("float4"),
            27 | 28 => return Err("float6"),
            _ => return Err("unknown"),
        }))
    }

    /// That of the values in a graph. Halves are computed as float32, and converted where they come in or go out.
    pub fn computed(self) -> DType {
        match self {
            Element::Plain(F16) | Element::Bfloat16 => F32,
            Element::Plain(dtype) | Element::Packed(dtype, _) => dtype,
        }
    }

    pub fn packed_bits(self) -> Option<usize> {
        if let Element::Packed(_, bits) = self { Some(bits) } else { None }
    }
}

/// The dtype of a type that a node may give, or a model take in. Any other gives its name.
pub fn plain(code: i64) -> std::result::Result<DType, &'static str> {
    match Element::of(code)? {
        Element::Plain(dtype) => Ok(dtype),
        Element::Bfloat16 => Err("bfloat16"),
        Element::Packed(_, 4) => Err("int4"),
        Element::Packed(..) => Err("int2"),
    }
}

/// The dtype in which a node computes the type that an attribute names.
pub fn computed(code: i64) -> Result<DType> {
    let dtype = plain(code).map_err(|name| error!(Unsupported, "it cannot give values of type {name}"))?;
    Ok(Element::Plain(dtype).computed())
}
