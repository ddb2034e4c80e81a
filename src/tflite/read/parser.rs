//! What is known while a file is being read.

use crate::error::Result;
use crate::model::{Model, Reader};
use crate::tensor::DType;
use crate::tflite::flatbuffer::{Table, Tables};
use crate::tflite::schema::buffer;
use crate::tflite::table::Row;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

pub struct Parser<'a> {
    pub reader: &'a Rc<Reader>,
    pub is_circle: bool,
    pub root: Table<'a>,
    pub buffers: Tables<'a>,
    /// For each buffer, the dense weight that was last made of it, and how that reads it.
    pub shared: Vec<Option<(usize, Encoding)>>,
    /// For each operator code, its row, or else its name.
    pub operators: Vec<std::result::Result<&'static Row, String>>,
    /// The tensors that the file gives each subgraph.
    pub tensors: Vec<Range<usize>>,
    /// The container and the name of each resource variable, or the number of a table, and its tensor.
    pub variables: Vec<([Vec<u8>; 2], usize)>,
    /// The number that stands for each string.
    pub strings: BTreeMap<Vec<u8>, usize>,
    /// For each subgraph, a type among its inputs and outputs that can pass only between subgraphs.
    pub foreign_ports: Vec<Option<&'static str>>,
    pub model: Model,
}

/// How a buffer holds a weight's elements.
#[derive(Clone, Copy, PartialEq)]
pub struct Encoding {
    pub dtype: DType,
    pub count: usize,
    /// The bits in an element, if several share a byte.
    pub packed_bits: Option<usize>,
}

impl Parser<'_> {
    /// The bytes of a buffer: inside the FlatBuffer or, in a large file, after it.
    pub fn buffer(&self, index: usize) -> Result<Range<usize>> {
        if index == 0 {
            return Ok(0..0);
        }
        let table = self.buffers.get(index, "buffer")?;
        match table.number(buffer::OFFSET, 8)? {
            0 | 1 => table.vector(buffer::DATA, 1),
            offset => self.reader.range(offset, table.number(buffer::SIZE, 8)?),
        }
    }
}
