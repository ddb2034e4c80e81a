//! A node's options, copied out of the file.

use super::flatbuffer::{Field, Table, ints};
use super::flexbuffer::Value;
use super::node_def;
use super::schema::{Layout, Place, operator};
use crate::error::{Error, Result};
use crate::graph::builder::size;
use crate::{ensure, error};

/// Fields go by their names in the layout. Those that are absent read as 0, or as empty.
pub struct Options {
    /// The layout's.
    names: &'static str,
    /// The eight bytes at each field, whose width only its reader knows.
    scalars: Vec<Option<u64>>,
    /// The elements of each field that is a vector or a string.
    vectors: Vec<Vec<u8>>,
    /// Those of a custom operator, in a form of its own.
    pub custom: Vec<u8>,
}

impl Options {
    pub fn read(node: Table, layout: Layout) -> Result<Options> {
        let reader = node.reader;
        let mut options =
            Options { names: layout.fields, scalars: Vec::new(), vectors: Vec::new(), custom: Vec::new() };
        let (tag, [tag_field, table_field]) = match layout.place {
            Place::None => return Ok(options),
            Place::First(tag) => (tag, [operator::OPTIONS_TYPE, operator::OPTIONS]),
            Place::Second(tag) => (tag, [operator::OPTIONS_2_TYPE, operator::OPTIONS_2]),
            Place::Custom => {
                options.custom = reader.bytes(match node.number(operator::LARGE_CUSTOM_OPTIONS_OFFSET, 8)? {
                    0 | 1 => node.vector(operator::CUSTOM_OPTIONS, 1)?,
                    offset => reader.range(offset, node.number(operator::LARGE_CUSTOM_OPTIONS_SIZE, 8)?)?,
                })?;
                return Ok(options);
            }
        };
        // As in LiteRT, options of another operator count as none.
        if node.byte(tag_field)? != tag {
            return Ok(options);
        }
        let table = node.table(table_field)?;
        for (index, name) in layout.fields.split(' ').enumerate() {
            let read = |at: usize| reader.number(at, reader.size().saturating_sub(at).clamp(1, 8));
            options.scalars.push(table.position(Field(index))?.map(read).transpose()?);
            if let [.., b'[', width, b']'] = name.as_bytes() {
                options.vectors.resize(index, Vec::new());
                options.vectors.push(reader.bytes(table.vector(Field(index), usize::from(width - b'0'))?)?);
            }
        }
        Ok(options)
    }

    fn position(&self, name: &str) -> Option<usize> {
        let is_named =
            |field: &str| field.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['));
        self.names.split(' ').position(is_named)
    }

    /// Whether the operator has such an option at all.
    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    fn index(&self, name: &str) -> usize {
        self.position(name).expect("the layout names each option that its lowering reads")
    }

    pub fn long_or(&self, name: &str, default: i64) -> i64 {
        self.scalars.get(self.index(name)).copied().flatten().map_or(default, |bits| bits as i64)
    }

    pub fn int(&self, name: &str) -> i32 {
        self.long_or(name, 0) as i32
    }

    pub fn byte(&self, name: &str) -> u8 {
        self.int(name) as u8
    }

    pub fn flag(&self, name: &str) -> bool {
        self.byte(name) != 0
    }

    pub fn float(&self, name: &str) -> f32 {
        f32::from_bits(self.int(name) as u32)
    }

    pub fn vector(&self, name: &str) -> &[u8] {
        self.vectors.get(self.index(name)).map_or(&[], |bytes| bytes)
    }

    pub fn ints(&self, name: &str) -> Vec<i64> {
        ints(self.vector(name)).into_iter().map(i64::from).collect()
    }

    pub fn longs(&self, name: &str) -> Vec<i64> {
        self.vector(name).as_chunks().0.iter().map(|long| i64::from_le_bytes(*long)).collect()
    }

    /// Custom options that are a C struct of int32.
    pub fn custom_ints(&self) -> Vec<i64> {
        ints(&self.custom).into_iter().map(i64::from).collect()
    }

    /// A number or a flag of custom options that are a FlexBuffer map or, for a Flex operator, its name and its node.
    pub fn custom_number(&self, key: &str) -> Result<Option<f64>> {
        let read = |root: Value| match root.is_map() {
            true => root.find(key)?.map_or(Some(None), |value| value.number().map(Some)),
            false => node_def::attribute(root.get(1)?.text()?, key),
        };
        if self.custom.is_empty() {
            Ok(None)
        } else {
            Value::root(&self.custom).and_then(read).ok_or_else(|| damaged(key))
        }
    }

    pub fn custom_flag(&self, key: &str) -> Result<bool> {
        Ok(self.custom_number(key)?.is_some_and(|flag| flag != 0.0))
    }

    /// One that must be positive.
    pub fn custom_size(&self, key: &str, default: Option<usize>) -> Result<usize> {
        let value = self.custom_number(key)?.map_or(default.unwrap_or(0) as i64, |value| value as i64);
        ensure!(value > 0, InvalidModel, "the option {key} must be positive, but is {value}");
        size(value)
    }

    pub fn custom_list(&self, key: &str) -> Result<Vec<i64>> {
        Value::root(&self.custom).and_then(|root| root.find(key)??.integers()).ok_or_else(|| damaged(key))
    }
}

fn damaged(key: &str) -> Error {
    error!(InvalidModel, "the option {key} is damaged")
}
