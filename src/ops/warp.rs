//! Samples float32 or int32 NHWC images at computed points. Points are doubles, as in TF.js, so that they round the same way.
//!
//! The first input is the images, and the second the pixel `[channels]` that lies around them.

use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::simd::F32x4;
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};
use bytemuck::{cast_slice, cast_slice_mut};

/// The type of `count` warped images of `size`.
fn warped(images: &TensorType, fill: &TensorType, count: usize, size: [usize; 2]) -> Result<Vec<TensorType>> {
    let [_, _, _, channels] = images.shape.fixed("the images")?;
    expect_dtype(images, &[DType::F32, DType::I32], "the images")?;
    ensure!(*fill == images.with_dims(&[channels])?, InvalidInput, "{fill} is no pixel of {images}");
    Ok(vec![images.with_dims(&[count, size[0], size[1], channels])?])
}

/// The image and the point, y then x, that a pixel of an output image comes from.
type Source<'a> = dyn Fn(usize, [f64; 2]) -> (usize, [f64; 2]) + Sync + 'a;

const OUTSIDE: [f64; 2] = [f64::NAN; 2];

/// Pixels of int32 travel as the bits of floats.
fn warp(inputs: &[Input], output: &mut Output, bilinear: bool, source: &Source) {
    let images = inputs[0].values::<f32>();
    let fill = inputs[1].values::<f32>();
    let shape = &inputs[0].ty.shape;
    let (height, width, channels) = (shape[1], shape[2], shape[3]);
    let rows = output.ty.shape[1];
    let row_len = output.ty.shape[2] * channels;
    let pixel = |image: usize, y: f64, x: f64| {
        let inside = y >= 0.0 && y < height as f64 && x >= 0.0 && x < width as f64;
        if inside { &images[((image * height + y as usize) * width + x as usize) * channels..] } else { fill }
    };
    pool::for_rows(output.values::<f32>(), row_len, row_len.saturating_mul(8), &|first, to| {
        for (row, to) in (first..).zip(to.chunks_exact_mut(row_len)) {
            for (column, to) in to.chunks_exact_mut(channels).enumerate() {
                let (image, [y, x]) = source(row / rows, [(row % rows) as f64, column as f64]);
                if bilinear && (y + x).is_finite() {
                    let top = y.floor();
                    let bottom = y.ceil();
                    let left = x.floor();
                    let right = x.ceil();
                    let above = [pixel(image, top, left), pixel(image, top, right)];
                    let below = [pixel(image, bottom, left), pixel(image, bottom, right)];
                    if inputs[0].ty.dtype == DType::I32 {
                        blend_words(
                            above.map(cast_slice),
                            below.map(cast_slice),
                            y - top,
                            x - left,
                            cast_slice_mut(to),
                        );
                    } else {
                        blend(above, below, (y - top) as f32, (x - left) as f32, to);
                    }
                } else {
                    let nearest = pixel(image, (y + 0.5).floor(), (x + 0.5).floor());
                    to.iter_mut().zip(nearest).for_each(|(to, from)| *to = std::hint::black_box(*from));
                }
            }
        }
    });
}

/// The pixels may run on past their last channel, which lets an RGB pixel be read as one vector.
fn blend(above: [&[f32]; 2], below: [&[f32]; 2], y_weight: f32, x_weight: f32, to: &mut [f32]) {
    let mix = |from: F32x4, to: F32x4, share: f32| from + (to - from) * F32x4::splat(share);
    for (at, to) in (0..).step_by(4).zip(to.chunks_mut(4)) {
        let load =
            |pixel: &[f32]| pixel[at..].first_chunk().map_or_else(|| F32x4::load_tail(&pixel[at..], 0.0), F32x4::load);
        let top = mix(load(above[0]), load(above[1]), x_weight);
        mix(top, mix(load(below[0]), load(below[1]), x_weight), y_weight).store_tail(to);
    }
}

/// In float64, and then toward zero.
fn blend_words(above: [&[i32]; 2], below: [&[i32]; 2], y_weight: f64, x_weight: f64, to: &mut [i32]) {
    let mix = |from: f64, to: f64, share: f64| from + (to - from) * share;
    for (at, to) in to.iter_mut().enumerate() {
        let [top, bottom] = [above, below].map(|[left, right]| mix(left[at].into(), right[at].into(), x_weight));
        *to = mix(top, bottom, y_weight) as i32;
    }
}

/// Further inputs: boxes `[count, 4]` (top, left, bottom and right, from 0 to 1), and the int32 image of each.
#[derive(Clone, Debug, PartialEq)]
pub struct Crop {
    pub size: [usize; 2],
    pub bilinear: bool,
}

