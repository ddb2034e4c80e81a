//! Finds out which tiles suit the processor. No choice here changes a result.

#[cfg(any(target_feature = "relaxed-simd", not(target_arch = "wasm32")))]
use super::sys;
use std::hint::black_box;
use std::sync::OnceLock;

/// What a GEMM step multiplies: always four bytes of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    Float,
    /// Two 16-bit values by two signed bytes. It is exact everywhere.
    Pairs,
    /// Four bytes by four signed bytes, through the relaxed dot product.
    Quads,
    /// As `Quads`, but summed in 16 bits for as long as the weights allow. See `ShortSums`.
    Shorts,
}

impl Arithmetic {
    /// The values of a row in one step.
    pub fn values_per_step(self) -> usize {
        match self {
            Arithmetic::Float => 1,
            Arithmetic::Pairs => 2,
            Arithmetic::Quads | Arithmetic::Shorts => 4,
        }
    }

    /// The bytes of a panel in one step.
    pub fn step_bytes(self) -> usize {
        if self == Arithmetic::Pairs { 16 } else { 32 }
    }

    /// The scratch that GEMM tiles need. They widen a panel of pairs once for all its rows, so that a pack stays small.
    pub fn widened_bytes(self, panel_bytes: usize) -> usize {
        if self == Arithmetic::Pairs { panel_bytes.saturating_mul(2) } else { 0 }
    }
}

/// How the relaxed dot product treats data bytes above 127.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dot {
    /// As ARM's sdot.
    Signed,
    /// As x86's VNNI.
    Unsigned,
    /// As older x86: they are unsigned, and each sum of two products saturates at 16 bits.
    Saturating,
    /// It is missing, or does something else.
    Unusable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    pub dot: Dot,
    /// The vector registers: 16 on x86, and 32 on ARM.
    pub registers: usize,
}

static MACHINE: OnceLock<Machine> = OnceLock::new();

impl Machine {
    pub fn get() -> Machine {
        *MACHINE.get_or_init(|| {
            // Only x86 gives a NaN with the sign bit set.
            let is_x86 = (black_box(f32::INFINITY) - black_box(f32::INFINITY)).is_sign_negative();
            Machine { dot: probe_dot(), registers: if is_x86 { 16 } else { 32 } }
        })
    }

    /// Makes this process behave as another processor, for tests. It must come before any `get`.
    /// Natively the dot product is emulated and then probed; in wasm only `registers` can be chosen.
    pub fn emulate(machine: Machine) {
        #[cfg(not(target_arch = "wasm32"))]
        // SAFETY: no tile has run yet, so nothing reads it.
        unsafe {
            sys::whippet_emulated_dot = machine.dot as i32
        };
        MACHINE.get_or_init(|| Machine { dot: probe_dot(), ..machine });
    }

    /// How many of `rows` go in tiles of six rows; the rest go in tiles of four. Six rows take the 15 registers that an
    /// engine can use on x86, and leave none for a product that is not fused with its sum. Firefox then runs pairs a third
    /// more slowly.
    pub(super) fn tall_rows(self, arithmetic: Arithmetic, rows: usize) -> usize {
        let is_tall = match arithmetic {
            Arithmetic::Float => cfg!(target_feature = "relaxed-simd") || self.registers > 16,
            Arithmetic::Pairs => self.registers > 16,
            Arithmetic::Quads => true,
            Arithmetic::Shorts => false,
        };
        let even = if is_tall { rows.next_multiple_of(2) } else { 0 };
        // Tiles of four take what tiles of six would leave, so that at most one row is wasted.
        let in_tiles_of_four = match even % 6 {
            0 => 0,
            2 => 8,
            _ => 4,
        };
        even.saturating_sub(in_tiles_of_four)
    }

    pub fn integer_arithmetic(self) -> Arithmetic {
        if matches!(self.dot, Dot::Signed | Dot::Unsigned) { Arithmetic::Quads } else { Arithmetic::Pairs }
    }
}

#[cfg(any(target_feature = "relaxed-simd", not(target_arch = "wasm32")))]
fn probe_dot() -> Dot {
    // The sums that a 16-bit intermediate would saturate or wrap.
    let extremes = [(-128, 0x80), (-128, 0xff), (127, 0xff), (127, 0x80), (-128, 0x7f)];
    let reads_as = |value: fn(u8) -> i32| {
        extremes.iter().all(|&(weight, byte)| {
            // SAFETY: it reads the two arrays and nothing else.
            let sum = unsafe { sys::whippet_dot_quads(black_box(&[weight; 16]), black_box(&[byte; 16])) };
            sum == 4 * i32::from(weight) * value(byte)
        })
    };
    let shorts_saturate = extremes.iter().chain(&[(64, 0xff), (-64, 0xff)]).all(|&(weight, byte)| {
        // SAFETY: as above.
        let sum = unsafe { sys::whippet_dot_shorts(black_box(&[weight; 16]), black_box(&[byte; 16])) };
        sum == (2 * i32::from(weight) * i32::from(byte)).clamp(i16::MIN.into(), i16::MAX.into())
    });
    if reads_as(|byte| i32::from(byte as i8)) {
        Dot::Signed
    } else if reads_as(i32::from) {
        Dot::Unsigned
    } else if shorts_saturate {
        Dot::Saturating
    } else {
        Dot::Unusable
    }
}

#[cfg(all(target_arch = "wasm32", not(target_feature = "relaxed-simd")))]
fn probe_dot() -> Dot {
    Dot::Unusable
}
