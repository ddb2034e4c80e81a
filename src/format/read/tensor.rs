//! Reads a tensor's type, its quantization, and where its values are.

use super::flatbuffer::Table;
use super::sparse::Sparsity;
use super::{Parser, Reader};
use crate::error::Result;
use crate::format::constants::{Constant, Origin};
use crate::format::model::{Channels, Role, TensorDef};
use crate::memory::Buffer;
use crate::ops::Storage;
use crate::tensor::DType::{self, *};
use crate::tensor::{List, Quant, TensorType};
use crate::{bail, ensure};
use std::ops::Range;
use std::rc::Rc;

/// A constant in the file.
#[derive(PartialEq)]
pub struct Stored {
    range: Range<usize>,
    dtype: DType,
    count: usize,
    /// The bits in an element, if several share a byte.
    narrow: Option<usize>,
    sparsity: Option<Box<Sparsity>>,
}

impl Stored {
    /// The dense values, a byte or more each.
    pub fn fetch(&self, reader: &Reader) -> Result<Buffer> {
        let size = self.dtype.size();
        let stored = if self.sparsity.is_some() { self.elements() } else { self.count };
        let mut values = Buffer::new(stored.saturating_mul(size))?;
        match self.narrow {
            None => reader.read(self.range.start, &mut values)?,
            Some(bits) => {
                let per_byte = 8 / bits;
                reader.read(self.range.start, &mut values[..stored.div_ceil(per_byte)])?;
                // From the end, so that no byte is overwritten before it is read. Low bits come first.
                for at in (0..stored).rev() {
                    let top = values[at / per_byte] << (8 - bits - at % per_byte * bits);
                    values[at] = if self.dtype == I8 { (top as i8 >> (8 - bits)) as u8 } else { top >> (8 - bits) };
                }
            }
        }
        if self.dtype == Bool {
            values.iter_mut().for_each(|value| *value = (*value).min(1));
        }
        let Some(sparsity) = &self.sparsity else { return Ok(values) };
        let mut dense = Buffer::new(self.count.saturating_mul(size))?;
        sparsity.expand(reader, &values, size, &mut dense)?;
        Ok(dense)
    }

    /// How many the file holds.
    fn elements(&self) -> usize {
        self.narrow.map_or(self.range.len() / self.dtype.size(), |bits| self.range.len().saturating_mul(8 / bits))
    }
}

/// The dtype that a type's values take in memory, and their bits in the file if those are fewer. Otherwise its name.
fn element(code: i8, circle: bool) -> std::result::Result<(DType, Option<usize>), &'static str> {
    Ok(match code {
        0 => (F32, None),
        1 => (F16, None),
        // A resource is held as the number of its variable.
        2 | 13 => (I32, None),
        3 => (U8, None),
        4 => (I64, None),
        6 => (Bool, None),
        7 => (I16, None),
        8 => (Complex64, None),
        9 => (I8, None),
        12 => (U64, None),
        15 => (U32, None),
        16 => (U16, None),
        17 => (I8, Some(4)),
        19 => (I8, Some(2)),
        20 => (U8, Some(4)),
        -1 if circle => (U8, Some(4)),
        5 => return Err("string"),
        10 => return Err("float64"),
        11 => return Err("complex128"),
        14 => return Err("variant"),
        18 => return Err("bfloat16"),
        21 | 22 => return Err("float8"),
        -7..=-2 if circle => return Err("GGML or MX blocks"),
        _ => return Err("an unknown type"),
    })
}

