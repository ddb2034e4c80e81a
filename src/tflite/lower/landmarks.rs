//! MediaPipe's operators that crop a region round some landmarks, and map what is found there back. These are their
//! second versions, whose matrix is `[1, 4, 4]`. Only its first two rows count: they take a point of the crop to the image.

use super::Lowering;
use crate::error::Result;
use crate::graph::Tensor;
use crate::ops::binary::Function::{Add, And, Atan2, Div, GreaterEqual, LessEqual, Sub};
use crate::ops::reduce::Reduction;
use crate::ops::sample::{Border, GridSample, Interpolation};
use crate::ops::unary::Function;
use crate::tensor::DType;
use crate::{ensure, error};

/// The width and the height of the crop.
fn crop_size(l: &Lowering) -> Result<[usize; 2]> {
    Ok([l.options.custom_size("output_width", None)?, l.options.custom_size("output_height", None)?])
}

/// Gives the matrix of the box round a subset of the landmarks, turned so that two of them lie at the target's angle.
pub fn to_matrix(l: &mut Lowering) -> Result<()> {
    let number = |name| l.options.custom_number(name)?.ok_or_else(|| error!(Unsupported, "it needs the option {name}"));
    let ends = [number("left_rotation_idx")? as i64, number("right_rotation_idx")? as i64];
    let target = number("target_rotation_radians")? as f32;
    let margins = [number("scale_x")? as f32, number("scale_y")? as f32];
    let size = crop_size(l)?.map(|length| length as f32);
    ensure!(l.options.custom_number("multiplier")?.is_none_or(|by| by == 1.0), Unsupported, "multiplier must be 1");
    let picks = [&ends[..], &l.options.custom_list("subset_idxs")?].concat();
    let landmarks = l.input(0)?;
    let g = &mut *l.graph;
    let picks = g.integers(&picks, DType::I32)?;
    let points = g.gather(landmarks.reshape(&[landmarks.ty.count() / 3, 3])?, 0, picks)?;
    let points = g.slice(points, 1, 0, 2)?;

    let [left, right] = [g.slice(points, 0, 0, 1)?, g.slice(points, 0, 1, 1)?];
    let direction = g.sub(right, left)?;
    let [x, y] = [g.slice(direction, 1, 0, 1)?, g.slice(direction, 1, 1, 1)?];
    let angle = g.binary(Atan2, y, x)?;
    let angle = g.with_number(Sub, angle, target)?;
    let [cosine, sine] = [g.unary(Function::Cos, angle)?, g.unary(Function::Sin, angle)?];
    let negated = g.unary(Function::Neg, sine)?;
    let rotation = g.concat(0, &[cosine, negated, sine, cosine])?.reshape(&[2, 2])?;

    let subset = g.slice(points, 0, 2, picks.ty.count() - 2)?;
    let upright = l.multiply(subset, rotation)?;
    let g = &mut *l.graph;
    let [low, high] = [g.reduce(Reduction::Min, upright, 0)?, g.reduce(Reduction::Max, upright, 0)?];
    let [margins, size] = [g.floats(&margins)?, g.floats(&size)?];
    let extent = g.sub(high, low)?;
    let extent = g.mul(extent, margins)?;
    let corner = g.add(low, high)?;
    let corner = g.sub(corner, extent)?;
    let corner = g.scale(corner, 0.5)?.reshape(&[2, 1])?;
    let steps = g.div(extent, size)?;
    let linear = g.mul(rotation, steps)?;
    let shift = l.multiply(rotation, corner)?;

    let g = &mut *l.graph;
    let zeros = g.filled(0.0, DType::F32, &[2, 1])?;
    let top = g.concat(1, &[linear, zeros, shift])?;
    let bottom = g.floats(&[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0])?.reshape(&[2, 4])?;
    let matrix = g.concat(0, &[top, bottom])?;
    l.give_as(matrix, &[1, 4, 4])
}

/// Applies the matrix that is the second input to points `[..., 2]`.
fn transform(l: &mut Lowering, points: Tensor) -> Result<Tensor> {
    let matrix = l.input(1)?;
    ensure!(matrix.ty.shape[..] == [1, 4, 4], Unsupported, "the matrix must have shape [1,4,4], but is {}", matrix.ty);
    let columns = l.graph.swap_axes(matrix.reshape(&[4, 4])?, 0, 1)?;
    let columns = l.graph.slice(columns, 1, 0, 2)?;
    let [linear, shift] = [l.graph.slice(columns, 0, 0, 2)?, l.graph.slice(columns, 0, 3, 1)?];
    let turned = l.multiply(points, linear)?;
    l.graph.add(turned, shift)
}

/// A third coordinate stays as it is.
pub fn transform_landmarks(l: &mut Lowering) -> Result<()> {
    let landmarks = l.input(0)?;
    let [_, _, coordinates] = landmarks.ty.shape.fixed("the landmarks")?;
    let points = l.graph.slice(landmarks, 2, 0, 2)?;
    let parts = [transform(l, points)?, l.graph.slice(landmarks, 2, 2, coordinates - 2)?];
    l.graph.concat(2, &parts).and_then(|landmarks| l.give(landmarks))
}

/// Samples the crop at the centres of its pixels. One that lies outside the centres of the image's is zero.
pub fn transform_image(l: &mut Lowering) -> Result<()> {
    let image = l.input(0)?;
    let [_, height, width, _] = image.ty.shape.fixed("the image")?;
    let [columns, rows] = crop_size(l)?;
    let g = &mut *l.graph;
    let [x, y] = [g.positions(columns, 2, 4)?, g.positions(rows, 1, 4)?];
    let pixels = [g.broadcast(x, &[1, rows, columns, 1])?, g.broadcast(y, &[1, rows, columns, 1])?];
    let pixels = g.concat(3, &pixels)?;
    let pixels = g.cast(pixels, DType::F32)?;
    let centres = g.with_number(Add, pixels, 0.5)?;
    let points = transform(l, centres)?;

    let g = &mut *l.graph;
    let points = g.with_number(Sub, points, 0.5)?;
    let last = [width as f32 - 1.0, height as f32 - 1.0];
    let [ends, halves] = [g.floats(&last)?, g.floats(&last.map(|last| last.max(1.0) / 2.0))?];
    let bounds = [g.with_number(GreaterEqual, points, 0.0)?, g.binary(LessEqual, points, ends)?];
    let is_inside = g.binary(And, bounds[0], bounds[1])?;
    let is_inside = g.reduce_axes(Reduction::All, is_inside, &[3])?;
    let grid = g.binary(Div, points, halves)?;
    let grid = g.with_number(Sub, grid, 1.0)?;
    let sample = GridSample { interpolation: Interpolation::Linear, border: Border::Edge, align_corners: true };
    let crop = g.apply(sample, &[image, grid])?;
    g.mask(is_inside, crop, 0.0).and_then(|crop| l.give(crop))
}
