//! Reads a tensor's type, its quantization, and where its values are.

use super::parser::{Encoding, Parser};
use super::sparse::Sparsity;
use crate::error::Result;
use crate::memory::Buffer;
use crate::model::{Channels, Declared, FileRange, Role, TensorDef};
use crate::ops::Storage;
use crate::tensor::DType::{self, *};
use crate::tensor::{List, Quant, TensorType};
use crate::tflite::flatbuffer::Table;
use crate::tflite::schema::{blockwise, quantization, tensor};
use crate::tflite::support::{LIST, STRING};
use crate::{bail, ensure};
use std::rc::Rc;

/// A weight in the file.
struct Stored {
    range: FileRange,
    encoding: Encoding,
    sparsity: Option<Sparsity>,
}

impl Stored {
    fn fetch(&self) -> Result<Buffer> {
        let Encoding { dtype, count, packed_bits } = self.encoding;
        let stored = if self.sparsity.is_some() { self.elements() } else { count };
        let values = self.range.read_elements(dtype, stored, packed_bits)?;
        let Some(sparsity) = &self.sparsity else { return Ok(values) };
        let mut dense = Buffer::new(count.saturating_mul(dtype.size()))?;
        sparsity.expand(&values, dtype.size(), &mut dense)?;
        Ok(dense)
    }

    /// How many the file holds.
    fn elements(&self) -> usize {
        let bytes = self.range.bytes.len();
        self.encoding.packed_bits.map_or(bytes / self.encoding.dtype.size(), |bits| bytes.saturating_mul(8 / bits))
    }
}

/// Symmetric quantization with a scale for each block along the last axis.
#[derive(Clone, Copy)]
pub struct Blockwise {
    /// The number of their tensor in the subgraph.
    pub scales: usize,
    pub block_size: usize,
}

impl Blockwise {
    pub fn read(tensor: Table) -> Result<Option<Blockwise>> {
        const TAG: u8 = 2;
        let parameters = tensor.table(tensor::QUANTIZATION)?;
        if parameters.byte(quantization::DETAILS_TYPE)? != TAG {
            return Ok(None);
        }
        let details = parameters.table(quantization::DETAILS)?;
        // Without zero points, converters write -1 or leave the field at its default.
        let is_symmetric = details.number(blockwise::ZERO_POINTS, 4)? as i32 <= 0;
        let (scales, block_size) = (details.index(blockwise::SCALES)?, details.index(blockwise::BLOCK_SIZE)?);
        Ok(is_symmetric.then_some(Blockwise { scales, block_size }))
    }
}

/// The dtype that a type's values take in memory, and their bits in the file if those are fewer. Otherwise its name.
fn element(code: i8, is_circle: bool) -> std::result::Result<(DType, Option<usize>), &'static str> {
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
        -1 if is_circle => (U8, Some(4)),
        5 => return Err(STRING),
        10 => return Err("float64"),
        11 => return Err("complex128"),
        14 => return Err(LIST),
        18 => return Err("bfloat16"),
        21 | 22 => return Err("float8"),
        -7..=-2 if is_circle => return Err("GGML or MX blocks"),
        _ => return Err("an unknown type"),
    })
}

