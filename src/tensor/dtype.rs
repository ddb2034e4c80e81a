use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DType {
    F32,
    F16,
    /// One byte, 0 or 1.
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    /// Two interleaved float32.
    Complex64,
    F64,
}

use DType::*;

impl DType {
    pub const ALL: [DType; 13] = [F32, F16, Bool, I8, I16, I32, I64, U8, U16, U32, U64, Complex64, F64];

    /// Bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Bool | I8 | U8 => 1,
            F16 | I16 | U16 => 2,
            F32 | I32 | U32 => 4,
            I64 | U64 | Complex64 | F64 => 8,
        }
    }

    pub fn is_integer(self) -> bool {
        !matches!(self, F32 | F16 | F64 | Bool | Complex64)
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64)
    }

    pub fn name(self) -> &'static str {
        match self {
            F32 => "float32",
            F16 => "float16",
            Bool => "bool",
            I8 => "int8",
            I16 => "int16",
            I32 => "int32",
            I64 => "int64",
            U8 => "uint8",
            U16 => "uint16",
            U32 => "uint32",
            U64 => "uint64",
            Complex64 => "complex64",
            F64 => "float64",
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
