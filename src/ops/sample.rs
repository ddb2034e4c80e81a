//! Sampling between the pixels of float32 images: along one axis, at the points of a grid, and in boxes.

use super::indices::out_of_range;
use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::simd::F32x4;
use crate::tensor::{DType, TensorType};
use crate::{ensure, pool};

/// Keys's cubic kernel, whose slope at a distance of 1 is `coefficient`.
pub fn cubic_weight(distance: f64, coefficient: f64) -> f64 {
    match distance.abs() {
        x if x <= 1.0 => ((coefficient + 2.0) * x - (coefficient + 3.0)) * x * x + 1.0,
        x if x < 2.0 => coefficient * (((x - 5.0) * x + 8.0) * x - 4.0),
        _ => 0.0,
    }
}

/// Adds `weight` times the first values of `from`. A weight of zero adds nothing, even of an infinity.
fn add_weighted(weight: f32, from: &[f32], to: &mut [f32]) {
    if weight == 0.0 {
        return;
    }
    let (from_vectors, from_tail) = from[..to.len()].as_chunks();
    let (to_vectors, to_tail) = to.as_chunks_mut();
    let weights = F32x4::splat(weight);
    to_vectors
        .iter_mut()
        .zip(from_vectors)
        .for_each(|(to, from)| (F32x4::load(to) + F32x4::load(from) * weights).store(to));
    to_tail.iter_mut().zip(from_tail).for_each(|(to, from)| *to += from * weight);
}

fn check_indices(indices: &[i32], len: usize) -> Result<()> {
    indices.iter().find(|&&index| index as usize >= len).map_or(Ok(()), |&index| Err(out_of_range(index.into(), len)))
}

/// Each slice of the output along `axis` is a weighted sum of the input's slices. Takes the input, then their int32
/// indices and their weights, each `[outputs, taps]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resample {
    pub axis: usize,
}

impl Operator for Resample {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, indices, weights] = arity(inputs)?;
        expect_dtype(x, &[DType::F32], "what is interpolated")?;
        let [outputs, _] = indices.shape.fixed("the taps")?;
        let fits = indices.dtype == DType::I32 && *weights == indices.with_dtype(DType::F32);
        ensure!(fits, InvalidInput, "the taps {indices} do not fit their weights {weights}");
        let mut dims = x.shape.to_vec();
        dims[x.shape.axis(self.axis as i64)?] = outputs;
        Ok(vec![x.with_dims(&dims)?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let [_, len, inner] = inputs[0].ty.shape.around(self.axis);
        let [count, taps] = inputs[1].ty.shape.fixed("the taps")?;
        let x = inputs[0].values::<f32>();
        let indices = inputs[1].values::<i32>();
        let weights = inputs[2].values::<f32>();
        check_indices(indices, len)?;
        pool::for_rows(outputs[0].values::<f32>(), inner, taps * (inner / 4 + 2), &|first, to| {
            to.fill(0.0);
            for (slice, to) in (first..).zip(to.chunks_exact_mut(inner)) {
                let block = &x[slice / count * len * inner..];
                let own = slice % count * taps..(slice % count + 1) * taps;
                for (&index, &weight) in indices[own.clone()].iter().zip(&weights[own]) {
                    add_weighted(weight, &block[index as usize * inner..], to);
                }
            }
        });
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        outputs[0].count() as u64 * inputs[1].shape.channels().max(1) as u64
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interpolation {
    /// Ties go to even.
    Nearest,
    Linear,
    Cubic,
}

/// What lies outside an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Border {
    Zeros,
    Edge,
    Reflect,
}

/// Takes images or volumes with their channels last, and for each a grid of points. A point's coordinates run from -1
/// to 1, and the first is along the last spatial axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GridSample {
    pub interpolation: Interpolation,
    pub border: Border,
    /// Whether -1 and 1 are the centres of the outermost pixels, rather than their outer edges.
    pub align_corners: bool,
}

/// The pixels along one axis that a point is made from, each with its weight. The unused ones weigh nothing.
type Taps = [(usize, f32); 4];

