//! Reads the FlexBuffers in which custom operators keep their options. Each function gives nothing if they are damaged.

const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const VECTOR_OF_INT: u8 = 11;
const VECTOR_OF_UINT: u8 = 12;
const BOOL: u8 = 26;

#[derive(Clone, Copy)]
pub struct Value<'a> {
    bytes: &'a [u8],
    at: usize,
    width: usize,
    /// Its kind and, in the two low bits, the logarithm of the width of its elements.
    tag: u8,
}

impl<'a> Value<'a> {
    pub fn root(bytes: &'a [u8]) -> Option<Self> {
        let [rest @ .., tag, width] = bytes else { return None };
        Some(Value { bytes, at: rest.len().checked_sub((*width).into())?, width: (*width).into(), tag: *tag })
    }

    pub fn is_map(&self) -> bool {
        self.tag >> 2 == MAP
    }

    fn bits(&self) -> Option<u64> {
        let stored = self.bytes.get(self.at..)?.get(..self.width).filter(|_| (1..=8).contains(&self.width))?;
        Some(stored.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// The first element of what it refers to, and their number.
    fn elements(&self) -> Option<(Self, usize)> {
        let first =
            Value { at: self.at.checked_sub(self.bits()?.try_into().ok()?)?, width: 1 << (self.tag & 3), ..*self };
        let len = first.before(1)?.bits().filter(|&len| len <= ((self.bytes.len() - first.at) / first.width) as u64)?;
        Some((first, len as usize))
    }

    fn before(&self, places: usize) -> Option<Self> {
        Some(Value { at: self.at.checked_sub(places * self.width)?, ..*self })
    }

    /// Of a vector or a map.
    pub fn get(&self, index: usize) -> Option<Self> {
        let (first, len) = self.elements().filter(|&(_, len)| index < len)?;
        let tag = match self.tag >> 2 {
            MAP | VECTOR => *self.bytes.get(first.at + len * first.width + index)?,
            VECTOR_OF_INT => INT << 2,
            VECTOR_OF_UINT => UINT << 2,
            _ => return None,
        };
        Some(Value { at: first.at + index * first.width, tag, ..first })
    }

    /// The value under a map's key, if it has one.
    pub fn find(&self, key: &str) -> Option<Option<Self>> {
        /// Several times what any custom operator has.
        const MAX_KEYS: usize = 256;
        let (first, len) = self.elements().filter(|&(_, len)| self.is_map() && len <= MAX_KEYS)?;
        let target = |offset: Value| offset.at.checked_sub(offset.bits()?.try_into().ok()?);
        let keys = target(first.before(3)?)?;
        let width = first.before(2)?.bits()?.min(9) as usize;
        for entry in 0..len {
            let name = &self.bytes[target(Value { at: keys + entry * width, width, ..first })?..];
            if name.strip_prefix(key.as_bytes()).is_some_and(|rest| rest.first() == Some(&0)) {
                return self.get(entry).map(Some);
            }
        }
        Some(None)
    }

    pub fn number(&self) -> Option<f64> {
        let bits = self.bits()?;
        let unused = 64 - 8 * self.width;
        Some(match (self.tag >> 2, self.width) {
            (INT, _) => ((bits << unused) as i64 >> unused) as f64,
            (UINT | BOOL, _) => bits as f64,
            (FLOAT, 4) => f32::from_bits(bits as u32).into(),
            (FLOAT, 8) => f64::from_bits(bits),
            _ => return None,
        })
    }

    pub fn integers(&self) -> Option<Vec<i64>> {
        (0..self.elements()?.1).map(|index| Some(self.get(index)?.number()? as i64)).collect()
    }

    pub fn text(&self) -> Option<&'a [u8]> {
        let start = self.at.checked_sub(self.bits()?.try_into().ok()?)?;
        let len = Value { at: start, width: 1 << (self.tag & 3), ..*self }.before(1)?.bits()?;
        self.bytes[start..].get(..len.try_into().ok()?)
    }
}
