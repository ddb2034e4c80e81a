//! Functions of two elements.

use super::cast::{self, BLOCK};
use super::math::{self, if_less, k};
use super::{copy, double, integer};
use crate::simd::{F32x4, I32x4, Lanes, Operand, U8x16, zip};
use crate::tensor::DType;

crate::named_enum! {
    /// Integers wrap around.
    pub enum Function {
        Add,
        /// Logical on bool, and bitwise on integers, like `Or` and `Xor`.
        And,
        Atan2,
        /// Integers round toward zero. An integer divided by zero gives 0, here and in `FloorDiv` and `FloorMod`.
        Div,
        Equal,
        FloorDiv,
        /// Has the sign of the divisor.
        FloorMod,
        Greater,
        GreaterEqual,
        Less,
        LessEqual,
        /// NaN wins, here and in `Minimum`.
        Maximum,
        Minimum,
        Mul,
        NotEqual,
        Or,
        /// An integer to a negative power is rounded toward zero.
        Pow,
        /// `max(a, 0) + b * (a - |a|)`. This and the next are PReLU as models spell it out, with their formula's NaNs.
        PreluByAbs,
        /// `max(a, 0) + b * min(a, 0)`.
        PreluByMin,
        /// Counts are clamped to the width of the type less one, here and in `ShiftRight`.
        ShiftLeft,
        ShiftRight,
        SquaredDifference,
        Sub,
        Xor,
    }
}

use Function::*;

/// The bounds that clamp nothing.
pub const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

impl Function {
    pub fn compares(self) -> bool {
        matches!(self, Equal | Greater | GreaterEqual | Less | LessEqual | NotEqual)
    }
}

/// `values = clamp(values op other)` on this thread, where `other` has as many elements, or one.
pub fn floats_in_place(function: Function, clamp: [f32; 2], values: &mut [f32], other: &[f32]) {
    let other = if let [scalar] = other { Operand::float(*scalar) } else { Operand::of(other) };
    floats(function, clamp, Operand::Target, other, bytemuck::cast_slice_mut(values));
}

/// Any function that gives a float, on this thread.
pub fn floats(function: Function, clamp: [f32; 2], a: Operand, b: Operand, to: &mut [u8]) {
    let is_square = matches!((function, b), (Pow, Operand::Repeated(bits)) if bits as u32 == 2f32.to_bits());
    let (function, b) = if is_square { (Mul, a) } else { (function, b) };
    zip(a, b, to, &|lanes| float_lanes(function, clamp, lanes));
}

/// Any function of any dtype that has it, on this thread. An operand may be the target only where `floats` would do.
pub fn run(function: Function, clamp: [f32; 2], dtype: DType, a: Operand, b: Operand, to: &mut [u8]) {
    match (dtype, function) {
        (DType::F32 | DType::I32 | DType::I64 | DType::I8 | DType::U8 | DType::Bool, _) if function.compares() => {
            compare(function, dtype, a, b, to)
        }
        (DType::F32, _) | (DType::Complex64, Add | Sub) => floats(function, clamp, a, b, to),
        (DType::Complex64, _) => zip(a, b, to, &|lanes| lanes.floats::<false>(complex_product)),
        (DType::Bool, And | Or | Xor) => zip(a, b, to, &|lanes| logical_lanes(function, lanes)),
        _ if clamp != UNBOUNDED || matches!(function, Pow | ShiftLeft | ShiftRight) => {
            integers(function, clamp, dtype, [a, b], to)
        }
        (_, And | Or | Xor) | (DType::I32, _) => zip(a, b, to, &|lanes| word_lanes(function, lanes)),
        (DType::I64, _) => zip(a, b, to, &|lanes| long_lanes(function, lanes)),
        (DType::I8 | DType::U8, Maximum | Minimum) => zip(a, b, to, &|lanes| {
            let flip = U8x16::splat(integer::sign_flip(dtype) ^ if function == Minimum { 0xff } else { 0 });
            lanes.words::<false>(|a, b| ((a.to_bytes() ^ flip).max(b.to_bytes() ^ flip) ^ flip).to_words())
        }),
        (DType::I8 | DType::U8 | DType::I16 | DType::U16, _) => as_words(function, dtype, [a, b], to),
        _ => integers(function, clamp, dtype, [a, b], to),
    }
}

