//! Functions of one element.

use super::copy::fill_bytes;
use super::math::{self, if_less, k};
use super::{double, integer};
use crate::simd::{F32x4, I32x4, Lanes, Operand, U8x16, zip};
use crate::tensor::DType;
use crate::ukernel::{Exponential, map_sine};

crate::named_enum! {
    /// `a` and `b` are the two parameters.
    pub enum Function {
        Abs,
        Acos,
        Acosh,
        /// `a * x + b`.
        Affine,
        Asin,
        Asinh,
        Atan,
        Atanh,
        Ceil,
        /// From `a` to `b`. NaN stays.
        Clamp,
        Cos,
        Cosh,
        Elu,
        Erf,
        Exp,
        Expm1,
        Floor,
        Gelu,
        /// GELU's approximation by tanh.
        GeluTanh,
        /// `a * x + b`, clamped from 0 to 1.
        HardSigmoid,
        /// `x * relu6(x + 3) / 6`, times `1 + a`.
        HardSwish,
        IsFinite,
        IsInf,
        IsNan,
        /// `a * x` below zero.
        LeakyRelu,
        Log,
        Log1p,
        Neg,
        /// Logical on bool, and bitwise on integers.
        Not,
        /// `(x + b) * a`, clamped from 0 to 1.
        Ramp,
        Reciprocal,
        /// Ties go to even.
        Round,
        Rsqrt,
        Selu,
        Sigmoid,
        /// NaN gives 0.
        Sign,
        Sin,
        Sinh,
        Softplus,
        Sqrt,
        Square,
        /// 1 above zero, and otherwise `a`. NaN stays.
        Step,
        /// `x * sigmoid(x)`.
        Swish,
        Tan,
        Tanh,
    }
}

use Function::*;

impl Function {
    pub fn gives_bool(self) -> bool {
        matches!(self, IsFinite | IsInf | IsNan)
    }

    /// About how many simple operations an element costs.
    pub fn work(self) -> usize {
        match self {
            Abs | Affine | Clamp | HardSigmoid | HardSwish | LeakyRelu | Neg | Ramp | Square => 1,
            _ => 4,
        }
    }
}

/// Runs on this thread.
pub fn floats_in_place(function: Function, params: [f32; 2], values: &mut [f32]) {
    floats(function, params, Operand::Target, bytemuck::cast_slice_mut(values));
}

/// Runs on this thread. A function that gives bool writes words of 0 and 1.
pub fn floats(function: Function, params: [f32; 2], from: Operand, to: &mut [u8]) {
    let exponential = match function {
        Gelu => Some(Exponential::Gelu),
        GeluTanh => Some(Exponential::GeluTanh),
        Sigmoid => Some(Exponential::Sigmoid),
        Swish => Some(Exponential::Swish),
        Sin => None,
        _ => return zip(from, from, to, &|lanes| float_lanes(function, params, lanes)),
    };
    if let Operand::Repeated(bits) = from {
        fill_bytes(&bits.to_le_bytes()[..4], to);
    }
    let from = if let Operand::Values(values) = from { Some(values) } else { None };
    if let Some(exponential) = exponential {
        exponential.map(from, to);
    } else if map_sine(from, to) {
        zip(Operand::Target, Operand::Target, to, &|lanes| float_lanes(Sin, params, lanes));
    }
}

