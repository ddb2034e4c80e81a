//! A node's options, copied out of the file.

use super::flatbuffer::{Table, ints};
use crate::error;
use crate::error::Result;

/// No options table that is read has more.
const MAX_FIELDS: usize = 8;

/// Fields are known by their place in the schema's table. Those that are absent read as 0.
#[derive(Default)]
pub struct Options {
    /// The eight bytes at each field, whose width only its reader knows.
    fields: Vec<Option<u64>>,
    /// The elements of the leading fields that are vectors or strings, or a custom operator's options.
    pub vectors: Vec<Vec<u8>>,
}

impl Options {
    /// `widths` has the size of an element for each leading field that is a vector, and 0 for any other.
    pub fn read(table: Table, widths: &[u8]) -> Result<Options> {
        let (mut options, reader) = (Options::default(), table.reader);
        for field in 0..MAX_FIELDS {
            let read = |at: usize| reader.number(at, reader.size.saturating_sub(at).clamp(1, 8));
            options.fields.push(table.position(field)?.map(read).transpose()?);
        }
        for (field, &width) in widths.iter().enumerate() {
            options.vectors.push(reader.bytes(if width == 0 { 0..0 } else { table.vector(field, width.into())? })?);
        }
        Ok(options)
    }

    pub fn custom(bytes: Vec<u8>) -> Options {
        Options { fields: Vec::new(), vectors: vec![bytes] }
    }

    pub fn long_or(&self, field: usize, default: i64) -> i64 {
        self.fields.get(field).copied().flatten().map_or(default, |bits| bits as i64)
    }

    pub fn int(&self, field: usize) -> i32 {
        self.long_or(field, 0) as i32
    }

    pub fn byte(&self, field: usize) -> u8 {
        self.int(field) as u8
    }

    pub fn flag(&self, field: usize) -> bool {
        self.byte(field) != 0
    }

    pub fn float(&self, field: usize) -> f32 {
        f32::from_bits(self.int(field) as u32)
    }

    pub fn vector(&self, field: usize) -> &[u8] {
        self.vectors.get(field).map_or(&[], |bytes| bytes)
    }

    pub fn ints(&self, field: usize) -> Vec<i64> {
        ints(self.vector(field)).into_iter().map(i64::from).collect()
    }

    pub fn longs(&self, field: usize) -> Vec<i64> {
        self.vector(field).as_chunks().0.iter().map(|long| i64::from_le_bytes(*long)).collect()
    }

    /// A number or a flag of custom options that are a FlexBuffer map.
    pub fn named(&self, key: &str) -> Result<Option<f64>> {
        flex_entry(self.vector(0), key).ok_or_else(|| error!(InvalidModel, "the option {key} is damaged"))
    }
}

fn flex_entry(bytes: &[u8], key: &str) -> Option<Option<f64>> {
    const MAP: u8 = 9;
    /// Several times what any custom operator has.
    const MAX_KEYS: usize = 256;
    let number = |at: usize, width: usize| {
        let stored = bytes.get(at..)?.get(..width).filter(|_| (1..=8).contains(&width))?;
        Some(stored.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    };
    let follow = |at: usize, width: usize| at.checked_sub(number(at, width)?.try_into().ok()?);
    let [root @ .., kind, root_width] = bytes else { return None };
    let values = follow(root.len().checked_sub((*root_width).into())?, (*root_width).into())?;
    let width = 1 << (kind & 3);
    let header = values.checked_sub(3 * width).filter(|_| kind >> 2 == MAP)?;
    let (keys, key_width) = (follow(header, width)?, number(header + width, width)?.min(9) as usize);
    let len = number(header + 2 * width, width).filter(|&len| len <= MAX_KEYS as u64)? as usize;
    for entry in 0..len {
        let name = &bytes[follow(keys + entry * key_width, key_width)?..];
        if name.strip_prefix(key.as_bytes()).is_some_and(|rest| rest.first() == Some(&0)) {
            let (bits, unused) = (number(values + entry * width, width)?, 64 - 8 * width);
            return Some(Some(match (bytes.get(values + len * width + entry)? >> 2, width) {
                (1, _) => ((bits << unused) as i64 >> unused) as f64,
                (2 | 26, _) => bits as f64,
                (3, 4) => f32::from_bits(bits as u32).into(),
                (3, 8) => f64::from_bits(bits),
                _ => return None,
            }));
        }
    }
    Some(None)
}
