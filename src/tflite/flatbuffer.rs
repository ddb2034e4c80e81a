//! Reads FlatBuffers from a file that stays outside linear memory.

use crate::error::Result;
use crate::model::Reader;
use crate::{ensure, error};
use std::ops::Range;

/// What a table is charged as structure: about the least that is made of one.
const TABLE_BYTES: usize = 32;

/// A field's place in its table.
#[derive(Clone, Copy)]
pub struct Field(pub usize);

/// Where the offset at `at` leads.
fn follow(reader: &Reader, at: usize) -> Result<usize> {
    Ok(reader.range(at as u64 + reader.number(at, 4)?, 4)?.start)
}

/// An absent table, vector or string reads as an empty one.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub reader: &'a Reader,
    at: usize,
    vtable: usize,
    fields: usize,
}

impl<'a> Table<'a> {
    /// The table that the offset at `at` leads to.
    pub fn at(reader: &'a Reader, at: usize) -> Result<Self> {
        reader.count_structure(TABLE_BYTES)?;
        let at = follow(reader, at)?;
        let vtable = usize::try_from(at as i64 - i64::from(reader.number(at, 4)? as i32));
        let vtable = vtable.map_err(|_| error!(InvalidModel, "the file is damaged: byte {at} starts no table"))?;
        Ok(Table { reader, at, vtable, fields: (reader.number(vtable, 2)? as usize / 2).saturating_sub(2) })
    }

    /// Where a field is stored, if it is.
    pub fn position(&self, field: Field) -> Result<Option<usize>> {
        if field.0 >= self.fields {
            return Ok(None);
        }
        let offset = self.reader.number(self.vtable.saturating_add(4 + 2 * field.0), 2)? as usize;
        Ok((offset > 0).then_some(self.at.saturating_add(offset)))
    }

    /// An unsigned field of `width` bytes whose default is 0.
    pub fn number(&self, field: Field, width: usize) -> Result<u64> {
        self.position(field)?.map_or(Ok(0), |at| self.reader.number(at, width))
    }

    pub fn byte(&self, field: Field) -> Result<u8> {
        Ok(self.number(field, 1)? as u8)
    }

    pub fn index(&self, field: Field) -> Result<usize> {
        Ok(self.number(field, 4)? as usize)
    }

    pub fn table(&self, field: Field) -> Result<Table<'a>> {
        self.position(field)?.map_or(Ok(Table { fields: 0, ..*self }), |at| Table::at(self.reader, at))
    }

    /// The bytes of a vector whose elements have `width` bytes.
    pub fn vector(&self, field: Field, width: usize) -> Result<Range<usize>> {
        let Some(at) = self.position(field)? else { return Ok(0..0) };
        let at = follow(self.reader, at)?;
        self.reader.range(at as u64 + 4, self.reader.number(at, 4)? * width as u64)
    }

    pub fn tables(&self, field: Field) -> Result<Tables<'a>> {
        Ok(Tables { reader: self.reader, offsets: self.vector(field, 4)? })
    }

    pub fn ints(&self, field: Field) -> Result<Vec<i32>> {
        Ok(ints(&self.reader.bytes(self.vector(field, 4)?)?))
    }

    pub fn text(&self, field: Field) -> Result<String> {
        self.reader.text(self.vector(field, 1)?)
    }
}

pub fn ints(bytes: &[u8]) -> Vec<i32> {
    bytes.as_chunks().0.iter().map(|int| i32::from_le_bytes(*int)).collect()
}

/// A vector of tables.
#[derive(Clone)]
pub struct Tables<'a> {
    reader: &'a Reader,
    offsets: Range<usize>,
}

impl<'a> Tables<'a> {
    pub fn len(&self) -> usize {
        self.offsets.len() / 4
    }

    /// `what` names an element in the error.
    pub fn get(&self, index: usize, what: &str) -> Result<Table<'a>> {
        ensure!(index < self.len(), InvalidModel, "there is no {what} {index}: the file has {}", self.len());
        Table::at(self.reader, self.offsets.start + 4 * index)
    }
}

impl<'a> Iterator for Tables<'a> {
    type Item = Result<Table<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let at = self.offsets.next()?;
        self.offsets.start += 3;
        Some(Table::at(self.reader, at))
    }
}
