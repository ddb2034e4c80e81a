//! A model's files, which stay outside linear memory. Nothing here assumes alignment or trusts an offset.

use crate::ensure;
use crate::error::Result;
use crate::memory::{Buffer, allocator};
use crate::simd::U8x16;
use crate::tensor::DType;
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

pub trait File {
    fn size(&self) -> usize;

    /// The range lies inside the file.
    fn read(&self, at: usize, into: &mut [u8]);

    /// Says that these bytes will never be read again.
    fn discard(&self, _range: Range<usize>) {}
}

impl File for Vec<u8> {
    fn size(&self) -> usize {
        self.len()
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        into.copy_from_slice(&self[at..at + into.len()]);
    }
}

/// A call into the host costs as much as copying about this many bytes, so small reads go through a cache of pages.
const PAGE_BYTES: usize = 2048;
const PAGES: usize = 32;
/// The unit in which a file is discarded. It is small beside any file whose size matters.
const CHUNK_BYTES: usize = 4 << 20;
/// Offsets can be shared, so a small file can describe a vast tree. No file may be read more often than this.
const READS_PER_BYTE: u64 = 32;
const FREE_READS: u64 = 1 << 20;
/// Caps all but the weights, because what is parsed from it is held in memory that cannot fail gracefully.
const MAX_STRUCTURE_BYTES: usize = 96 << 20;

/// The gate at which reading is charged against the limits.
#[derive(Default)]
pub struct Reader {
    /// As the model names it. That of the model's own file is empty.
    pub path: String,
    file: OnceCell<Box<dyn File>>,
    size: Cell<usize>,
    /// Each page with its number.
    pages: RefCell<Vec<(usize, [u8; PAGE_BYTES])>>,
    bytes_read: Cell<u64>,
    structure_bytes: Cell<usize>,
    /// For each chunk, how many `FileRange`s reach into it.
    claims: RefCell<Vec<u32>>,
    discards: Cell<bool>,
}

impl Reader {
    pub fn new(file: Box<dyn File>) -> Rc<Self> {
        let reader = Reader::default();
        reader.attach(file);
        Rc::new(reader)
    }

    /// For a file of weights that the model names. It is empty until it is attached.
    pub fn external(path: String) -> Rc<Self> {
        Rc::new(Reader { path, ..Reader::default() })
    }

    pub fn attach(&self, file: Box<dyn File>) {
        self.size.set(self.file.get_or_init(|| file).size());
    }

    pub fn size(&self) -> usize {
        self.size.get()
    }

    /// From now on, a chunk is discarded once no `FileRange` reaches into it, so that a weight is not held twice.
    pub fn discard_as_read(&self) {
        self.discards.set(true);
    }

    /// The `len` bytes at `at`, if the file has them.
    pub fn range(&self, at: u64, len: u64) -> Result<Range<usize>> {
        let end = at.saturating_add(len);
        ensure!(
            end <= self.size() as u64,
            InvalidModel,
            "the file {}{}is cut short or damaged: it has {} bytes, but refers to data up to byte {end}",
            self.path,
            if self.path.is_empty() { "" } else { " " },
            self.size()
        );
        Ok(at as usize..end as usize)
    }

    pub fn read(&self, at: usize, into: &mut [u8]) -> Result<()> {
        self.range(at as u64, into.len() as u64)?;
        self.bytes_read.update(|bytes| bytes + into.len() as u64);
        ensure!(
            self.bytes_read.get() <= FREE_READS + READS_PER_BYTE * self.size() as u64,
            LimitExceeded,
            "the file refers to the same data so often that decoding would read it over {READS_PER_BYTE} times"
        );
        let Some(file) = self.file.get() else { return Ok(()) };
        let offset = at % PAGE_BYTES;
        if offset + into.len() > PAGE_BYTES || !self.path.is_empty() {
            file.read(at, into);
            return Ok(());
        }
        let mut pages = self.pages.borrow_mut();
        if pages.is_empty() {
            pages.resize(PAGES, (usize::MAX, [0; PAGE_BYTES]));
        }
        let number = at / PAGE_BYTES;
        let (held, page) = &mut pages[number % PAGES];
        if std::mem::replace(held, number) != number {
            let start = at - offset;
            file.read(start, &mut page[..PAGE_BYTES.min(self.size() - start)]);
        }
        into.copy_from_slice(&page[offset..offset + into.len()]);
        Ok(())
    }