fn float_lanes(function: Function, params: [f32; 2], lanes: Lanes) {
    let (a, b) = (F32x4::splat(params[0]), F32x4::splat(params[1]));
    let (zero, one) = (k!(0.0), k!(1.0));
    // The functions that models spend time in have loops of their own, and the others share one.
    let rare: fn(F32x4) -> F32x4 = match function {
        Affine => return lanes.floats::<true>(|x, _| x.mul_add(a, b)),
        Clamp => return lanes.floats::<true>(|x, _| x.at_least(a).at_most(b)),
        HardSigmoid => return lanes.floats::<true>(|x, _| x.mul_add(a, b).at_least(zero).at_most(one)),
        HardSwish => {
            let three = k!(3.0);
            let six = k!(6.0);
            let sixth = (one + a) * k!(1.0 / 6.0);
            return lanes.floats::<true>(|x, _| x * ((x + three).quick_max(zero).quick_min(six) * sixth));
        }
        Ramp => return lanes.floats::<true>(|x, _| ((x + b) * a).at_least(zero).at_most(one)),
        LeakyRelu => return lanes.floats::<true>(|x, _| if_less(x, zero, x * a, x)),
        Elu => return lanes.floats::<false>(|x, _| math::elu(x)),
        Exp => return lanes.floats::<false>(|x, _| math::exp(x)),
        Gelu | GeluTanh | Sigmoid | Swish => unreachable!("`floats` has them"),
        Tanh => return lanes.floats::<false>(|x, _| math::tanh(x)),
        Abs => return lanes.floats::<false>(|x, _| x.abs()),
        Neg => return lanes.floats::<false>(|x, _| -x),
        Square => return lanes.floats::<false>(|x, _| x * x),
        Step => return lanes.floats::<false>(|x, _| if_less(zero, x, one, F32x4::select(x.equal(x), a, x))),
        Ceil => return lanes.floats::<false>(|x, _| x.ceil()),
        Floor => return lanes.floats::<false>(|x, _| x.floor()),
        Round => return lanes.floats::<false>(|x, _| x.round_ties_even()),
        Sqrt => return lanes.floats::<false>(|x, _| x.sqrt()),
        Cos => return lanes.floats::<false>(|x, _| math::cos(x)),
        Reciprocal => return lanes.floats::<false>(|x, _| one / x),
        Rsqrt => return lanes.floats::<false>(|x, _| one / x.sqrt()),
        Sign => return lanes.floats::<false>(|x, _| if_less(zero, x.abs(), one.times_sign(x), zero)),
        Acos => math::acos,
        Acosh => math::acosh,
        Asin => math::asin,
        Asinh => math::asinh,
        Atan => math::atan,
        Atanh => math::atanh,
        Cosh => math::cosh,
        Erf => math::erf,
        Expm1 => math::expm1,
        IsFinite => |x| truth(x.abs().less(k!(f32::INFINITY))),
        IsInf => |x| truth(x.abs().equal(k!(f32::INFINITY))),
        IsNan => |x| truth(x.not_equal(x)),
        Log => math::log,
        Log1p => math::log1p,
        Not => |x| truth(x.equal(k!(0.0))),
        Selu => |x| if_less(x, k!(0.0), math::expm1(x) * k!(1.758_099_3), x * k!(1.050_701)),
        // Only of what `map_sine` has left.
        Sin => |x| if_less(k!(1.0), x.abs(), math::sin(x), x),
        Sinh => math::sinh,
        Softplus => math::softplus,
        Tan => math::tan,
    };
    lanes.floats::<false>(|x, _| rare(x));
}

fn truth(mask: I32x4) -> F32x4 {
    F32x4::from_bits(mask & I32x4::splat(1))
}

