//! Shaders that fill an input from a texture, and draw an output into one.

use super::format::Format;
use super::shader::{Access, Operand, Shader, wgsl};
use super::{FAULT, Place};
use crate::ensure;
use crate::error::Result;
use crate::kernels::integer;
use crate::tensor::{DType, TensorType};

/// What a shader sees in a texture.
#[derive(Clone, Copy, PartialEq)]
pub enum Texels {
    Float,
    Signed,
    Unsigned,
    /// A frame of a video, which can only be read.
    External,
}

impl Texels {
    fn scalar(self) -> &'static str {
        match self {
            Texels::Signed => "i32",
            Texels::Unsigned => "u32",
            Texels::Float | Texels::External => "f32",
        }
    }
}

/// The driver binds the tensor itself.
const UNPLACED: Place = FAULT;

fn start(dtype: DType, texels: Texels) -> Result<(Shader, Operand)> {
    let operand = Operand { ty: TensorType::new(dtype, &[])?, format: Format::of(dtype)?, place: UNPLACED };
    let is_float = texels.scalar() == "f32";
    ensure!(is_float || !operand.format.is_float(), InvalidInput, "a texture of integers cannot hold {dtype} values");
    let mut shader = Shader::default();
    shader.add(wgsl!("image")).add(&format!("alias Texel = vec4<{}>;", texels.scalar()));
    Ok((shader, operand))
}

/// A compute shader. It binds its parameters, the tensor and the texture, in that order.
pub fn reader(dtype: DType, texels: Texels) -> Result<String> {
    let (mut shader, tensor) = start(dtype, texels)?;
    let (texture, level) = match texels {
        Texels::External => ("texture_external".into(), ""),
        _ => (format!("texture_2d<{}>", texels.scalar()), ", 0"),
    };
    let [min, max] = integer::range(if dtype.size() > 4 { DType::I32 } else { dtype });
    let value = match (texels.scalar(), tensor.format.is_float()) {
        ("f32", true) => "v * p.scale + p.offset",
        ("f32", false) => &format!("clamp(Value(round(v * p.scale + p.offset)), Value({min}), Value({max}))"),
        _ => "Value(v)",
    };
    shader
        .write(&tensor, true)
        .constant("BLENDS", texels.scalar() == "f32")
        .add(wgsl!("main"))
        .add(wgsl!("read_image"));
    shader.add(&format!("@group(0) @binding(2) var image: {texture};"));
    shader.add(&format!("fn texel(pixel: vec2i) -> Texel {{ return textureLoad(image, pixel{level}); }}"));
    Ok(shader.add(&format!("fn to_tensor(v: Texel) -> Value {{ return {value}; }}")).declarations())
}

/// A vertex and a fragment shader. They bind their parameters and the tensor.
pub fn painter(dtype: DType, texels: Texels) -> Result<String> {
    let (mut shader, tensor) = start(dtype, texels)?;
    let texel = if texels.scalar() == "f32" { "(vec4f(v) - p.offset) / p.scale" } else { "Texel(v)" };
    shader.read("x", &tensor, Access::Scattered).constant("BLENDS", tensor.format.is_float()).add(wgsl!("draw_image"));
    let scalar = tensor.format.scalar;
    Ok(shader.add(&format!("fn from_tensor(v: vec4<{scalar}>) -> Texel {{ return {texel}; }}")).declarations())
}