impl Operator for Crop {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [images, fill, boxes, indices] = arity(inputs)?;
        let count = indices.count();
        let fits = *boxes == TensorType::new(DType::F32, &[count, 4])? && indices.dtype == DType::I32;
        ensure!(fits, InvalidInput, "the boxes {boxes} and their indices {indices} do not match");
        warped(images, fill, count, self.size)
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let shape = &inputs[0].ty.shape;
        let boxes = inputs[2].values::<f32>();
        let indices = inputs[3].values::<i32>();
        for &index in indices {
            ensure!((index as usize) < shape[0], InvalidInput, "box index {index} is not in [0, {})", shape[0]);
        }
        if outputs[0].bytes.is_empty() {
            return Ok(());
        }
        warp(inputs, &mut outputs[0], self.bilinear, &|crop, at| {
            let along = |axis: usize| {
                let (from, to) = (f64::from(boxes[crop * 4 + axis]), f64::from(boxes[crop * 4 + axis + 2]));
                let last = shape[axis + 1] as f64 - 1.0;
                let steps = (self.size[axis] - 1) as f64;
                let point = if steps > 0.0 {
                    from * last + at[axis] * ((to - from) * last / steps)
                } else {
                    0.5 * (from + to) * last
                };
                (0.0..=last).contains(&point).then_some(point)
            };
            (indices[crop] as usize, along(0).zip(along(1)).map_or(OUTSIDE, Into::into))
        });
        Ok(())
    }

    fn checks_values(&self, _: &[TensorType]) -> bool {
        true
    }
}

crate::named_enum! {
    /// What lies beyond an image's edge.
    pub enum Beyond {
        Constant,
        Nearest,
        Reflect,
        Wrap,
    }
}

impl Beyond {
    /// Brings a point into an axis of `len` pixels, by the rules of TensorFlow's projective transform.
    fn resolve(self, at: f64, len: usize) -> f64 {
        let (len, last) = (len as f64, len as f64 - 1.0);
        let moved = match self {
            Beyond::Constant => return at,
            _ if last <= 0.0 || (0.0..=last).contains(&at) => at,
            Beyond::Nearest => at,
            Beyond::Reflect => match at - 2.0 * len * (at / (2.0 * len)).trunc() {
                rest if rest < -len => rest + 2.0 * len,
                rest if at < 0.0 => -rest - 1.0,
                rest if rest >= len => 2.0 * len - rest - 1.0,
                rest => rest,
            },
            Beyond::Wrap => at - len * ((at / last).trunc() - f64::from(at < 0.0)),
        };
        moved.clamp(0.0, last.max(0.0))
    }
}

/// Further input: eight numbers of a projective map from output to input, for each image or once for all.
#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    pub size: [usize; 2],
    pub bilinear: bool,
    pub beyond: Beyond,
}

impl Operator for Project {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [images, fill, maps] = arity(inputs)?;
        let count = images.shape.first().copied().unwrap_or(1);
        let fits = maps.dtype == DType::F32 && (*maps.shape == [1, 8] || *maps.shape == [count, 8]);
        ensure!(fits, InvalidInput, "the transforms {maps} do not fit the images {images}");
        warped(images, fill, count, self.size)
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (shape, maps) = (&inputs[0].ty.shape, inputs[2].values::<[f32; 8]>());
        warp(inputs, &mut outputs[0], self.bilinear, &|image, [y, x]| {
            let map = &maps[image.min(maps.len() - 1)];
            let dot = |row: usize| f64::from(map[row]) * x + f64::from(map[row + 1]) * y;
            let depth = dot(6) + 1.0;
            let along = |row: usize, len| self.beyond.resolve((dot(row) + f64::from(map[row + 2])) / depth, len);
            (image, if depth == 0.0 { OUTSIDE } else { [along(3, shape[1]), along(0, shape[2])] })
        });
        Ok(())
    }
}

/// Turns the images about a point, taking the nearest pixel.
#[derive(Clone, Debug, PartialEq)]
pub struct Rotate {
    pub sine: f64,
    pub cosine: f64,
    pub center_x: f64,
    pub center_y: f64,
}

impl Operator for Rotate {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [images, fill] = arity(inputs)?;
        let [count, height, width, _] = images.shape.fixed("the images")?;
        warped(images, fill, count, [height, width])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let Rotate { sine, cosine, center_x, center_y } = *self;
        warp(inputs, &mut outputs[0], false, &|image, [y, x]| {
            let y = y - center_y;
            let x = x - center_x;
            (image, [x * sine + y * cosine + center_y, x * cosine - y * sine + center_x])
        });
        Ok(())
    }
}