impl Parser<'_> {
    /// Adds a tensor to the model. Gives the name of its type if that is not supported.
    pub(super) fn tensor(&mut self, table: Table) -> Result<Option<&'static str>> {
        let mut def = TensorDef::new(table.text(3)?, TensorType::new(F32, &[])?, Role::Unset);
        let foreign = self.define(table, &mut def).map_err(|error| error.at(&format_args!("tensor {def}")))?;
        if foreign.is_some() && def.role == Role::Unset {
            def.role = Role::Variable;
        }
        self.model.tensors.push(def);
        Ok(foreign)
    }

    fn define(&mut self, table: Table, def: &mut TensorDef) -> Result<Option<&'static str>> {
        let (dtype, narrow) = match element(table.number(1, 1)? as i8, self.circle) {
            Ok(element) => element,
            Err(name) => return Ok(Some(name)),
        };
        let (shape, signature) = (table.ints(0)?, table.ints(7)?);
        ensure!(shape.iter().all(|&dim| dim >= -1), InvalidModel, "it has shape {}", List(&shape));
        def.ty = TensorType::new(dtype, &shape.iter().map(|dim| dim.unsigned_abs() as usize).collect::<Vec<_>>())?;
        for (axis, &dim) in shape.iter().enumerate() {
            def.dynamic |= u16::from(dim < 0 || signature.get(axis).is_some_and(|&dim| dim < 0)) << axis;
        }
        let quantization = table.table(4)?;
        if quantization.number(4, 1)? != 0 {
            return Ok(Some("blockwise or custom quantization"));
        }
        if table.number(10, if self.circle { 1 } else { 4 })? != 0 {
            return Ok(Some(if self.circle { "compressed weights" } else { "weights in an external file" }));
        }
        if matches!(dtype, I8 | U8 | I16 | U16 | I32 | I64) {
            quantize(quantization, def)?;
        }
        let buffer = table.index(2)?;
        let (range, count) = (self.buffer(buffer)?, def.ty.count());
        let sparsity = Sparsity::read(table.table(6)?, &def.ty.shape)?;
        if table.number(5, 1)? != 0 {
            def.role = Role::Variable;
        } else if !range.is_empty() || count == 0 || sparsity.is_some() {
            let stored = Stored { range, dtype, count, narrow, sparsity };
            let held = stored.elements();
            ensure!(
                stored.sparsity.is_some() || held >= count,
                InvalidModel,
                "it is {}, but has {held} values",
                def.ty
            );
            def.role = Role::Constant(self.constant(buffer, stored));
        } else if narrow.is_some() && def.ty.quant.is_none() {
            return Ok(Some("integers narrower than a byte"));
        }
        Ok(None)
    }

    /// Tensors that read a buffer in the same way share one constant, and so its packs.
    fn constant(&mut self, buffer: usize, stored: Stored) -> usize {
        let constants = &mut self.model.constants;
        let mut unshared = None;
        let shared = self.shared.get_mut(buffer).unwrap_or(&mut unshared);
        match *shared {
            Some(index) if matches!(&constants[index].origin, Origin::File(other) if *other == stored) => index,
            _ => {
                constants.push(Constant::new(Origin::File(stored)));
                *shared.insert(constants.len() - 1)
            }
        }
    }
}

fn quantize(table: Table, def: &mut TensorDef) -> Result<()> {
    let (reader, scales_at, zeros_at) = (table.reader, table.vector(2, 4)?, table.vector(3, 8)?);
    let (count, zeros) = (scales_at.len() / 4, zeros_at.len() / 8);
    let mut scales = Buffer::new(scales_at.len())?;
    reader.read(scales_at.start, &mut scales)?;
    let values: &[f32] = bytemuck::cast_slice(&scales);
    if matches!(values, [] | [0.0]) {
        // The converter gives that scale to an int16 tensor that was always zero while it was calibrated.
        def.ty.quant = (count == 1 && def.ty.dtype == I16).then_some(Quant { scale: 1e-12, zero_point: 0 });
        return Ok(());
    }
    ensure!(
        values.iter().all(|scale| scale.is_finite() && *scale >= 0.0),
        InvalidModel,
        "a scale is negative or not finite"
    );
    ensure!(zeros == count || zeros <= 1, InvalidModel, "it has {count} scales, but {zeros} zero points");
    let mut stored_zeros = Buffer::new(8 * zeros.max(1))?;
    reader.read(zeros_at.start, &mut stored_zeros[..zeros_at.len()])?;
    let zero_points: &[i64] = bytemuck::cast_slice(&stored_zeros);
    let allowed = match def.ty.dtype {
        I8 => -128..=127,
        U8 => 0..=255,
        I16 => -32768..=32767,
        U16 => 0..=65535,
        _ => i32::MIN.into()..=i32::MAX.into(),
    };
    if let Some(zero) = zero_points.iter().find(|zero| !allowed.contains(*zero)) {
        bail!(InvalidModel, "its zero point {zero} is outside the range of {}", def.ty.dtype);
    }
    def.ty.quant = Some(Quant { scale: values[0], zero_point: zero_points[0] as i32 });
    if count == 1 {
        return Ok(());
    }
    // Some converters give a bias the axis of its filter.
    let axis = if def.ty.shape.len() == 1 { 0 } else { table.index(6)? };
    let shape = def.ty.shape;
    ensure!(shape.get(axis) == Some(&count), InvalidModel, "{count} scales do not fit axis {axis} of shape {shape}");
    let mut varied = None;
    if zero_points.iter().any(|zero| *zero != zero_points[0]) {
        let floats = bytemuck::cast_slice_mut(varied.insert(Buffer::new(4 * count)?));
        floats.iter_mut().zip(zero_points).for_each(|(to, zero): (&mut f32, _)| *to = *zero as f32);
    }
    let share = |values| Rc::new(Storage::new(values));
    def.channels = Some(Channels { axis, count, scales: share(scales), zero_points: varied.map(share) });
    Ok(())
}
