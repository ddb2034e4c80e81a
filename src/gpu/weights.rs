//! Constants, in the form in which kernels read them.

use super::format::Format;
use crate::error::Result;
use crate::kernels::copy::{Axis, simplify};
use crate::memory::Buffer;
use crate::ops::Storage;
use crate::tensor::DType;
use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

/// Matrices of weights, each with a row for every step along the depth, and padded with zeros to whole quads both ways.
/// The axes say where the elements lie in the source.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrices {
    /// Groups or batches, then taps.
    pub stack: [Axis; 2],
    pub depth: Axis,
    pub columns: Axis,
    /// Of 8-bit weights, which are widened.
    pub zero_point: i32,
}

impl Matrices {
    pub fn count(&self) -> usize {
        let lens = [self.stack[0].len, self.stack[1].len, self.depth.len.div_ceil(4), self.columns.len.div_ceil(4)];
        lens.into_iter().fold(16, usize::saturating_mul)
    }

    /// Whether the source has this layout already.
    pub fn are_in_place(&self) -> bool {
        let axes = simplify(&[self.stack[0], self.stack[1], self.depth, self.columns]);
        axes == [Axis { len: self.count(), stride: 1 }]
    }

    /// Calls `copy` with each element's position in the source and here.
    fn each(&self, copy: &mut dyn FnMut(usize, usize)) {
        let Matrices { stack: [outer, inner], depth, columns, .. } = self;
        let (depth_quads, row) = (depth.len.div_ceil(4), columns.len.next_multiple_of(4));
        for line in 0..outer.len * inner.len * depth_quads {
            let (matrix, first_step) = (line / depth_quads, line % depth_quads * 4);
            let start = matrix / inner.len * outer.stride as usize + matrix % inner.len * inner.stride as usize;
            for column in 0..columns.len {
                for step in first_step..depth.len.min(first_step + 4) {
                    let source = start + step * depth.stride as usize + column * columns.stride as usize;
                    copy(source, (line * 4 + step % 4) * row + column);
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
    pub matrices: Option<Matrices>,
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
        let lent = self.storage.lend()?;
        let source = lent.bytes()?;
        let mut contents = Buffer::new(self.bytes as usize)?;
        let halved = self.form.format == Format::HALF;
        if self.form.matrices.is_none() && !halved {
            contents[..source.len()].copy_from_slice(source);
            return Ok(contents);
        }
        let zero_point = self.form.matrices.as_ref().map_or(0.0, |matrices| matrices.zero_point as f32);
        let mut copy = |from: usize, to: usize| {
            let value = match self.form.source {
                DType::I8 => f32::from(source[from] as i8) - zero_point,
                DType::U8 => f32::from(source[from]) - zero_point,
                _ => cast_slice(source)[from],
            };
            match halved {
                true => cast_slice_mut(&mut contents)[to] = f16::from_f32(value).to_bits(),
                false => cast_slice_mut(&mut contents)[to] = value,
            }
        };
        match &self.form.matrices {
            Some(matrices) => matrices.each(&mut copy),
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
