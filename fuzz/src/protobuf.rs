//! Mutations that keep the lengths of a Protocol Buffers message true.

use crate::Random;

/// A key, and its value.
type Field = (u64, Value);

#[derive(Clone)]
enum Value {
    Integer(u64),
    Float(u32),
    Bytes(Vec<u8>),
    /// Any bytes that can be read as one. They are written back the same unless they are changed.
    Message(Vec<Field>),
}

/// Gives a number a telling value, or repeats or drops a field. Gives `None` if the file is no message.
pub fn mutate(file: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    let mut fields = read(file)?;
    // Shapes, types and most attributes are integers, but names and weights have far more fields.
    let only_integers = random.below(4) > 0;
    let mut paths = Vec::new();
    list(&fields, &[], only_integers, &mut paths);
    let (&at, outer) = paths.get(random.below(paths.len().max(1)))?.split_last()?;
    let mut siblings = &mut fields;
    for &at in outer {
        let Value::Message(inner) = &mut siblings[at].1 else { return None };
        siblings = inner;
    }
    match (&mut siblings[at].1, random.below(8)) {
        (Value::Integer(value), 2..) => *value = telling_integer(random),
        (Value::Float(bits), 2..) => *bits = random.edge(),
        (_, choice) if choice % 2 == 0 => siblings.insert(at, siblings[at].clone()),
        _ => drop(siblings.remove(at)),
    }
    Some(write(&fields))
}

/// Adds the path of each field to `paths`: its position among its siblings, after those of the messages around it.
fn list(fields: &[Field], outer: &[usize], only_integers: bool, paths: &mut Vec<Vec<usize>>) {
    for (at, (_, value)) in fields.iter().enumerate() {
        let path = [outer, &[at]].concat();
        if let Value::Message(inner) = value {
            list(inner, &path, only_integers, paths);
        }
        if !only_integers || matches!(value, Value::Integer(_)) {
            paths.push(path);
        }
    }
}

fn telling_integer(random: &mut Random) -> u64 {
    match random.below(8) {
        0 | 1 => [i64::MAX, i64::MIN, 1 << 32, 1 << 62][random.below(4)] as u64,
        2 => u64::from(random.edge()).wrapping_neg(),
        3..6 => random.below(24) as u64,
        _ => random.edge().into(),
    }
}

fn read(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = read_integer(&mut bytes).filter(|&key| key >> 3 > 0)?;
        let value = match key & 7 {
            0 => Value::Integer(read_integer(&mut bytes)?),
            2 => {
                let len = read_integer(&mut bytes)?.try_into().ok()?;
                let own = bytes.split_off(..len)?;
                read(own).filter(|inner| write(inner) == own).map_or_else(|| Value::Bytes(own.into()), Value::Message)
            }
            5 => Value::Float(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?)),
            _ => return None,
        };
        fields.push((key, value));
    }
    Some(fields)
}

fn read_integer(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    Some(bytes.split_off(..len)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

fn write(fields: &[Field]) -> Vec<u8> {
    let mut out = Vec::new();
    for (key, value) in fields {
        write_integer(*key, &mut out);
        match value {
            Value::Integer(value) => write_integer(*value, &mut out),
            Value::Float(bits) => out.extend(bits.to_le_bytes()),
            Value::Bytes(bytes) => write_bytes(bytes, &mut out),
            Value::Message(inner) => write_bytes(&write(inner), &mut out),
        }
    }
    out
}

fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_integer(bytes.len() as u64, out);
    out.extend(bytes);
}

fn write_integer(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