fn float_lanes(function: Function, clamp: [f32; 2], lanes: Lanes) {
    let (min, max) = (F32x4::splat(clamp[0]), F32x4::splat(clamp[1]));
    let is_free = clamp == UNBOUNDED;
    let clamp = |x: F32x4| x.at_least(min).at_most(max);
    let zero = k!(0.0);
    let rare: fn(F32x4, F32x4) -> F32x4 = match function {
        Sub if is_free => return lanes.floats::<true>(|a, b| a - b),
        Add if is_free => return lanes.floats::<true>(|a, b| a + b),
        Mul if is_free => return lanes.floats::<true>(|a, b| a * b),
        Add => return lanes.floats::<true>(|a, b| clamp(a + b)),
        Mul => return lanes.floats::<true>(|a, b| clamp(a * b)),
        Sub => return lanes.floats::<true>(|a, b| clamp(a - b)),
        Div => return lanes.floats::<false>(|a, b| clamp(a / b)),
        Maximum => return lanes.floats::<false>(|a, b| clamp(a.maximum(b))),
        Minimum => return lanes.floats::<false>(|a, b| clamp(-(-a).maximum(-b))),
        SquaredDifference => return lanes.floats::<false>(|a, b| clamp((a - b) * (a - b))),
        PreluByAbs => return lanes.floats::<false>(|a, b| clamp(a.at_least(zero) + b * (a - a.abs()))),
        PreluByMin => return lanes.floats::<false>(|a, b| clamp(a.at_least(zero) + b * a.at_most(zero))),
        FloorDiv => return lanes.floats::<false>(|a, b| clamp((a / b).floor())),
        Atan2 => math::atan2,
        FloorMod => |a, b| a.zip(b, floor_mod),
        _ => power,
    };
    lanes.floats::<false>(|a, b| clamp(rare(a, b)));
}

fn floor_mod(a: f32, b: f32) -> f32 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}

/// Squares and cubes, which are what models ask for, stay in vectors.
pub fn power(a: F32x4, b: F32x4) -> F32x4 {
    let is_square = b.equal(k!(2.0));
    let is_product = is_square | b.equal(k!(3.0));
    let product = F32x4::select(is_square, a * a, a * a * a);
    if is_product.to_bytes().top_bits() == u16::MAX {
        return product;
    }
    F32x4::select(is_product, product, a.zip(b, f32::powf))
}

fn complex_product(a: F32x4, b: F32x4) -> F32x4 {
    let ([p, q, r, s], [w, x, y, z]) = (a.to_array(), b.to_array());
    F32x4::from_array([p * w - q * x, p * x + q * w, r * y - s * z, r * z + s * y])
}

fn word_lanes(function: Function, lanes: Lanes) {
    match function {
        Add => lanes.words::<false>(|a, b| a + b),
        And => lanes.words::<false>(|a, b| a & b),
        Maximum => lanes.words::<false>(I32x4::max),
        Minimum => lanes.words::<false>(I32x4::min),
        Mul => lanes.words::<false>(|a, b| a * b),
        Or => lanes.words::<false>(|a, b| a | b),
        Sub => lanes.words::<false>(|a, b| a - b),
        SquaredDifference => lanes.words::<false>(|a, b| (a - b) * (a - b)),
        Xor => lanes.words::<false>(|a, b| a ^ b),
        _ => lanes.words::<false>(|a, b| a.zip(b, |a, b| divide(function, a.into(), b.into()) as i32)),
    }
}

fn long_lanes(function: Function, lanes: Lanes) {
    match function {
        Add => lanes.words::<false>(|a, b| a.zip_longs(b, i64::wrapping_add)),
        Maximum => lanes.words::<false>(|a, b| a.zip_longs(b, i64::max)),
        Minimum => lanes.words::<false>(|a, b| a.zip_longs(b, i64::min)),
        Mul => lanes.words::<false>(|a, b| a.zip_longs(b, i64::wrapping_mul)),
        Sub => lanes.words::<false>(|a, b| a.zip_longs(b, i64::wrapping_sub)),
        SquaredDifference => lanes.words::<false>(|a, b| a.zip_longs(b, |a, b| a.wrapping_sub(b).wrapping_pow(2))),
        _ => lanes.words::<false>(|a, b| a.zip_longs(b, |a, b| divide(function, a, b))),
    }
}

/// `Div`, `FloorDiv` or `FloorMod`, which no vector instruction does.
#[inline(always)]
fn divide(function: Function, a: i64, b: i64) -> i64 {
    if b == 0 {
        return 0;
    }
    let quotient = a.wrapping_div(b);
    let quotient = quotient - i64::from(function != Div && (a < 0) != (b < 0) && quotient.wrapping_mul(b) != a);
    if function == FloorMod { a.wrapping_sub(quotient.wrapping_mul(b)) } else { quotient }
}

