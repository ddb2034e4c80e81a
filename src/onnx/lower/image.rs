//! The shuffles between space and depth, and sampling at given points.

use super::Lowering;
use super::matmul::product;
use super::window::spatial;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::size;
use crate::ops::binary::Function::Add;
use crate::ops::sample::{Border, GridSample, Interpolation, RoiAlign};
use crate::tensor::{DType, List};

/// The block's side, and whether a pixel's channels run through the depth first.
fn block(l: &Lowering) -> Result<(usize, bool)> {
    Ok((l.options.count("blocksize")?, l.options.choice("mode", "DCR CRD")? == "DCR"))
}

fn divide(len: usize, block: usize) -> Result<usize> {
    ensure!(len.is_multiple_of(block), InvalidInput, "blocks of {block} do not divide a length of {len}");
    Ok(len / block)
}

pub fn depth_to_space(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0).and_then(|x| l.channels_last(x))?;
    let (block, is_depth_first) = block(l)?;
    let [batch, height, width, depth] = x.ty.shape.fixed("the input")?;
    let depth = divide(divide(depth, block)?, block)?;
    let y = match is_depth_first {
        true => l.graph.transpose(x.reshape(&[batch, height, width, block, block, depth])?, &[0, 1, 3, 2, 4, 5])?,
        false => l.graph.transpose(x.reshape(&[batch, height, width, depth, block, block])?, &[0, 1, 4, 2, 5, 3])?,
    };
    l.channels_first(y.reshape(&[batch, height * block, width * block, depth])?).and_then(|y| l.give(y))
}

pub fn space_to_depth(l: &mut Lowering) -> Result<()> {
    let x = l.stored(0).and_then(|x| l.channels_last(x))?;
    let (block, is_depth_first) = block(l)?;
    let [batch, height, width, depth] = x.ty.shape.fixed("the input")?;
    let (height, width) = (divide(height, block)?, divide(width, block)?);
    let order = if is_depth_first { [0, 1, 3, 2, 4, 5] } else { [0, 1, 3, 5, 2, 4] };
    let y = l.graph.transpose(x.reshape(&[batch, height, block, width, block, depth])?, &order)?;
    l.channels_first(y.reshape(&[batch, height, width, block * block * depth])?).and_then(|y| l.give(y))
}

pub fn grid_sample(l: &mut Lowering) -> Result<()> {
    let (x, grid) = (l.stored(0)?, l.stored(1)?);
    let interpolation = match l.options.choice("mode", "linear bilinear nearest cubic bicubic")? {
        "nearest" => Interpolation::Nearest,
        "cubic" | "bicubic" => Interpolation::Cubic,
        _ => Interpolation::Linear,
    };
    let border = match l.options.choice("padding_mode", "zeros border reflection")? {
        "border" => Border::Edge,
        "reflection" => Border::Reflect,
        _ => Border::Zeros,
    };
    let op = GridSample { interpolation, border, align_corners: l.options.flag("align_corners") };
    let operands = [l.channels_last(x)?, grid];
    let y = l.graph.apply(op, &operands).and_then(|y| l.channels_first(y))?;
    l.give(y)
}

/// The points of a regular grid from -1 to 1, each moved by its image's affine map.
pub fn affine_grid(l: &mut Lowering) -> Result<()> {
    let (maps, dims) = (l.stored(0)?, l.sizes(1)?);
    ensure!(matches!(dims.len(), 4 | 5), InvalidInput, "{} is no shape of an image or a volume", List(&dims));
    let lens = &dims[2..];
    let graph = &mut *l.graph;
    let mut coordinates = Vec::new();
    for (axis, &len) in lens.iter().enumerate().rev() {
        let aligns = l.options.flag("align_corners") && len > 1;
        let step = 2.0 / (len - usize::from(aligns)) as f32;
        let steps =
            graph.positions(len, axis, lens.len()).and_then(|positions| graph.cast(positions, maps.ty.dtype))?;
        let first = if l.options.flag("align_corners") { -1.0 } else { step / 2.0 - 1.0 };
        let coordinate = graph.scale(steps, step).and_then(|offsets| graph.with_number(Add, offsets, first))?;
        coordinates.push(graph.broadcast(coordinate, lens)?);
    }
    coordinates.push(graph.filled(1.0, maps.ty.dtype, lens)?);
    let points = graph.stack(-1, &coordinates)?.reshape(&[lens.iter().product(), lens.len() + 1])?;
    let y = product(graph, points, maps, true)?;
    l.give_as(y, &[&dims[..1], lens, &[lens.len()]].concat())
}

pub fn roi_align(l: &mut Lowering) -> Result<()> {
    let (x, boxes, images) = (l.stored(0)?, l.stored(1)?, l.stored(2)?);
    let transforms = if l.version() < 16 { "output_half_pixel" } else { "half_pixel output_half_pixel" };
    let op = RoiAlign {
        size: [size(l.options.int("output_height", 1))?, size(l.options.int("output_width", 1))?],
        samples: size(l.options.int("sampling_ratio", 0))?,
        scale: l.options.float("spatial_scale", 1.0),
        half_pixel: l.options.choice("coordinate_transformation_mode", transforms)? == "half_pixel",
        takes_max: l.options.choice("mode", "avg max")? == "max",
    };
    ensure!(spatial(&x).len() == 2, InvalidInput, "{} is no image", x.ty);
    let operands = [l.channels_last(x)?, boxes, l.graph.cast(images, DType::I32)?];
    let y = l.graph.apply(op, &operands).and_then(|y| l.channels_first(y))?;
    l.give(y)
}