pub fn integers(function: Function, params: [f32; 2], dtype: DType, from: &[u8], to: &mut [u8]) {
    let x = Operand::Values(from);
    let zero = I32x4::splat(0);
    let bounds = |(min, max): (f32, f32)| [min, max].map(|bound| integer::saturate(dtype, bound.into()));
    let [min, max] = bounds(if function == Sign { (-1.0, 1.0) } else { params.into() });
    match (dtype, function) {
        (DType::Bool, _) => zip(x, x, to, &|lanes| {
            lanes.words::<false>(|x, _| (x.to_bytes().equal(zero.to_bytes()) & U8x16::splat(1)).to_words())
        }),
        (DType::I32, Abs | Clamp | Neg | Sign | Square) => zip(x, x, to, &|lanes| match function {
            Abs => lanes.words::<false>(|x, _| x.max(zero - x)),
            Neg => lanes.words::<false>(|x, _| zero - x),
            Square => lanes.words::<false>(|x, _| x * x),
            _ => lanes.words::<false>(|x, _| x.max(I32x4::splat(min as i32)).min(I32x4::splat(max as i32))),
        }),
        (DType::I64, Abs | Clamp | Neg | Sign | Square) => zip(x, x, to, &|lanes| match function {
            Abs => lanes.words::<false>(|x, _| x.zip_longs(x, |x, _| x.wrapping_abs())),
            Neg => lanes.words::<false>(|x, _| zero.zip_longs(x, i64::wrapping_sub)),
            Square => lanes.words::<false>(|x, _| x.zip_longs(x, i64::wrapping_mul)),
            _ => lanes.words::<false>(|x, _| x.zip_longs(x, |x, _| x.max(min).min(max))),
        }),
        _ => integers_singly(function, params, dtype, from, to),
    }
}

fn integers_singly(function: Function, params: [f32; 2], dtype: DType, from: &[u8], to: &mut [u8]) {
    integer::fill(dtype, to, &|at| {
        let x = integer::read(dtype, from, at);
        let is_negative = x < 0 && dtype != DType::U64;
        match function {
            Abs if is_negative => x.wrapping_neg(),
            Clamp => integer::clamp(dtype, x, params),
            Neg => x.wrapping_neg(),
            Not => !x,
            Sign if is_negative => -1,
            Sign => (x != 0).into(),
            Square => x.wrapping_mul(x),
            _ => x,
        }
    });
}

pub fn doubles(function: Function, params: [f32; 2], from: &[f64], to: &mut [u8]) {
    integer::fill(if function.gives_bool() { DType::Bool } else { DType::F64 }, to, &|at| {
        double::to_bits(of_double(function, params, from[at]).expect("`infer` checked it"))
    });
}

/// Gives nothing for a function that float64 lacks. Truth is 0 or 1.
pub fn of_double(function: Function, params: [f32; 2], x: f64) -> Option<f64> {
    let [a, b] = params.map(f64::from);
    Some(match function {
        Abs => x.abs(),
        Affine => a * x + b,
        Ceil => x.ceil(),
        Clamp => double::clamp(x, params),
        Cos => x.cos(),
        Erf => double::erf(x),
        Exp => x.exp(),
        Expm1 => x.exp_m1(),
        Floor => x.floor(),
        Gelu => 0.5 * x * (1.0 + double::erf(x * std::f64::consts::FRAC_1_SQRT_2)),
        HardSigmoid => double::clamp(a * x + b, [0.0, 1.0]),
        IsFinite => x.is_finite().into(),
        IsInf => x.is_infinite().into(),
        IsNan => x.is_nan().into(),
        LeakyRelu if x < 0.0 => a * x,
        LeakyRelu => x,
        Log => x.ln(),
        Log1p => x.ln_1p(),
        Neg => -x,
        Reciprocal => 1.0 / x,
        Round => x.round_ties_even(),
        Rsqrt => 1.0 / x.sqrt(),
        Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Sign => f64::from(x > 0.0) - f64::from(x < 0.0),
        Sin => x.sin(),
        Sqrt => x.sqrt(),
        Square => x * x,
        Tanh => x.tanh(),
        _ => return None,
    })
}

/// The absolute values of complex numbers.
pub fn magnitudes(from: &[[f32; 2]], to: &mut [f32]) {
    for (to, &[real, imaginary]) in to.iter_mut().zip(from) {
        let (real, imaginary) = (f64::from(real), f64::from(imaginary));
        let is_infinite = real.is_infinite() || imaginary.is_infinite();
        *to = if is_infinite { f32::INFINITY } else { (real * real + imaginary * imaginary).sqrt() as f32 };
    }
}
