//! Reads the FlexBuffer maps in which custom operators keep their options.

/// The number or flag under a key, if there is one. Gives nothing if the map is damaged.
pub fn number_in_map(bytes: &[u8], key: &str) -> Option<Option<f64>> {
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
