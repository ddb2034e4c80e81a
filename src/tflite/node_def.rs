//! Reads the attributes of a Flex operator from TensorFlow's `NodeDef`, which is a protocol buffer.

const ATTRIBUTE: u64 = 5;
const INT: u64 = 3;
const FLOAT: u64 = 4;
const BOOL: u64 = 5;

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    Some(bytes.split_off(..len)?.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7f)))
}

/// Takes the next field, and gives its number and its bytes.
fn field<'a>(message: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    const VARINT: u64 = 0;
    const DELIMITED: u64 = 2;
    const FIXED_32: u64 = 5;
    let key = varint(message)?;
    let len = match key & 7 {
        VARINT => message.iter().position(|&byte| byte < 0x80)? + 1,
        DELIMITED => varint(message)?.try_into().ok()?,
        FIXED_32 => 4,
        _ => return None,
    };
    Some((key >> 3, message.split_off(..len)?))
}

/// The number or flag of that name, if there is one. Gives nothing if the node is damaged.
pub fn attribute(mut node: &[u8], name: &str) -> Option<Option<f64>> {
    while !node.is_empty() {
        let (number, mut entry) = field(&mut node)?;
        if number == ATTRIBUTE && field(&mut entry)?.1 == name.as_bytes() {
            return Some(Some(match field(&mut field(&mut entry)?.1)? {
                (INT | BOOL, mut value) => varint(&mut value)? as i64 as f64,
                (FLOAT, value) => f32::from_le_bytes(value.try_into().ok()?).into(),
                _ => return None,
            }));
        }
    }
    Some(None)
}