impl GridSample {
    fn taps(&self, coordinate: f32, len: usize) -> Taps {
        let half = (coordinate + 1.0) / 2.0;
        let place = if self.align_corners { half * (len - 1) as f32 } else { half * len as f32 - 0.5 };
        // Beyond this, a float32 has no fraction.
        let place = f64::from(place.clamp(-16_777_216.0, 16_777_216.0));
        std::array::from_fn(|tap| {
            let pixel = place.floor() - 1.0 + tap as f64;
            let weight = match self.interpolation {
                _ if place.is_nan() => return (0, f32::NAN),
                Interpolation::Nearest => (pixel == place.round_ties_even()).into(),
                Interpolation::Linear => (1.0 - (place - pixel).abs()).max(0.0),
                Interpolation::Cubic => cubic_weight(place - pixel, -0.75),
            };
            self.inside(pixel as i64, len as i64).map_or((0, 0.0), |pixel| (pixel as usize, weight as f32))
        })
    }

    fn inside(&self, pixel: i64, len: i64) -> Option<i64> {
        match self.border {
            _ if (0..len).contains(&pixel) => Some(pixel),
            Border::Zeros => None,
            Border::Edge => Some(pixel.clamp(0, len - 1)),
            Border::Reflect => {
                let period = (2 * (len - i64::from(self.align_corners))).max(1);
                let turned = pixel.rem_euclid(period);
                Some(if turned < len { turned } else { period - turned - i64::from(!self.align_corners) })
            }
        }
    }
}

/// Adds the pixels that `taps` choose along each of the axes of `image`, whose lengths are `lens`.
fn add_taps(weight: f32, taps: &[Taps], lens: &[usize], image: &[f32], to: &mut [f32]) {
    let Some((own, rest)) = taps.split_first() else { return add_weighted(weight, image, to) };
    let stride = image.len() / lens[0];
    for &(pixel, own_weight) in own.iter().filter(|tap| tap.1 != 0.0) {
        add_taps(weight * own_weight, rest, &lens[1..], &image[pixel * stride..][..stride], to);
    }
}

impl Operator for GridSample {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, grid] = arity(inputs)?;
        inputs.iter().try_for_each(|input| expect_dtype(input, &[DType::F32], "an image or a grid to sample"))?;
        let rank = x.shape.len();
        let fits = matches!(rank, 3..=5)
            && grid.shape.len() == rank
            && grid.shape[0] == x.shape[0]
            && grid.shape.channels() == rank - 2
            && !x.shape[1..rank - 1].contains(&0);
        ensure!(fits, InvalidInput, "the grid {grid} does not fit {x}, whose channels are last");
        Ok(vec![x.with_dims(&[&grid.shape[..rank - 1], &[x.shape.channels()]].concat())?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let (x, grid) = (inputs[0], inputs[1]);
        let lens = &x.ty.shape[1..x.ty.shape.len() - 1];
        let channels = x.ty.shape.channels();
        let image_len = x.ty.count() / x.ty.shape[0];
        let points = grid.ty.count() / lens.len() / x.ty.shape[0];
        pool::for_rows(outputs[0].values::<f32>(), channels, 4 * channels + 64, &|first, to| {
            to.fill(0.0);
            for (point, to) in (first..).zip(to.chunks_exact_mut(channels)) {
                let coordinates = &grid.values::<f32>()[point * lens.len()..][..lens.len()];
                let mut taps = [Taps::default(); 3];
                for ((taps, &len), &coordinate) in taps.iter_mut().zip(lens).zip(coordinates.iter().rev()) {
                    *taps = self.taps(coordinate, len);
                }
                add_taps(1.0, &taps[..lens.len()], lens, &x.values()[point / points * image_len..][..image_len], to);
            }
        });
        Ok(())
    }

    fn work(&self, _: &[TensorType], outputs: &[TensorType]) -> u64 {
        64 * outputs[0].count() as u64
    }
}

/// Cuts boxes into cells, and pools bilinear samples in each cell. Takes NHWC images, the boxes `[count, 4]` as left,
/// top, right and bottom, and the int32 index of each one's image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoiAlign {
    /// The rows and columns of cells.
    pub size: [usize; 2],
    /// Along each side of a cell, or 0 for one for each pixel.
    pub samples: usize,
    /// From a box's units to pixels.
    pub scale: f32,
    /// Whether a pixel's centre is at a half. Otherwise a box is at least one pixel wide.
    pub half_pixel: bool,
    /// Whether a cell gives the largest weighted pixel of any sample, rather than the mean of the samples.
    pub takes_max: bool,
}

