//! Kernels that move elements of any dtype.

use super::common::{QUANTIZED, map, writing};
use crate::ensure;
use crate::error::Result;
use crate::gpu::compiler::Compiler;
use crate::gpu::shader::{Access, Operand, Shader, wgsl};
use crate::graph::{Node, Tensor};
use crate::kernels::copy::Axis;
use crate::ops::dynamic_slice::DynamicSlice;
use crate::ops::gather::Gather;
use crate::ops::one_hot::OneHot;
use crate::ops::pad::{Pad, PadMode};
use crate::ops::resize::Resize;
use crate::ops::view::View;
use crate::tensor::DType;

pub fn view(compiler: &mut Compiler, op: &View, x: &Tensor, y: &Tensor) -> Result<()> {
    let mut shader = writing(compiler, y, true)?;
    let value = shader.view(&compiler.input(x)?, op.offset, &op.axes);
    shader.add(&format!("fn compute(at: vec4i) -> Value {{ return {value}; }}"));
    map(compiler, shader, y.ty.count())
}

pub fn concat(compiler: &mut Compiler, axis: usize, inputs: &[Tensor], y: &Tensor) -> Result<()> {
    let mut parts = Vec::new();
    for input in inputs.iter().filter(|input| input.ty.count() > 0) {
        parts.push(compiler.input(input)?);
    }
    // Parts beyond what one shader can bind are joined first, in groups.
    let widest = compiler.target.bindings.max(3) - 1;
    while parts.len() > widest {
        let mut groups = Vec::new();
        for group in parts.chunks(widest) {
            let mut dims = y.ty.shape.to_vec();
            dims[axis] = group.iter().map(|part| part.ty.shape[axis]).sum();
            let joined = compiler.temporary(y.ty.with_dims(&dims)?, false)?;
            join(compiler, axis, group, &joined)?;
            groups.push(joined);
        }
        parts = groups;
    }
    let joined = compiler.output(y, true)?;
    join(compiler, axis, &parts, &joined)
}

fn join(compiler: &mut Compiler, axis: usize, parts: &[Operand], y: &Operand) -> Result<()> {
    let row_of = |operand: &Operand| operand.ty.shape[axis..].iter().product::<usize>();
    let mut shader = Shader::default();
    shader.write(y, true).sizes(&[("row", row_of(y))]);
    let (mut table, mut start, mut value) = (Vec::new(), 0, "Value()".to_string());
    for (index, part) in parts.iter().enumerate() {
        let (name, row) = (format!("part{index}"), row_of(part));
        shader
            .read(&name, part, Access::in_runs(&[row_of(y), start, row]))
            .add(&wgsl!("concat").replace("PART", &name));
        value = format!("{name}_merge({value}, p.parts[{index}], at)");
        table.push([start, row, 0, 0]);
        start += row;
    }
    shader.table("parts", &table).add(&format!("fn compute(at: vec4i) -> Value {{ return {value}; }}"));
    map(compiler, shader, y.ty.count())
}

pub fn pad(compiler: &mut Compiler, op: &Pad, inputs: &[Tensor], y: &Tensor) -> Result<()> {
    let mirrored = op.mode != PadMode::Constant;
    let axes = y.ty.shape.iter().zip(inputs[0].ty.shape.iter()).zip(&op.edges).rev();
    let axes: Vec<[usize; 4]> = axes.map(|((&padded, &own), &[before, _])| [padded, own, before, 0]).collect();
    let access = match axes.first() {
        Some(last) if !mirrored || last[0] == last[1] => Access::in_runs(last),
        _ => Access::Scattered,
    };
    let mut shader = writing(compiler, y, true)?;
    shader.read("x", &compiler.input(&inputs[0])?, access).table("axes", &axes).constant("RANK", axes.len());
    shader.constant("MIRRORED", mirrored).constant("SKIP", usize::from(op.mode == PadMode::Reflect));
    if !mirrored {
        shader.read("value", &compiler.input(&inputs[1])?, Access::Same);
    }
    let filler = if mirrored { "Value()" } else { "value_read(vec4(0))" };
    shader.add(&format!("fn filler() -> Value {{ return {filler}; }}")).add(wgsl!("pad"));
    map(compiler, shader, y.ty.count())
}

/// Defines `indices_at(at)`. A float is truncated, and NaN is out of any range.
fn read_indices(shader: &mut Shader, indices: &Operand, access: Access) {
    let index = if indices.format.is_float() { "saturated(v, -0x7fffffff, 0x7fffffff)" } else { "v" };
    shader.read("indices", indices, access);
    shader.add(&format!("fn indices_at(at: vec4i) -> vec4i {{ let v = indices_read(at); return {index}; }}"));
}

