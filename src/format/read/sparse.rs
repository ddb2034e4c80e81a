//! Sparse constants: a tree of dense and compressed levels, over a tensor that may be cut into blocks.

use super::Reader;
use super::flatbuffer::Table;
use crate::error::Result;
use crate::tensor::{MAX_RANK, Shape};
use crate::{ensure, error};
use std::ops::Range;

#[derive(PartialEq)]
pub struct Sparsity(Vec<Level>);

#[derive(PartialEq)]
struct Level {
    len: usize,
    /// In elements of the dense tensor.
    stride: usize,
    /// Where each parent's children start, and the index of each child. A dense level has neither.
    compressed: Option<[Indices; 2]>,
}

#[derive(PartialEq)]
struct Indices {
    bytes: Range<usize>,
    width: usize,
}

fn damaged() -> crate::error::Error {
    error!(InvalidModel, "its sparse indices do not fit its shape and values")
}

impl Indices {
    /// The union at `field`.
    fn read(level: Table, field: usize) -> Result<Indices> {
        let width = *[4, 2, 1].get((level.number(field, 1)? as usize).wrapping_sub(1)).ok_or_else(damaged)?;
        Ok(Indices { bytes: level.table(field + 1)?.vector(0, width)?, width })
    }

    fn get(&self, reader: &Reader, index: usize) -> Result<usize> {
        let inside = index < self.bytes.len() / self.width;
        Ok(reader.number(inside.then(|| self.bytes.start + index * self.width).ok_or_else(damaged)?, self.width)?
            as usize)
    }
}

impl Sparsity {
    pub fn read(table: Table, shape: &Shape) -> Result<Option<Box<Sparsity>>> {
        let (order, blocked, described) = (table.ints(0)?, table.ints(1)?, table.tables(2)?);
        if order.is_empty() {
            return Ok(None);
        }
        let (rank, depth) = (shape.len(), order.len());
        let complete = depth <= 2 * MAX_RANK && (0..depth).all(|axis| order.contains(&(axis as i32)));
        ensure!(complete && depth == rank + blocked.len(), InvalidModel, "its sparse levels do not fit shape {shape}");
        // The axes of the tensor, and then one inside each block.
        let mut axes: Vec<(usize, usize)> = shape.iter().copied().zip(shape.strides()).collect();
        for (block, &axis) in blocked.iter().enumerate() {
            let level = order.iter().position(|&axis| axis as usize == rank + block).unwrap_or(depth);
            let size = described.get(level, "sparse level")?.index(1)?;
            let divides = |(len, _): &&mut (usize, usize)| *len > 0 && len.is_multiple_of(size);
            let (len, stride) = axes[..rank].get_mut(axis as usize).filter(divides).ok_or_else(damaged)?;
            let inner = (size, *stride);
            (*len, *stride) = (*len / size, *stride * size);
            axes.push(inner);
        }
        let mut levels = Vec::new();
        for (level, &axis) in order.iter().enumerate() {
            let (table, (len, stride)) = (described.get(level, "sparse level")?, axes[axis as usize]);
            let mut compressed = None;
            if table.number(0, 1)? != 0 {
                compressed = Some([Indices::read(table, 2)?, Indices::read(table, 4)?]);
            }
            levels.push(Level { len, stride, compressed });
        }
        Ok(Some(Box::new(Sparsity(levels))))
    }

    /// Writes the `values`, of `size` bytes each, to their places in `dense`.
    pub fn expand(&self, reader: &Reader, values: &[u8], size: usize, dense: &mut [u8]) -> Result<()> {
        if dense.is_empty() {
            return Ok(());
        }
        let mut values = values.chunks_exact(size);
        visit(reader, &self.0, 0, 0, &mut |at| {
            dense[at * size..][..size].copy_from_slice(values.next().ok_or_else(damaged)?);
            Ok(())
        })
    }
}

/// Every path down ends in a value or in a read of the file, so the work is bounded by the file's size.
fn visit(
    reader: &Reader,
    levels: &[Level],
    parent: usize,
    at: usize,
    place: &mut dyn FnMut(usize) -> Result<()>,
) -> Result<()> {
    let [Level { len, stride, compressed }, below @ ..] = levels else { return place(at) };
    let children = match compressed {
        Some([starts, _]) => starts.get(reader, parent)?..starts.get(reader, parent.saturating_add(1))?,
        None => parent.saturating_mul(*len)..parent.saturating_add(1).checked_mul(*len).ok_or_else(damaged)?,
    };
    for (position, child) in children.enumerate() {
        let index = compressed.as_ref().map_or(Ok(position), |[_, indices]| indices.get(reader, child))?;
        visit(reader, below, child, at + (index < *len).then(|| index * stride).ok_or_else(damaged)?, place)?;
    }
    Ok(())
}