/// How one axis of a box is cut.
#[derive(Clone, Copy)]
struct Cells {
    start: f32,
    width: f32,
    samples: usize,
}

impl Cells {
    /// The two pixels round each sample of a cell, with their weights. Samples outside the image weigh nothing.
    fn taps(self, cell: usize, len: usize) -> impl Iterator<Item = [(usize, f32); 2]> {
        (0..self.samples).map(move |sample| {
            let place =
                self.start + cell as f32 * self.width + (sample as f32 + 0.5) * self.width / self.samples as f32;
            if !(-1.0..=len as f32).contains(&place) {
                return [(0, 0.0); 2];
            }
            let place = place.clamp(0.0, (len - 1) as f32);
            let before = (place as usize).min(len - 1);
            [(before, 1.0 - place.fract()), ((before + 1).min(len - 1), place.fract())]
        })
    }
}

impl RoiAlign {
    /// A box may reach over its image, but one of more times its size than this is a mistake, and would take for ever.
    const MAX_OVERHANG: usize = 16;

    /// Vertical, then horizontal.
    fn cells(&self, corners: &[f32]) -> [Cells; 2] {
        [0, 1].map(|axis| {
            let offset = if self.half_pixel { 0.5 } else { 0.0 };
            let [start, end] = [1 - axis, 3 - axis].map(|at| corners[at] * self.scale - offset);
            let width = if self.half_pixel { end - start } else { (end - start).max(1.0) } / self.size[axis] as f32;
            Cells { start, width, samples: if self.samples > 0 { self.samples } else { width.ceil() as usize } }
        })
    }
}

impl Operator for RoiAlign {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x, boxes, images] = arity(inputs)?;
        expect_dtype(x, &[DType::F32], "an image")?;
        let [_, height, width, channels] = x.shape.fixed("the images")?;
        let count = images.count();
        let fits = *boxes == x.with_dims(&[count, 4])? && images.dtype == DType::I32 && height.min(width) > 0;
        ensure!(fits, InvalidInput, "the boxes {boxes} and their indices {images} do not fit {x}");
        Ok(vec![x.with_dims(&[count, self.size[0], self.size[1], channels])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let [batch, height, width, channels] = inputs[0].ty.shape.fixed("the images")?;
        let x = inputs[0].values::<f32>();
        let boxes = inputs[1].values::<[f32; 4]>();
        let images = inputs[2].values::<i32>();
        check_indices(images, batch)?;
        for (index, corners) in boxes.iter().enumerate() {
            let reach = (Self::MAX_OVERHANG * height.max(width)) as f32;
            let fits = corners.iter().all(|corner| (corner * self.scale).abs() <= reach);
            ensure!(fits || self.samples > 0, InvalidInput, "box {index} lies far outside its image");
        }
        let [rows, columns] = self.size;
        pool::for_rows(outputs[0].values::<f32>(), channels, 16 * channels + 64, &|first, to| {
            for (cell, to) in (first..).zip(to.chunks_exact_mut(channels)) {
                let index = cell / (rows * columns);
                let [vertical, horizontal] = self.cells(&boxes[index]);
                let count = vertical.samples * horizontal.samples;
                to.fill(if self.takes_max && count > 0 { f32::NEG_INFINITY } else { 0.0 });
                for (row, row_weight) in vertical.taps(cell / columns % rows, height).flatten() {
                    for (column, column_weight) in horizontal.taps(cell % columns, width).flatten() {
                        let pixel = &x[((images[index] as usize * height + row) * width + column) * channels..];
                        let weight = row_weight * column_weight;
                        if self.takes_max {
                            to.iter_mut().zip(pixel).for_each(|(to, value)| *to = to.max(weight * value));
                        } else {
                            add_weighted(weight / count as f32, pixel, to);
                        }
                    }
                }
            }
        });
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        let sampled = (outputs[0].count() as u64).saturating_mul((self.samples as u64).saturating_pow(2).max(1));
        let whole_images = inputs[0].count() as u64 * inputs[2].count() as u64;
        sampled.saturating_add(if self.samples == 0 { whole_images } else { 0 })
    }

    fn checks_values(&self, _: &[TensorType]) -> bool {
        true
    }
}