    /// The unsigned integer of `width` bytes, the lowest first.
    pub fn number(&self, at: usize, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.read(at, &mut bytes[..width])?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Part of the model's structure.
    pub fn bytes(&self, range: Range<usize>) -> Result<Vec<u8>> {
        self.count_structure(range.len())?;
        let mut bytes = vec![0; range.len()];
        self.read(range.start, &mut bytes)?;
        Ok(bytes)
    }

    pub fn text(&self, range: Range<usize>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(range)?).into_owned())
    }

    /// Charges for structure that is about to be held in memory.
    pub fn count_structure(&self, bytes: usize) -> Result<()> {
        self.structure_bytes.update(|total| total.saturating_add(bytes));
        ensure!(
            self.structure_bytes.get() <= MAX_STRUCTURE_BYTES,
            LimitExceeded,
            "the file's names, shapes and options are above the limit of {MAX_STRUCTURE_BYTES} bytes"
        );
        allocator::check_room(4 * bytes)
    }
}

/// Bytes of a file that will be read after its structure, such as a weight. They stay readable while this lasts.
pub struct FileRange {
    pub reader: Rc<Reader>,
    pub bytes: Range<usize>,
}

impl FileRange {
    pub fn new(reader: &Rc<Reader>, bytes: Range<usize>) -> Self {
        let range = FileRange { reader: reader.clone(), bytes };
        let mut claims = reader.claims.borrow_mut();
        let chunks = range.chunks();
        if claims.len() < chunks.end {
            claims.resize(chunks.end, 0);
        }
        claims[chunks].iter_mut().for_each(|claims| *claims += 1);
        range
    }

    fn chunks(&self) -> Range<usize> {
        self.bytes.start / CHUNK_BYTES..self.bytes.end.div_ceil(CHUNK_BYTES)
    }

    /// The first `count` elements. If several share a byte, the lowest bits come first, and each is given a byte.
    pub fn read_elements(&self, dtype: DType, count: usize, packed_bits: Option<usize>) -> Result<Buffer> {
        FileRange::decode(dtype, count, packed_bits, &mut |to| self.reader.read(self.bytes.start, to))
    }

    /// Like `read_elements`, from the bytes that `fill` writes.
    pub fn decode(
        dtype: DType,
        count: usize,
        packed_bits: Option<usize>,
        fill: &mut dyn FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<Buffer> {
        let mut values = Buffer::new(count.saturating_mul(dtype.size()))?;
        let Some(bits) = packed_bits else {
            fill(&mut values)?;
            if dtype == DType::Bool {
                values.iter_mut().for_each(|value| *value = (*value).min(1));
            }
            return Ok(values);
        };
        let per_byte = 8 / bits;
        fill(&mut values[..count.div_ceil(per_byte)])?;
        // From the end, so that no byte is overwritten before it is read.
        let in_vectors = if bits == 4 { count / 32 * 32 } else { 0 };
        for at in (in_vectors..count).rev() {
            let top = values[at / per_byte] << (8 - bits - at % per_byte * bits);
            values[at] = if dtype == DType::I8 { (top as i8 >> (8 - bits)) as u8 } else { top >> (8 - bits) };
        }
        let nibbles: [u8; 16] = std::array::from_fn(|n| if dtype == DType::I8 && n >= 8 { n | 0xf0 } else { n } as u8);
        let widen = |bytes: U8x16| U8x16::load(&nibbles).swizzle(bytes & U8x16::splat(15));
        for vector in (0..in_vectors / 32).rev() {
            let pairs = U8x16::load_at(&values, 16 * vector);
            let [first, second] = widen(pairs).interleave(widen(pairs.to_words().shift_right(4).to_bytes()));
            first.store_at(&mut values, 32 * vector);
            second.store_at(&mut values, 32 * vector + 16);
        }
        Ok(values)
    }
}

impl Drop for FileRange {
    fn drop(&mut self) {
        let Reader { claims, file, discards, .. } = &*self.reader;
        for chunk in self.chunks() {
            let claims = &mut claims.borrow_mut()[chunk];
            *claims -= 1;
            if let (0, true, Some(file)) = (*claims, discards.get(), file.get()) {
                file.discard(chunk * CHUNK_BYTES..(chunk + 1).saturating_mul(CHUNK_BYTES));
            }
        }
    }
}
