//! Sparse constants: a tree of dense and compressed levels, over a tensor that may be cut into blocks.

use crate::error::Result;
use crate::model::{FileRange, Reader};
use crate::tensor::{MAX_RANK, Shape};
use crate::tflite::flatbuffer::{Field, Table};
use crate::tflite::schema::{dimension_metadata as level, index_vector, sparsity};
use crate::{ensure, error};
use std::rc::Rc;

pub struct Sparsity(Vec<Level>);

struct Level {
    len: usize,
    /// In elements of the dense tensor.
    stride: usize,
    /// Where each parent's children start, and the index of each child. A dense level has neither.
    compressed: Option<[Indices; 2]>,
}

struct Indices {
    range: FileRange,
    width: usize,
}

fn damaged() -> crate::error::Error {
    error!(InvalidModel, "its sparse indices do not fit its shape and values")
}

impl Indices {
    /// A union of vectors of int32, uint16 and uint8.
    fn read(reader: &Rc<Reader>, table: Table, [tag, vector]: [Field; 2]) -> Result<Indices> {
        let width = match table.byte(tag)? {
            1 => 4,
            2 => 2,
            3 => 1,
            _ => return Err(damaged()),
        };
        Ok(Indices { range: FileRange::new(reader, table.table(vector)?.vector(index_vector::VALUES, width)?), width })
    }

    fn get(&self, index: usize) -> Result<usize> {
        let FileRange { reader, bytes } = &self.range;
        let at = (index < bytes.len() / self.width).then(|| bytes.start + index * self.width).ok_or_else(damaged)?;
        Ok(reader.number(at, self.width)? as usize)
    }
}

impl Sparsity {
    pub fn read(reader: &Rc<Reader>, table: Table, shape: &Shape) -> Result<Option<Sparsity>> {
        let order = table.ints(sparsity::TRAVERSAL_ORDER)?;
        let blocked = table.ints(sparsity::BLOCK_MAP)?;
        let described = table.tables(sparsity::DIM_METADATA)?;
        if order.is_empty() {
            return Ok(None);
        }
        let (rank, depth) = (shape.len(), order.len());
        let complete = depth <= 2 * MAX_RANK && (0..depth).all(|axis| order.contains(&(axis as i32)));
        ensure!(complete && depth == rank + blocked.len(), InvalidModel, "its sparse levels do not fit shape {shape}");
        // The axes of the tensor, and then one inside each block.
        let mut axes: Vec<(usize, usize)> = shape.iter().copied().zip(shape.strides()).collect();
        for (block, &axis) in blocked.iter().enumerate() {
            let position = order.iter().position(|&axis| axis as usize == rank + block).unwrap_or(depth);
            let size = described.get(position, "sparse level")?.index(level::DENSE_SIZE)?;
            let divides = |(len, _): &&mut (usize, usize)| *len > 0 && len.is_multiple_of(size);
            let (len, stride) = axes[..rank].get_mut(axis as usize).filter(divides).ok_or_else(damaged)?;
            let inner = (size, *stride);
            (*len, *stride) = (*len / size, *stride * size);
            axes.push(inner);
        }
        let mut levels = Vec::new();
        for (position, &axis) in order.iter().enumerate() {
            let table = described.get(position, "sparse level")?;
            let (len, stride) = axes[axis as usize];
            let mut compressed = None;
            if table.byte(level::FORMAT)? != 0 {
                let starts = Indices::read(reader, table, [level::SEGMENTS_TYPE, level::SEGMENTS])?;
                compressed = Some([starts, Indices::read(reader, table, [level::INDICES_TYPE, level::INDICES])?]);
            }
            levels.push(Level { len, stride, compressed });
        }
        Ok(Some(Sparsity(levels)))
    }

    /// Writes the `values`, of `size` bytes each, to their places in `dense`.
    pub fn expand(&self, values: &[u8], size: usize, dense: &mut [u8]) -> Result<()> {
        if dense.is_empty() {
            return Ok(());
        }
        let mut values = values.chunks_exact(size);
        visit(&self.0, 0, 0, &mut |at| {
            dense[at * size..][..size].copy_from_slice(values.next().ok_or_else(damaged)?);
            Ok(())
        })
    }
}

/// Every path down ends in a value or in a read of the file, so the work is bounded by the file's size.
fn visit(levels: &[Level], parent: usize, at: usize, place: &mut dyn FnMut(usize) -> Result<()>) -> Result<()> {
    let [Level { len, stride, compressed }, below @ ..] = levels else { return place(at) };
    let children = match compressed {
        Some([starts, _]) => starts.get(parent)?..starts.get(parent.saturating_add(1))?,
        None => parent.saturating_mul(*len)..parent.saturating_add(1).checked_mul(*len).ok_or_else(damaged)?,
    };
    for (position, child) in children.enumerate() {
        let index = compressed.as_ref().map_or(Ok(position), |[_, indices]| indices.get(child))?;
        visit(below, child, at + (index < *len).then(|| index * stride).ok_or_else(damaged)?, place)?;
    }
    Ok(())
}
