//! Functions of each element, as WGSL expressions of the quads `v` and `u`.

use super::common::{QUANTIZED, map, writing};
use crate::error::Result;
use crate::gpu::compiler::Compiler;
use crate::gpu::shader::{Shader, wgsl};
use crate::graph::Node;
use crate::ops::cast::{Cast, Overflow};
use crate::ops::unary::Unary;
use crate::ops::{Named, Op, binary, unary};
use crate::tensor::DType;
use crate::{bail, ensure};

pub const PRELU: &str = "select(v * u, v, v >= vec4f())";

pub fn add(compiler: &mut Compiler, node: &Node) -> Result<()> {
    let (from, to) = (node.inputs[0].ty, node.outputs[0].ty);
    let mut shader = writing(compiler, &node.outputs[0], true)?;
    let mut body = String::new();
    for (name, input) in ["v", "u", "t"].iter().zip(&node.inputs) {
        body += &format!("let {name} = {}; ", shader.broadcast(&compiler.input(input)?, &to.shape));
    }
    let result = match &node.op {
        Op::Binary(op) if from.dtype == DType::I64 && may_overflow(op.function) => {
            // The fault's bound tells the driver what went wrong.
            shader.faults(compiler.next_dispatch()).constant("OVERFLOW", -2).add(wgsl!("checked_int64"));
            let result = binary(op.function, DType::I32)?;
            let estimate = result.replace('v', "vec4f(v)").replace('u', "vec4f(u)");
            clamped(&mut shader, &format!("checked_int64({result}, {estimate})"), op.clamp)
        }
        Op::Binary(op) => {
            ensure!(op.output.is_none(), Unsupported, "{QUANTIZED}");
            clamped(&mut shader, binary(op.function, from.dtype)?, op.clamp)
        }
        Op::Cast(op) => cast(op, from.dtype)?,
        Op::Dequantize(_) => {
            let quant = from.quant.expect("`infer` checks it");
            format!("vec4f(v - {}) * {}", shader.integer(quant.zero_point), shader.float("", quant.scale))
        }
        Op::Prelu(_) => PRELU.into(),
        Op::Unary(op) => unary(&mut shader, op, from.dtype)?,
        _ => "select(t, u, v != vec4(0))".into(),
    };
    shader.add(&format!("fn compute(at: vec4i) -> Value {{ {body}return Value({result}); }}"));
    map(compiler, shader, to.count())
}

fn may_overflow(function: binary::Function) -> bool {
    matches!(function, binary::Function::Add | binary::Function::Sub | binary::Function::Mul)
}

/// An expression of type `Value`, within bounds. Infinite ones are left out, since a GPU need not know infinity.
pub fn clamped(shader: &mut Shader, expression: &str, bounds: [f32; 2]) -> String {
    let mut result = expression.to_string();
    for (function, bound, open) in [("max", bounds[0], f32::NEG_INFINITY), ("min", bounds[1], f32::INFINITY)] {
        if bound != open {
            result = format!("{function}(Value({result}), Value(vec4({})))", shader.float("", bound));
        }
    }
    result
}

