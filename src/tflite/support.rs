//! Sets of element types, by which the table of operators says what each one takes.

use crate::model::Missing;
use crate::tensor::{DType, TensorType};

/// A set of element types: a bit for each dtype, and one for each quantized one.
pub type Types = u16;

const QUANTIZED: [DType; 3] = [DType::I8, DType::U8, DType::I16];

pub const fn plain(dtype: DType) -> Types {
    1 << dtype as usize
}

pub const F32: Types = plain(DType::F32);
pub const F16: Types = plain(DType::F16);
pub const BOOL: Types = plain(DType::Bool);
pub const C64: Types = plain(DType::Complex64);
pub const I8: Types = plain(DType::I8);
pub const I32: Types = plain(DType::I32);
pub const I64: Types = plain(DType::I64);
pub const BYTES: Types = plain(DType::I8) | plain(DType::U8);
pub const INT: Types = ((1 << DType::ALL.len()) - 1) & !(F32 | F16 | BOOL | C64 | plain(DType::F64));
pub const QI8: Types = 1 << DType::ALL.len();
pub const Q8: Types = QI8 | QI8 << 1;
pub const Q16: Types = QI8 << 2;
pub const Q: Types = Q8 | Q16;
pub const ANY: Types = F32 | F16 | BOOL | C64 | INT | Q;

pub fn kind(ty: &TensorType) -> Types {
    let quantized = QUANTIZED.iter().position(|&dtype| dtype == ty.dtype && ty.quant.is_some());
    quantized.map_or(plain(ty.dtype), |index| QI8 << index)
}

/// The types that the engine has no dtype for, but holds in another form: see `read::strings` and `lower::list`.
pub const STRING: &str = "string";
pub const LIST: &str = "variant";

/// Whether the operator of that name takes one of those.
pub fn takes_foreign(name: &str, foreign: &str) -> bool {
    const MOVE_OR_COMPARE: &str = "CONCATENATION EQUAL EXPAND_DIMS GATHER GATHER_ND HASHTABLE_FIND HASHTABLE_IMPORT \
        NOT_EQUAL PACK RESHAPE SELECT SELECT_V2 SHAPE SLICE SQUEEZE STRIDED_SLICE TILE";
    let calls = matches!(name, "IF" | "WHILE");
    match foreign {
        STRING => calls || MOVE_OR_COMPARE.split(' ').any(|known| known == name),
        LIST => calls || name.contains("TensorList"),
        _ => false,
    }
}

/// Notes it if the operator of that name does not take `ty`.
pub fn check_type(name: &str, allowed: Types, ty: &TensorType, missing: &mut Missing) {
    if allowed & kind(ty) == 0 {
        let form = match kind(ty) {
            kind if kind & Q != 0 => "quantized ",
            _ if QUANTIZED.contains(&ty.dtype) => "unquantized ",
            _ => "",
        };
        missing.add(format_args!("{name} on {form}{}", ty.dtype));
    }
}

/// For the docs.
pub fn names(mut types: Types) -> String {
    let groups = [(ANY, "all"), (F32, "float32"), (F16, "float16"), (INT, "integers")];
    let dtypes = DType::ALL.map(|dtype| (plain(dtype), dtype.name()));
    let quantized = [(QI8, "qint8"), (QI8 << 1, "quint8"), (Q16, "qint16")];
    let mut names = Vec::new();
    for (group, name) in groups.into_iter().chain(dtypes).chain(quantized) {
        if types & group == group {
            types &= !group;
            names.push(name);
        }
    }
    names.join(", ")
}
