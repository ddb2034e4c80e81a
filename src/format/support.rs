//! What the table of operators says to people: the error that lists what a model needs, and the page in the docs.

use super::table::{CIRCLE, CUSTOM, ROWS, Row};
use crate::ensure;
use crate::error::Result;
use crate::tensor::{DType, TensorType};
use std::fmt::{self, Write};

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
pub const I32: Types = plain(DType::I32);
pub const I64: Types = plain(DType::I64);
pub const BYTES: Types = plain(DType::I8) | plain(DType::U8);
pub const INT: Types = ((1 << DType::ALL.len()) - 1) & !(F32 | F16 | BOOL | C64);
pub const QI8: Types = 1 << DType::ALL.len();
pub const Q8: Types = QI8 | QI8 << 1;
pub const Q16: Types = QI8 << 2;
pub const Q: Types = Q8 | Q16;
pub const ANY: Types = (Q16 << 1) - 1;

pub fn kind(ty: &TensorType) -> Types {
    let quantized = QUANTIZED.iter().position(|&dtype| dtype == ty.dtype && ty.quant.is_some());
    quantized.map_or(plain(ty.dtype), |index| QI8 << index)
}

/// A damaged file could name any number of operators.
const MAX_LISTED: usize = 200;

/// Everything that a model needs and Whippet lacks.
#[derive(Default)]
pub struct Missing(Vec<String>);

impl Missing {
    pub fn add(&mut self, what: fmt::Arguments) {
        if self.0.len() < MAX_LISTED {
            let what = fmt::format(what);
            if !self.0.contains(&what) {
                self.0.push(what);
            }
        }
    }

    pub fn check(&mut self, row: &Row, ty: &TensorType) {
        if (row.native | row.widened) & kind(ty) == 0 {
            let form = match kind(ty) {
                kind if kind & Q != 0 => "quantized ",
                _ if QUANTIZED.contains(&ty.dtype) => "unquantized ",
                _ => "",
            };
            self.add(format_args!("{} on {form}{}", row.name, ty.dtype));
        }
    }

    pub fn report(&self) -> Result<()> {
        ensure!(self.0.is_empty(), Unsupported, "the model needs what Whippet does not have: {}", self.0.join(", "));
        Ok(())
    }
}

/// The rows of the table in docs/operators.md.
pub fn operator_table() -> String {
    let mut rows: Vec<&Row> = ROWS.iter().collect();
    rows.sort_by_key(|row| (row.code == CUSTOM, row.code < 0, row.name));
    let mut table = String::new();
    for row in rows {
        let origin = if row.code == CUSTOM {
            " (custom)"
        } else if CIRCLE.contains(&row.code) {
            " (Circle)"
        } else {
            ""
        };
        _ = writeln!(table, "| `{}`{origin} | {} | {} |", row.name, names(row.native), names(row.widened));
    }
    table
}

fn names(mut types: Types) -> String {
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