impl Parser<'_> {
    /// Gives the name of the tensor's type too, if that is not supported.
    pub(super) fn tensor(&mut self, table: Table) -> Result<(TensorDef, Option<&'static str>)> {
        let mut def = TensorDef::new(table.text(tensor::NAME)?, TensorType::new(F32, &[])?, Role::Computed);
        let foreign = self.define(table, &mut def).map_err(|error| error.at(&format_args!("tensor {def}")))?;
        Ok((def, foreign))
    }

    fn define(&mut self, table: Table, def: &mut TensorDef) -> Result<Option<&'static str>> {
        let element = element(table.byte(tensor::TYPE)? as i8, self.is_circle);
        let (dtype, packed_bits) = match element {
            Ok(element) => element,
            Err(STRING) => (I32, None),
            Err(LIST) => {
                def.declared = Declared::Nothing;
                return Ok(Some(LIST));
            }
            Err(name) => return Ok(Some(name)),
        };
        let (shape, signature) = (table.ints(tensor::SHAPE)?, table.ints(tensor::SHAPE_SIGNATURE)?);
        ensure!(shape.iter().all(|&dim| dim >= -1), InvalidModel, "it has shape {}", List(&shape));
        def.ty = TensorType::new(dtype, &shape.iter().map(|dim| dim.unsigned_abs() as usize).collect::<Vec<_>>())?;
        for (axis, &dim) in shape.iter().enumerate() {
            def.dynamic |= u16::from(dim < 0 || signature.get(axis).is_some_and(|&dim| dim < 0)) << axis;
        }
        if shape.is_empty() && table.byte(tensor::HAS_RANK)? == 0 {
            def.declared = Declared::Dtype;
        }
        if element.is_err() {
            let buffer = self.buffer(table.index(tensor::BUFFER)?)?;
            if !buffer.is_empty() {
                def.role = self.strings(buffer, def.ty.count())?;
            }
            return Ok(Some(STRING));
        }
        let parameters = table.table(tensor::QUANTIZATION)?;
        let has_details = parameters.byte(quantization::DETAILS_TYPE)? != 0;
        if has_details && (Blockwise::read(table)?.is_none() || (dtype, packed_bits) != (I8, Some(4))) {
            return Ok(Some("blockwise or custom quantization, other than symmetric int4"));
        }
        if table.number(tensor::EXTERNAL_BUFFER_OR_COMPRESSION, if self.is_circle { 1 } else { 4 })? != 0 {
            return Ok(Some(if self.is_circle { "compressed weights" } else { "weights in an external file" }));
        }
        if matches!(dtype, I8 | U8 | I16 | U16 | I32 | I64) && !has_details {
            quantize(parameters, def)?;
        }
        def.packed_bits = packed_bits;
        let buffer = table.index(tensor::BUFFER)?;
        let range = self.buffer(buffer)?;
        let count = def.ty.count();
        let sparsity = Sparsity::read(self.reader, table.table(tensor::SPARSITY)?, &def.ty.shape)?;
        if table.byte(tensor::IS_VARIABLE)? != 0 {
            def.role = Role::Variable;
        } else if !range.is_empty() || count == 0 || sparsity.is_some() {
            let encoding = Encoding { dtype, count, packed_bits };
            let stored = Stored { range: FileRange::new(self.reader, range), encoding, sparsity };
            let held = stored.elements();
            let is_whole = stored.sparsity.is_some() || held >= count;
            ensure!(is_whole, InvalidModel, "it is {}, but has {held} values", def.ty);
            def.role = Role::Weight(self.weight(buffer, stored));
        } else if packed_bits.is_some() && def.ty.quant.is_none() {
            return Ok(Some("integers narrower than a byte"));
        }
        Ok(None)
    }

    /// Tensors that read a buffer in the same way share one weight, and so its packs.
    fn weight(&mut self, buffer: usize, stored: Stored) -> usize {
        let encoding = Some(stored.encoding).filter(|_| stored.sparsity.is_none());
        if self.shared.len() <= buffer {
            self.shared.resize(buffer + 1, None);
        }
        match self.shared[buffer] {
            Some((weight, known)) if Some(known) == encoding => weight,
            _ => {
                let weight = self.model.add_weight(Box::new(move || stored.fetch()));
                self.shared[buffer] = encoding.map(|encoding| (weight, encoding));
                weight
            }
        }
    }
}

fn quantize(table: Table, def: &mut TensorDef) -> Result<()> {
    let reader = table.reader;
    let (scales_at, zeros_at) = (table.vector(quantization::SCALE, 4)?, table.vector(quantization::ZERO_POINT, 8)?);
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
    let axis = if def.ty.shape.len() == 1 { 0 } else { table.index(quantization::QUANTIZED_DIMENSION)? };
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
