//! Pooling, resizing, and the shuffles between space, depth and batch.

use super::Lowering;
use super::join::edges;
use crate::error::Result;
use crate::ops::pool::{Pool, Pooling};
use crate::ops::resize::{Positions, Resize};
use crate::tensor::{DType, List, Quant, Shape};
use crate::{bail, ensure};

pub fn pool(l: &mut Lowering, function: Pooling) -> Result<()> {
    let mut x = l.input(0)?;
    let size = [l.size_option("filter_height")?, l.size_option("filter_width")?];
    if x.ty.dtype.is_integer() {
        x.ty.quant.get_or_insert(Quant { scale: 1.0, zero_point: 0 });
    }
    let [_, height, width, _] = x.ty.shape.fixed("the input")?;
    let window_axes = l.window_axes([height, width], size)?;
    let clamp = l.clamp()?;
    let y = l.graph.apply(Pool { function, size, window_axes, clamp }, &[x])?;
    let y = l.graph.convert_to(y, &l.output(0)?)?;
    l.give(y)
}

pub fn resize(l: &mut Lowering, bilinear: bool) -> Result<()> {
    let x = l.input(0)?;
    let sizes = l.sizes(1)?;
    let &[height, width] = &sizes[..] else { bail!(InvalidInput, "{} is no height and width", List(&sizes)) };
    let (align_corners, half_pixel) = (l.options.flag("align_corners"), l.options.flag("half_pixel_centers"));
    let is_fixed = bilinear && matches!(l.def(0)?.ty.dtype, DType::I8 | DType::I16);
    let positions = if is_fixed { Positions::Fixed } else { Positions::Single };
    l.emit(Resize { bilinear, size: [height, width], align_corners, half_pixel, positions }, &[x])
}

pub fn depth_to_space(l: &mut Lowering) -> Result<()> {
    let (x, block) = (l.input(0)?, l.size_option("block_size")?);
    let [batch, height, width, depth] = x.ty.shape.fixed("the input")?;
    let depth = divide(divide(depth, block)?, block)?;
    let y = l.graph.transpose(x.reshape(&[batch, height, width, block, block, depth])?, &[0, 1, 3, 2, 4, 5])?;
    l.give_as(y, &[batch, height * block, width * block, depth])
}

pub fn space_to_depth(l: &mut Lowering) -> Result<()> {
    let (x, block) = (l.input(0)?, l.size_option("block_size")?);
    let [batch, height, width, depth] = x.ty.shape.fixed("the input")?;
    let (height, width) = (divide(height, block)?, divide(width, block)?);
    let y = l.graph.transpose(x.reshape(&[batch, height, block, width, block, depth])?, &[0, 1, 3, 2, 4, 5])?;
    l.give_as(y, &[batch, height, width, block * block * depth])
}

fn divide(len: usize, block: usize) -> Result<usize> {
    ensure!(block > 0 && len.is_multiple_of(block), InvalidInput, "blocks of {block} do not divide a length of {len}");
    Ok(len / block)
}

/// The blocks of the axes after the first, and the padding of all axes.
fn blocks(l: &mut Lowering, shape: &Shape) -> Result<(Shape, Vec<[usize; 2]>)> {
    let (blocks, mut edges) = (Shape::new(&l.sizes(1)?)?, edges(l, 2)?);
    ensure!(
        blocks.len() < shape.len() && edges.len() == blocks.len(),
        InvalidInput,
        "blocks {blocks} with {} pairs of edges do not fit shape {shape}",
        edges.len()
    );
    edges.insert(0, [0, 0]);
    edges.resize(shape.len(), [0, 0]);
    Ok((blocks, edges))
}

pub fn space_to_batch(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let (blocks, edges) = blocks(l, &x.ty.shape)?;
    let x = l.graph.pad(x, edges, None)?;
    let (mut dims, spatial) = (x.ty.shape.to_vec(), blocks.len());
    let mut split = vec![dims[0]];
    for (dim, &block) in dims[1..].iter_mut().zip(blocks.iter()) {
        *dim = divide(*dim, block)?;
        split.extend([*dim, block]);
    }
    split.push(dims[spatial + 1..].iter().product());
    let mut order: Vec<usize> = (1..=spatial).map(|axis| 2 * axis).collect();
    order.extend((0..spatial + 2).map(|axis| (2 * axis).saturating_sub(1)));
    let y = l.graph.transpose(x.reshape(&split)?, &order)?;
    dims[0] = dims[0].saturating_mul(blocks.count());
    l.give_as(y, &dims)
}

pub fn batch_to_space(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let (blocks, crops) = blocks(l, &x.ty.shape)?;
    let (mut dims, spatial) = (x.ty.shape.to_vec(), blocks.len());
    dims[0] = divide(dims[0], blocks.count())?;
    let split = [&blocks, &dims[..=spatial], &[dims[spatial + 1..].iter().product()]].concat();
    let mut order = vec![spatial];
    for (axis, &block) in blocks.iter().enumerate() {
        order.extend([spatial + 1 + axis, axis]);
        dims[axis + 1] = dims[axis + 1].saturating_mul(block);
    }
    order.push(2 * spatial + 1);
    let mut y = l.graph.transpose(x.reshape(&split)?, &order)?.reshape(&dims)?;
    for (axis, crop) in crops.into_iter().enumerate() {
        y = l.graph.pad_axis(y, axis, crop.map(|len| -(len as i64)), None)?;
    }
    l.give(y)
}