pub fn one_hot(compiler: &mut Compiler, op: &OneHot, inputs: &[Tensor], y: &Tensor) -> Result<()> {
    let [_, depth, inner] = y.ty.shape.around(op.axis);
    let mut shader = writing(compiler, y, true)?;
    read_indices(&mut shader, &compiler.input(&inputs[0])?, Access::Scattered);
    shader.read("on", &compiler.input(&inputs[1])?, Access::Same);
    shader.read("off", &compiler.input(&inputs[2])?, Access::Same);
    shader.sizes(&[("depth", depth), ("inner", inner)]).add(wgsl!("one_hot"));
    map(compiler, shader, y.ty.count())
}

/// A shader that picks slices of `inner` elements from a table, which is a weight if it is constant.
fn picking(compiler: &mut Compiler, node: &Node, inner: usize) -> Result<Shader> {
    let (x, access) = (&node.inputs[0], Access::in_runs(&[inner]));
    let mut shader = writing(compiler, &node.outputs[0], true)?;
    let table = if compiler.is_constant(x) { compiler.constant(x, None, true)? } else { compiler.input(x)? };
    let indices_access = if access == Access::Quad { Access::Same } else { access };
    read_indices(shader.read("x", &table, access), &compiler.input(&node.inputs[1])?, indices_access);
    shader.faults(compiler.next_dispatch()).sizes(&[("inner", inner)]);
    Ok(shader)
}

pub fn gather(compiler: &mut Compiler, op: &Gather, node: &Node) -> Result<()> {
    let (x, indices) = (node.inputs[0].ty.shape, node.inputs[1].ty.shape);
    let [_, length, inner] = x.around(op.axis);
    let (outer, picks) = (x[op.batch_dims..op.axis].iter().product(), indices[op.batch_dims..].iter().product());
    let mut shader = picking(compiler, node, inner)?;
    shader.sizes(&[("outer_per_batch", outer), ("length", length), ("picks", picks)]).add(wgsl!("gather"));
    map(compiler, shader, node.outputs[0].ty.count())
}

pub fn gather_nd(compiler: &mut Compiler, node: &Node) -> Result<()> {
    let (dims, inner) = node.inputs[0].ty.shape.split_at(node.inputs[1].ty.shape.channels());
    let axes: Vec<[usize; 4]> = dims.iter().map(|&dim| [dim; 4]).collect();
    let mut shader = picking(compiler, node, inner.iter().product())?;
    shader.table("axes", &axes).constant("DEPTH", dims.len()).add(wgsl!("gather_nd"));
    map(compiler, shader, node.outputs[0].ty.count())
}

pub fn dynamic_slice(compiler: &mut Compiler, op: &DynamicSlice, node: &Node) -> Result<()> {
    let (x, strides) = (node.inputs[0].ty.shape, node.inputs[0].ty.shape.strides());
    let axes: Vec<[usize; 4]> = (0..x.len()).map(|axis| [x[axis] - op.size[axis], strides[axis], 0, 0]).collect();
    let block: Vec<Axis> = op.size.iter().zip(strides).map(|(&len, by)| Axis { len, stride: by as isize }).collect();
    let mut shader = picking(compiler, node, 1)?;
    shader.strided("within_block", &block).table("axes", &axes).constant("RANK", axes.len());
    shader.constant("CLAMPS", op.clamps).add(wgsl!("dynamic_slice"));
    map(compiler, shader, node.outputs[0].ty.count())
}

pub fn resize(compiler: &mut Compiler, op: &Resize, x: &Tensor, y: &Tensor) -> Result<()> {
    ensure!(!op.bilinear || x.ty.dtype == DType::F32, Unsupported, "{QUANTIZED}");
    let [_, height, width, channels] = x.ty.shape.fixed("the image")?;
    let mut shader = writing(compiler, y, true)?;
    shader.read("x", &compiler.input(x)?, Access::in_runs(&[channels]));
    shader.sizes(&[("input_y", height), ("input_x", width), ("channels", channels)]);
    shader.sizes(&[("output_y", op.size[0]), ("output_x", op.size[1])]);
    for (name, input, output) in [("scale_y", height, op.size[0]), ("scale_x", width, op.size[1])] {
        let corner = usize::from(op.align_corners && output > 1);
        shader.float(name, (input - corner) as f32 / (output - corner) as f32);
    }
    shader.float("center", if op.half_pixel { 0.5 } else { 0.0 });
    if op.bilinear {
        shader.add(wgsl!("bilinear"));
    } else {
        let nudge = shader.float("", if op.align_corners { 0.5 } else { 0.0 });
        let nearest = format!("pixel_at(start, y + {nudge}, x + {nudge})");
        shader.add(&format!("fn sample(start: vec4i, y: vec4f, x: vec4f) -> Value {{ return {nearest}; }}"));
    }
    shader.add(wgsl!("resize"));
    map(compiler, shader, y.ty.count())
}
