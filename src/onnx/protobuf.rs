//! Reads protocol buffers from a file that stays outside linear memory.

use crate::error::{Error, Result};
use crate::model::Reader;
use crate::{bail, error};
use std::ops::Range;

const MAX_VARINT_BYTES: usize = 10;

/// The fields of one message, in the file's order.
#[derive(Clone)]
pub struct Message<'a> {
    reader: &'a Reader,
    rest: Range<usize>,
}

pub struct Field<'a> {
    reader: &'a Reader,
    pub number: u64,
    /// Of a field that is one number.
    pub value: u64,
    /// Where its value is: a string, a message, or one or more numbers.
    pub bytes: Range<usize>,
}

impl<'a> Message<'a> {
    pub fn new(reader: &'a Reader, bytes: Range<usize>) -> Self {
        Message { reader, rest: bytes }
    }

    /// The next field, if there is one.
    pub fn field(&mut self) -> Result<Option<Field<'a>>> {
        const VARINT: u64 = 0;
        const FIXED_64: u64 = 1;
        const DELIMITED: u64 = 2;
        const FIXED_32: u64 = 5;
        if self.rest.is_empty() {
            return Ok(None);
        }
        let at = self.rest.start;
        let mut header = [0; 2 * MAX_VARINT_BYTES];
        let header = &mut header[..self.rest.len().min(2 * MAX_VARINT_BYTES)];
        self.reader.read(at, header)?;
        let mut unread = &*header;
        let position = |unread: &[u8]| (at + header.len() - unread.len()) as u64;
        let key = varint(&mut unread).filter(|key| key >> 3 > 0).ok_or_else(|| damaged(at))?;
        let mut start = position(unread);
        let mut value = 0;
        let len = match key & 7 {
            VARINT => {
                value = varint(&mut unread).ok_or_else(|| damaged(at))?;
                position(unread) - start
            }
            DELIMITED => {
                let len = varint(&mut unread).ok_or_else(|| damaged(at))?;
                start = position(unread);
                len
            }
            FIXED_64 => 8,
            FIXED_32 => 4,
            _ => return Err(damaged(at)),
        };
        let bytes = self.reader.range(start, len)?;
        if bytes.end > self.rest.end {
            return Err(damaged(at));
        }
        self.rest.start = bytes.end;
        Ok(Some(Field { reader: self.reader, number: key >> 3, value, bytes }))
    }

    /// The last field of that number.
    pub fn find(mut self, number: u64) -> Result<Option<Field<'a>>> {
        let mut found = None;
        while let Some(field) = self.field()? {
            if field.number == number {
                found = Some(field);
            }
        }
        Ok(found)
    }
}

impl<'a> Field<'a> {
    pub fn message(&self) -> Message<'a> {
        Message::new(self.reader, self.bytes.clone())
    }

    pub fn text(&self) -> Result<String> {
        self.reader.text(self.bytes.clone())
    }

    /// Adds the integers of a repeated field, be they packed or not.
    pub fn append_integers(&self, to: &mut Vec<i64>) -> Result<()> {
        self.reader.count_structure(size_of::<i64>().saturating_mul(self.bytes.len()))?;
        for_varints(&self.reader.bytes(self.bytes.clone())?, &mut |value| to.push(value as i64))
    }

    pub fn append_floats(&self, to: &mut Vec<f32>) -> Result<()> {
        let bytes = self.reader.bytes(self.bytes.clone())?;
        to.extend(bytes.as_chunks().0.iter().map(|float| f32::from_le_bytes(*float)));
        Ok(())
    }
}

fn damaged(at: usize) -> Error {
    error!(InvalidModel, "the file is cut short or damaged: byte {at} starts no field of an ONNX model")
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(MAX_VARINT_BYTES).position(|byte| byte & 0x80 == 0)?;
    Some(bytes.split_off(..=last)?.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

pub fn for_varints(mut bytes: &[u8], visit: &mut dyn FnMut(u64)) -> Result<()> {
    while !bytes.is_empty() {
        let Some(value) = varint(&mut bytes) else { bail!(InvalidModel, "a list of integers is damaged") };
        visit(value);
    }
    Ok(())
}