/// Widens narrow integers a block at a time, and keeps the low bits of each result.
fn as_words(function: Function, dtype: DType, operands: [Operand; 2], to: &mut [u8]) {
    let width = if function.compares() { 1 } else { dtype.size() };
    let mut blocks = [[0i32; BLOCK]; 3];
    for (to, done) in to.chunks_mut(BLOCK * width).zip((0..).step_by(BLOCK * dtype.size())) {
        let count = to.len() / width;
        let [a, b, results] = blocks.each_mut().map(|block| bytemuck::cast_slice_mut(&mut block[..count]));
        let [a, b] = [(operands[0], a), (operands[1], b)].map(|(operand, words)| match operand.skip(done) {
            Operand::Repeated(bits) => {
                Operand::element(&integer::read(dtype, &bits.to_le_bytes(), 0).to_le_bytes(), 0, 4)
            }
            Operand::Values(values) => {
                cast::widen(values, dtype, words);
                Operand::Values(words)
            }
            Operand::Target => unreachable!("integers are not computed in place"),
        });
        if function.compares() {
            compare(function, DType::I32, a, b, to);
        } else {
            zip(a, b, results, &|lanes| word_lanes(function, lanes));
            cast::narrow(results, dtype, to);
        }
    }
}

/// Any byte but zero is true: TF.js's arithmetic leaves counts in bool tensors.
fn logical_lanes(function: Function, lanes: Lanes) {
    let one = U8x16::splat(1);
    match function {
        And => lanes.words::<false>(|a, b| a.to_bytes().min(b.to_bytes()).min(one).to_words()),
        Or => lanes.words::<false>(|a, b| (a | b).to_bytes().min(one).to_words()),
        _ => lanes.words::<false>(|a, b| (a.to_bytes().min(one) ^ b.to_bytes().min(one)).to_words()),
    }
}

/// Every comparison is some of "less" and "equal", perhaps of swapped operands, or the opposite.
fn compare(function: Function, dtype: DType, a: Operand, b: Operand, to: &mut [u8]) {
    let (a, b) = if matches!(function, Greater | GreaterEqual) { (b, a) } else { (a, b) };
    let counts = |holds: bool| U8x16::splat(holds.into()).to_words();
    let (if_less, if_equal) =
        (counts(!matches!(function, Equal | NotEqual)), counts(!matches!(function, Less | Greater)));
    let opposite = counts(function == NotEqual);
    let verdict = |less: I32x4, equal: I32x4| (less & if_less | equal & if_equal) ^ opposite;
    if dtype.size() == 1 {
        return zip(a, b, to, &|lanes| {
            let flip = U8x16::splat(integer::sign_flip(dtype));
            lanes.words::<false>(|a, b| {
                let (a, b) = (a.to_bytes() ^ flip, b.to_bytes() ^ flip);
                let equal = a.equal(b).to_words();
                verdict(a.max(b).equal(b).to_words() ^ equal, equal)
            })
        });
    }
    let mut block = [0i64; BLOCK];
    for (to, done) in to.chunks_mut(BLOCK).zip((0..).step_by(dtype.size() * BLOCK)) {
        let verdicts = &mut bytemuck::cast_slice_mut(&mut block)[..dtype.size() * to.len()];
        zip(a.skip(done), b.skip(done), verdicts, &|lanes| match dtype {
            DType::F32 => lanes.floats::<false>(|a, b| F32x4::from_bits(verdict(a.less(b), a.equal(b)))),
            DType::I32 => lanes.words::<false>(|a, b| verdict(a.less(b), a.equal(b))),
            _ => lanes.words::<false>(|a, b| {
                verdict(a.zip_longs(b, |a, b| -i64::from(a < b)), a.zip_longs(b, |a, b| -i64::from(a == b)))
            }),
        });
        if dtype == DType::I64 {
            to.iter_mut().zip(verdicts.as_chunks::<8>().0).for_each(|(to, verdict)| *to = verdict[0]);
        } else {
            cast::narrow(verdicts, DType::U8, to);
        }
    }
}

fn integers(function: Function, clamp: [f32; 2], dtype: DType, operands: [Operand; 2], to: &mut [u8]) {
    let read = |side: usize, at: usize| match operands[side] {
        Operand::Values(values) => integer::read(dtype, values, at),
        Operand::Repeated(bits) => integer::read(dtype, &bits.to_le_bytes(), 0),
        Operand::Target => 0,
    };
    integer::fill(if function.compares() { DType::Bool } else { dtype }, to, &|at| {
        let result = of_integers(function, dtype, read(0, at), read(1, at));
        match dtype {
            _ if clamp == UNBOUNDED => result,
            DType::F64 => double::to_bits(double::clamp(double::from_bits(result), clamp)),
            _ => integer::clamp(dtype, result, clamp),
        }
    });
}

