//! Reads what a graph declares of an input or an output.

use crate::error::Result;
use crate::model::{Declared, TensorDef};
use crate::onnx::element;
use crate::onnx::protobuf::Message;
use crate::onnx::schema::{dimension, shape, tensor_type, value_info, value_type};
use crate::tensor::Shape;

/// Gives the name of its type too, if that is not supported.
pub fn read_port(message: Message) -> Result<(TensorDef, Option<&'static str>)> {
    let name = message.clone().find(value_info::NAME)?.map(|name| name.text()).transpose()?;
    let mut def = TensorDef::undeclared(name.unwrap_or_default());
    let Some(ty) = message.find(value_info::TYPE)?.filter(|ty| !ty.bytes.is_empty()) else { return Ok((def, None)) };
    let Some(tensor) = ty.message().find(value_type::TENSOR)? else {
        return Ok((def, Some("sequence, map or optional")));
    };
    let Some(code) = tensor.message().find(tensor_type::ELEM_TYPE)?.filter(|code| code.value != 0) else {
        return Ok((def, None));
    };
    match element::plain(code.value as i64) {
        Ok(dtype) => def.ty.dtype = dtype,
        Err(name) => return Ok((def, Some(name))),
    }
    def.declared = Declared::Dtype;
    if let Some(shape) = tensor.message().find(tensor_type::SHAPE)? {
        read_shape(shape.message(), &mut def)?;
    }
    Ok((def, None))
}

fn read_shape(mut message: Message, def: &mut TensorDef) -> Result<()> {
    let mut dims = Vec::new();
    while let Some(field) = message.field()? {
        if field.number == shape::DIM {
            Shape::check_rank(dims.len() + 1)?;
            dims.push(field.message().find(dimension::VALUE)?.map_or(-1, |dim| dim.value as i64));
            let name = field.message().find(dimension::PARAM)?.map(|name| name.text()).transpose()?;
            def.axis_names.push(name.unwrap_or_default());
        }
    }
    def.declare_dims(&dims)
}
