//! Mutations that keep a FlatBuffer's offsets.

use crate::Random;

/// Gives a word a telling value. It may change the word's equals nearby as well, so that shapes which must agree still do.
pub fn mutate(file: &mut [u8], random: &mut Random) {
    let words = file.as_chunks_mut::<4>().0;
    // Shapes and options are small numbers. Offsets are multiples of four.
    let is_telling = |word: u32| word.wrapping_add(4) < 64 && (!word.is_multiple_of(4) || word == 4 || word == 8);
    let mut at = random.below(words.len());
    for _ in 0..random.below(8) {
        if !is_telling(u32::from_le_bytes(words[at])) {
            at = random.below(words.len());
        }
    }
    let (old, new) = (words[at], random.edge().to_le_bytes());
    let end = if random.below(3) == 0 { words.len().min(at + 1 + random.below(200)) } else { at + 1 };
    words[at..end].iter_mut().filter(|word| **word == old).for_each(|word| *word = new);
}
