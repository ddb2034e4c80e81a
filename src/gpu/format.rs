//! How a tensor's elements lie in a buffer. shaders/formats.wgsl converts them.

use crate::bail;
use crate::error::Result;
use crate::tensor::DType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    /// The WGSL type of a stored quad.
    pub stored: &'static str,
    /// The names of its `load_` and `store_` functions.
    pub load: &'static str,
    pub store: &'static str,
    /// What a kernel computes in: `f32` or `i32`.
    pub scalar: &'static str,
    quad_bytes: u64,
}

impl Format {
    pub const FLOAT: Format = Format::new("vec4f", "float", "float", "f32", 16);
    /// Float32 values that are kept as halves.
    pub const HALF: Format = Format::new("Halves", "half", "half", "f32", 8);

    const fn new(
        stored: &'static str,
        load: &'static str,
        store: &'static str,
        scalar: &'static str,
        bytes: u64,
    ) -> Self {
        Format { stored, load, store, scalar, quad_bytes: bytes }
    }

    /// The same bytes as on the CPU.
    pub fn of(dtype: DType) -> Result<Format> {
        Ok(match dtype {
            DType::F32 => Format::FLOAT,
            DType::F16 => Format::new("vec2u", "float16", "float16", "f32", 8),
            DType::Bool => Format::new("u32", "bool", "8", "i32", 4),
            DType::I8 => Format::new("u32", "int8", "8", "i32", 4),
            DType::U8 => Format::new("u32", "uint8", "8", "i32", 4),
            DType::I16 => Format::new("vec2u", "int16", "16", "i32", 8),
            DType::U16 => Format::new("vec2u", "uint16", "16", "i32", 8),
            DType::I32 => Format::new("vec4i", "int32", "int32", "i32", 16),
            DType::I64 => Format::new("array<vec4i, 2>", "int64", "int64", "i32", 32),
            DType::U32 | DType::U64 | DType::Complex64 | DType::F64 => bail!(Unsupported, "it has {dtype} values"),
        })
    }

    pub fn is_float(self) -> bool {
        self.scalar == "f32"
    }

    /// Whether each element is stored as the word that a kernel computes with.
    pub fn is_plain(self) -> bool {
        self.quad_bytes == 16
    }

    /// The size of a buffer for `count` elements: whole quads, and at least one.
    pub fn bytes(self, count: usize) -> u64 {
        count.div_ceil(4).max(1) as u64 * self.quad_bytes
    }
}
