//! Functions of quantized integers, by table. On x86 a load for each byte beats the 16 swizzles that a vector needs.

macro_rules! look_up_eight {
    ($table:ident, $from:ident, $to:ident) => {
        look_up_eight!($table, $from, $to: 0 1 2 3 4 5 6 7)
    };
    ($table:ident, $from:ident, $to:ident: $($at:literal)*) => {
        $($to[$at] = $table[usize::from($from[$at])];)*
    };
}

pub fn look_up(table: &[u8; 256], from: &[u8], to: &mut [u8]) {
    let (blocks, tail) = to.as_chunks_mut::<8>();
    for (to, from) in blocks.iter_mut().zip(from.as_chunks::<8>().0) {
        look_up_eight!(table, from, to);
    }
    tail.iter_mut().zip(&from[8 * blocks.len()..]).for_each(|(to, &from)| *to = table[usize::from(from)]);
}

pub fn look_up_in_place(table: &[u8; 256], values: &mut [u8]) {
    let (blocks, tail) = values.as_chunks_mut::<8>();
    for block in blocks {
        look_up_eight!(table, block, block);
    }
    tail.iter_mut().for_each(|value| *value = table[usize::from(*value)]);
}

pub fn interpolate(table: &[i16; 513], from: &[i16], to: &mut [i16]) {
    for (to, &from) in to.iter_mut().zip(from) {
        let entry = usize::from((from as u16 ^ 0x8000) >> 7);
        let base = i32::from(table[entry]);
        let next = i32::from(table[entry + 1]);
        *to = (base + (((next - base) * i32::from(from & 0x7f) + 64) >> 7)) as i16;
    }
}