/// The result's low bits are right. A float64 comes and goes as its bits.
pub fn of_integers(function: Function, dtype: DType, a: i64, b: i64) -> i64 {
    if dtype == DType::F64 {
        let result = of_doubles(function, double::from_bits(a), double::from_bits(b)).expect("`infer` checked it");
        return if function.compares() { result as i64 } else { double::to_bits(result) };
    }
    let is_signed = dtype.is_signed_integer();
    let order = integer::rank(dtype, a).cmp(&integer::rank(dtype, b));
    let shift = if is_signed && b < 0 { 0 } else { (b as u64).min(8 * dtype.size() as u64 - 1) };
    match function {
        Add => a.wrapping_add(b),
        And => a & b,
        Div | FloorDiv | FloorMod if b == 0 || dtype != DType::U64 => divide(function, a, b),
        Div | FloorDiv => (a as u64 / b as u64) as i64,
        FloorMod => (a as u64 % b as u64) as i64,
        Equal => order.is_eq().into(),
        Greater => order.is_gt().into(),
        GreaterEqual => order.is_ge().into(),
        Less => order.is_lt().into(),
        LessEqual => order.is_le().into(),
        NotEqual => order.is_ne().into(),
        Maximum | Minimum if order.is_lt() == (function == Minimum) => a,
        Maximum | Minimum => b,
        Mul => a.wrapping_mul(b),
        Or => a | b,
        Pow if is_signed && b < 0 && a.unsigned_abs() != 1 => 0,
        Pow => (0..64 - b.leading_zeros())
            .rfold(1i64, |power, bit| power.wrapping_mul(power).wrapping_mul(if b >> bit & 1 == 1 { a } else { 1 })),
        ShiftLeft => a << shift,
        ShiftRight if is_signed => a >> shift,
        ShiftRight => (a as u64 >> shift) as i64,
        SquaredDifference => a.wrapping_sub(b).wrapping_mul(a.wrapping_sub(b)),
        Sub => a.wrapping_sub(b),
        Xor => a ^ b,
        Atan2 | PreluByAbs | PreluByMin => unreachable!("`infer` refuses integers"),
    }
}

/// Gives nothing for a function that float64 lacks. Truth is 0 or 1.
pub fn of_doubles(function: Function, a: f64, b: f64) -> Option<f64> {
    Some(match function {
        Add => a + b,
        Div => a / b,
        Equal => (a == b).into(),
        FloorDiv => (a / b).floor(),
        FloorMod => match a % b {
            rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => rest + b,
            rest => rest,
        },
        Greater => (a > b).into(),
        GreaterEqual => (a >= b).into(),
        Less => (a < b).into(),
        LessEqual => (a <= b).into(),
        Maximum if a > b || a.is_nan() => a,
        Minimum if a < b || a.is_nan() => a,
        Maximum | Minimum => b,
        Mul => a * b,
        NotEqual => (a != b).into(),
        Pow => a.powf(b),
        SquaredDifference => (a - b) * (a - b),
        Sub => a - b,
        _ => return None,
    })
}

/// `x`, times its slope where it is negative. On this thread.
pub fn prelu(x: Operand, slopes: Operand, to: &mut [u8]) {
    zip(x, slopes, to, &|lanes| {
        let zero = k!(0.0);
        lanes.floats::<true>(|x, slope| if_less(x, zero, x * slope, x));
    });
}

/// `a` where `condition` holds and `b` elsewhere, for elements of `width` bytes.
pub fn select(condition: Operand, a: Operand, b: Operand, width: usize, to: &mut [u8]) {
    // The condition goes into the first byte of each element of the output, from where it spreads to a mask.
    match condition {
        Operand::Values(flags) => match width {
            1 => copy::copy_bytes(&flags[..to.len()], to),
            2 => to.as_chunks_mut::<2>().0.iter_mut().zip(flags).for_each(|(to, &flag)| to[0] = flag),
            4 => cast::widen(flags, DType::Bool, to),
            _ => to.as_chunks_mut::<8>().0.iter_mut().zip(flags).for_each(|(to, &flag)| to[0] = flag),
        },
        _ => copy::fill_bytes(&[u8::from(!matches!(condition, Operand::Repeated(0)))], to),
    }
    let firsts = U8x16::indices() & U8x16::splat(!(width as u8 - 1));
    zip(a, b, to, &|lanes| {
        lanes.update::<false>(|a, b, flags| {
            I32x4::select(flags.to_bytes().swizzle(firsts).equal(U8x16::splat(0)).to_words(), b, a)
        })
    });
}
