//! Reads FlatBuffers from a file that stays outside linear memory. It assumes no alignment and trusts no offset.

use crate::error::Result;
use crate::memory::allocator;
use crate::{ensure, error};
use std::cell::{Cell, RefCell};
use std::ops::Range;

pub trait File {
    fn size(&self) -> usize;

    /// The range lies inside the file.
    fn read(&self, at: usize, into: &mut [u8]);
}

impl File for Vec<u8> {
    fn size(&self) -> usize {
        self.len()
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        into.copy_from_slice(&self[at..at + into.len()]);
    }
}

const PAGE_BYTES: usize = 2048;
const PAGES: usize = 32;
/// Offsets can be shared, so a small file can describe a vast tree. No file may be read more often than this.
const READS_PER_BYTE: u64 = 32;
const FREE_READS: u64 = 1 << 20;
/// Caps all but the constants, because what is parsed from it is held in memory that cannot fail gracefully.
const MAX_STRUCTURE_BYTES: usize = 96 << 20;

pub struct Reader {
    file: Box<dyn File>,
    pub size: usize,
    /// Each page with its number.
    pages: RefCell<Vec<(usize, [u8; PAGE_BYTES])>>,
    read: Cell<u64>,
    structure: Cell<usize>,
}

impl Reader {
    pub fn new(file: Box<dyn File>) -> Self {
        let pages = RefCell::new(vec![(usize::MAX, [0; PAGE_BYTES]); PAGES]);
        Reader { size: file.size(), file, pages, read: Cell::new(0), structure: Cell::new(0) }
    }

    /// The `len` bytes at `at`, if the file has them.
    pub fn range(&self, at: u64, len: u64) -> Result<Range<usize>> {
        let (end, size) = (at.saturating_add(len), self.size);
        ensure!(
            end <= size as u64,
            InvalidModel,
            "the file is cut short or damaged: it has {size} bytes, but refers to data up to byte {end}"
        );
        Ok(at as usize..end as usize)
    }

    pub fn read(&self, at: usize, into: &mut [u8]) -> Result<()> {
        self.range(at as u64, into.len() as u64)?;
        self.read.set(self.read.get() + into.len() as u64);
        ensure!(
            self.read.get() <= FREE_READS + READS_PER_BYTE * self.size as u64,
            LimitExceeded,
            "the file refers to the same data so often that decoding would read it over {READS_PER_BYTE} times"
        );
        let (number, offset) = (at / PAGE_BYTES, at % PAGE_BYTES);
        if offset + into.len() > PAGE_BYTES {
            self.file.read(at, into);
            return Ok(());
        }
        let (held, page) = &mut self.pages.borrow_mut()[number % PAGES];
        if std::mem::replace(held, number) != number {
            self.file.read(at - offset, &mut page[..PAGE_BYTES.min(self.size - (at - offset))]);
        }
        into.copy_from_slice(&page[offset..offset + into.len()]);
        Ok(())
    }

    fn count_structure(&self, bytes: usize) -> Result<()> {
        self.structure.set(self.structure.get().saturating_add(bytes));
        ensure!(
            self.structure.get() <= MAX_STRUCTURE_BYTES,
            LimitExceeded,
            "the file's names, shapes and options are above the limit of {MAX_STRUCTURE_BYTES} bytes"
        );
        allocator::check_room(4 * bytes)
    }

    /// The unsigned integer of `width` bytes.
    pub fn number(&self, at: usize, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.read(at, &mut bytes[..width])?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn bytes(&self, range: Range<usize>) -> Result<Vec<u8>> {
        self.count_structure(range.len())?;
        let mut bytes = vec![0; range.len()];
        self.read(range.start, &mut bytes)?;
        Ok(bytes)
    }

    /// Where the offset at `at` leads.
    fn follow(&self, at: usize) -> Result<usize> {
        Ok(self.range(at as u64 + self.number(at, 4)?, 4)?.start)
    }

    /// The table that the offset at `at` leads to.
    pub fn table(&self, at: usize) -> Result<Table<'_>> {
        self.count_structure(32)?;
        let at = self.follow(at)?;
        let vtable = usize::try_from(at as i64 - i64::from(self.number(at, 4)? as i32));
        let vtable = vtable.map_err(|_| error!(InvalidModel, "the file is damaged: byte {at} starts no table"))?;
        Ok(Table { reader: self, at, vtable, fields: (self.number(vtable, 2)? as usize / 2).saturating_sub(2) })
    }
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
    /// Where a field is stored, if it is.
    pub fn position(&self, field: usize) -> Result<Option<usize>> {
        if field >= self.fields {
            return Ok(None);
        }
        let offset = self.reader.number(self.vtable.saturating_add(4 + 2 * field), 2)? as usize;
        Ok((offset > 0).then_some(self.at.saturating_add(offset)))
    }

    /// An unsigned field of `width` bytes whose default is 0.
    pub fn number(&self, field: usize, width: usize) -> Result<u64> {
        self.position(field)?.map_or(Ok(0), |at| self.reader.number(at, width))
    }

    pub fn index(&self, field: usize) -> Result<usize> {
        Ok(self.number(field, 4)? as usize)
    }

    pub fn table(&self, field: usize) -> Result<Table<'a>> {
        self.position(field)?.map_or(Ok(Table { fields: 0, ..*self }), |at| self.reader.table(at))
    }

    /// The bytes of a vector whose elements have `width` bytes.
    pub fn vector(&self, field: usize, width: usize) -> Result<Range<usize>> {
        let Some(at) = self.position(field)? else { return Ok(0..0) };
        let at = self.reader.follow(at)?;
        self.reader.range(at as u64 + 4, self.reader.number(at, 4)? * width as u64)
    }

    pub fn tables(&self, field: usize) -> Result<Tables<'a>> {
        Ok(Tables { reader: self.reader, offsets: self.vector(field, 4)? })
    }

    pub fn ints(&self, field: usize) -> Result<Vec<i32>> {
        Ok(ints(&self.reader.bytes(self.vector(field, 4)?)?))
    }

    pub fn text(&self, field: usize) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.reader.bytes(self.vector(field, 1)?)?).into_owned())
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
        self.reader.table(self.offsets.start + 4 * index)
    }
}

impl<'a> Iterator for Tables<'a> {
    type Item = Result<Table<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let at = self.offsets.next()?;
        self.offsets.start += 3;
        Some(self.reader.table(at))
    }
}
