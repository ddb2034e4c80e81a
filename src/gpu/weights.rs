//! Constants, in the form in which kernels read them.

use super::format::Format;
use crate::error::Result;
use crate::kernels::copy::Axis;
use crate::ops::Storage;
use crate::tensor::{Buffer, DType};
use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

/// Matrices of weights, cut into blocks of four steps along the depth by four columns, and padded with zeros.
/// The axes say where the elements lie in the source.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocks {
    /// Groups or batches, then taps.
    pub matrices: [Axis; 2],
    pub depth: Axis,
    pub columns: Axis,
    /// Of 8-bit weights, which are widened.
    pub zero_point: i32,
}

impl Blocks {
    pub fn count(&self) -> usize {
        let lens =
            [self.matrices[0].len, self.matrices[1].len, self.depth.len.div_ceil(4), self.columns.len.div_ceil(4)];
        lens.into_iter().fold(16, usize::saturating_mul)
    }

    /// Calls `copy` with each element's position in the source and in the blocks.
    fn each(&self, copy: &mut dyn FnMut(usize, usize)) {
        let Blocks { matrices: [outer, inner], depth, columns, .. } = self;
        let (depth_quads, column_quads) = (depth.len.div_ceil(4), columns.len.div_ceil(4));
        for block in 0..self.count() / 16 {
            let (line, first_column) = (block / column_quads, block % column_quads * 4);
            let (matrix, first_step) = (line / depth_quads, line % depth_quads * 4);
            let start = matrix / inner.len * outer.stride as usize + matrix % inner.len * inner.stride as usize;
            for step in first_step..depth.len.min(first_step + 4) {
                for column in first_column..columns.len.min(first_column + 4) {
                    let source = start + step * depth.stride as usize + column * columns.stride as usize;
                    copy(source, block * 16 + step % 4 * 4 + column % 4);
                }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Form {
    pub source: DType,
    pub format: Format,
    /// Without them the elements keep their order.
    pub blocks: Option<Blocks>,
}

pub struct Weight {
    /// The same in every program of a model that has this constant in this form, so that it is uploaded once.
    pub id: usize,
    pub bytes: u64,
    pub(super) storage: Rc<Storage>,
    pub(super) form: Form,
}

impl Weight {
    /// What its buffer starts with.
    pub fn contents(&self) -> Result<Buffer> {
        let (source, mut contents) = (self.storage.bytes()?, Buffer::new(self.bytes as usize)?);
        let halved = self.form.format == Format::HALF;
        if self.form.blocks.is_none() && !halved {
            contents[..source.len()].copy_from_slice(source);
            return Ok(contents);
        }
        let zero_point = self.form.blocks.as_ref().map_or(0.0, |blocks| blocks.zero_point as f32);
        let mut copy = |from: usize, to: usize| {
            let value = match self.form.source {
                DType::I8 => f32::from(source[from] as i8) - zero_point,
                DType::U8 => f32::from(source[from]) - zero_point,
                _ => cast_slice(source)[from],
            };
            match halved {
                true => cast_slice_mut(&mut contents)[to] = f16::from_f32(value),
                false => cast_slice_mut(&mut contents)[to] = value,
            }
        };
        match &self.form.blocks {
            Some(blocks) => blocks.each(&mut copy),
            None => (0..source.len() / size_of::<f32>()).for_each(|at| copy(at, at)),
        }
        Ok(contents)
    }
}

/// Numbers a model's weights. It keeps none of them alive.
#[derive(Default)]
pub struct WeightIds {
    /// By the address of the storage, which the `Weak` keeps from being used again.
    known: BTreeMap<usize, (Weak<Storage>, Forms)>,
    next: usize,
}

type Forms = Vec<(Form, usize)>;

impl WeightIds {
    pub(super) fn of(&mut self, storage: &Rc<Storage>, form: &Form) -> usize {
        let (_, forms) = self.known.entry(Rc::as_ptr(storage).addr()).or_insert((Rc::downgrade(storage), Vec::new()));
        forms.iter().find(|(known, _)| known == form).map(|&(_, id)| id).unwrap_or_else(|| {
            self.next += 1;
            forms.push((form.clone(), self.next));
            self.next
        })
    }

    pub(super) fn forget_dropped(&mut self) {
        self.known.retain(|_, (storage, _)| storage.strong_count() > 0);
    }
}