pub fn unary(shader: &mut Shader, op: &Unary, dtype: DType) -> Result<String> {
    use unary::Function::*;
    let expression = match (op.function, dtype) {
        (Not, DType::Bool) => "v == vec4(0)",
        (Not, _) => "~v",
        (Clamp, _) if dtype != DType::I64 => return Ok(clamped(shader, "v", op.params)),
        (Sign, _) => "sign(v)",
        (function, DType::I64) => bail!(Unsupported, "there is no shader for {} of int64", function.name()),
        (Abs, _) => "abs(v)",
        (Affine, _) => "v * A + B",
        (Ceil, _) => "ceil(v)",
        (Cos, _) => "shifted_sine(v, 0.5)",
        (Elu, _) => "select(exp_minus_one(v), v, v >= vec4f())",
        (Erf, _) => "sign(v) * (1 - erf_tail(v))",
        (Exp, _) => "exp(v)",
        (Expm1, _) => "exp_minus_one(v)",
        (Floor, _) => "floor(v)",
        (Gelu, _) => "gelu(v)",
        (GeluTanh, _) => "v * sigmoid(v * (1.59576912 + 0.0713548163 * v * v))",
        (HardSigmoid, _) => "saturate(v * A + B)",
        (HardSwish, _) => "v * (saturate((v + 3) / 6) * (1 + A))",
        (LeakyRelu, _) => "select(v * A, v, v >= vec4f())",
        (Log, _) => "log(v)",
        (Neg, _) => "-v",
        (Ramp, _) => "saturate((v + B) * A)",
        (Reciprocal, _) => "1 / v",
        (Round, _) => "round(v)",
        (Rsqrt, _) => "inverseSqrt(v)",
        (Sigmoid, _) => "sigmoid(v)",
        (Sin, _) => "shifted_sine(v, 0)",
        (Softplus, _) => "max(v, vec4f()) + log(1 + exp(-abs(v)))",
        (Sqrt, _) => "sqrt(v)",
        (Square, _) => "v * v",
        (Swish, _) => "v * sigmoid(v)",
        (Tanh, _) => "hyperbolic_tangent(v)",
        (function, _) => bail!(Unsupported, "there is no shader for {}", function.name()),
    };
    let mut expression = expression.to_string();
    for (placeholder, value) in ['A', 'B'].into_iter().zip(op.params) {
        if expression.contains(placeholder) {
            expression = expression.replace(placeholder, &shader.float("", value));
        }
    }
    Ok(expression)
}

/// A comparison gives a `vec4<bool>`.
pub fn binary(function: binary::Function, dtype: DType) -> Result<&'static str> {
    use DType::{F32, I32};
    use binary::Function::*;
    Ok(match (function, dtype) {
        (And, _) => "v & u",
        (Or, _) => "v | u",
        (Xor, _) => "v ^ u",
        (Equal, _) => "v == u",
        (NotEqual, _) => "v != u",
        (Greater, _) => "v > u",
        (GreaterEqual, _) => "v >= u",
        (Less, _) => "v < u",
        (LessEqual, _) => "v <= u",
        (Maximum, _) => "max(v, u)",
        (Minimum, _) => "min(v, u)",
        (Add, F32 | I32) => "v + u",
        (Sub, F32 | I32) => "v - u",
        (Mul, F32 | I32) => "v * u",
        (SquaredDifference, F32 | I32) => "(v - u) * (v - u)",
        (Div, F32) => "v / u",
        (Div, I32) => "select(v / u, vec4(0), u == vec4(0))",
        (FloorDiv, F32) => "floor_quotient(v, u)",
        (FloorDiv, I32) => "select(v / u - vec4i(floor_remainder(v, u) != v % u), vec4(0), u == vec4(0))",
        (FloorMod, F32) => "v - floor_quotient(v, u) * u",
        (FloorMod, I32) => "floor_remainder(v, u)",
        (Pow, F32) => "power(v, u)",
        (PreluByAbs, F32) => "max(v, vec4f()) + u * (v - abs(v))",
        (PreluByMin, F32) => "max(v, vec4f()) + u * min(v, vec4f())",
        _ => bail!(Unsupported, "there is no shader for {} of {dtype}", function.name()),
    })
}

/// Storing an integer keeps its low bits.
fn cast(op: &Cast, from: DType) -> Result<String> {
    let from_float = matches!(from, DType::F32 | DType::F16);
    let (low, high) = match op.to {
        DType::Bool => return Ok(format!("v != vec4({})", if from_float { "0.0" } else { "0" })),
        to if !from_float || !to.is_integer() => return Ok("v".into()),
        _ if op.overflow == Overflow::Wrap => bail!(Unsupported, "there is no shader for a cast that wraps around"),
        DType::I8 => (i8::MIN.into(), i8::MAX.into()),
        DType::U8 => (0, u8::MAX.into()),
        DType::I16 => (i16::MIN.into(), i16::MAX.into()),
        DType::U16 => (0, u16::MAX.into()),
        DType::I32 => (i32::MIN, i32::MAX),
        to => bail!(Unsupported, "there is no shader for a cast from {from} to {to}"),
    };
    Ok(format!("saturated(v, {low}, {high})"))
}
