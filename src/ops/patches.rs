//! Windows over volumes, taken apart and put together. Three-dimensional convolution, dilation and the gradients of
//! convolution and pooling are made of these. An image is a volume of depth 1.

use super::window::WindowAxis;
use super::{Input, Operator, Output, arity, expect_dtype};
use crate::error::Result;
use crate::kernels::copy::{copy_bytes, fill_bytes};
use crate::simd::{F32x4, I32x4};
use crate::tensor::{DType, Shape, TensorType};
use crate::{ensure, pool};
use bytemuck::{cast_slice, cast_slice_mut};

/// The windows over a volume. Each list is depth, height, width.
#[derive(Clone, Debug, PartialEq)]
pub struct Patches {
    pub size: [usize; 3],
    pub window: [usize; 3],
    pub window_axes: [WindowAxis; 3],
}

impl Patches {
    fn pixels(&self) -> usize {
        self.size.iter().product()
    }

    fn taps(&self) -> usize {
        self.window.iter().product()
    }

    fn positions(&self) -> usize {
        self.window_axes.iter().map(|window_axis| window_axis.output).product()
    }

    /// Checks the windows, and that `ty` is float32 or int32. Gives its first and last dimensions.
    fn batch_and_channels(&self, ty: &TensorType) -> Result<[usize; 2]> {
        for dims in [self.size, self.window, self.window_axes.map(|window_axis| window_axis.output)] {
            Shape::new(&dims)?;
        }
        for (window_axis, &size) in self.window_axes.iter().zip(&self.window) {
            window_axis.check(size)?;
        }
        expect_dtype(ty, &[DType::F32, DType::I32], "the input")?;
        Ok([ty.shape.first().copied().unwrap_or(1), ty.shape.channels()])
    }

    /// Calls `visit(tap, pixel)`, in order, for the taps of a window that fall inside the volume.
    /// Positions and pixels count on through the batch.
    fn visit(&self, position: usize, visit: &mut dyn FnMut(usize, usize)) {
        let mut rest = position;
        let mut along = |axis: usize| {
            let window_axis = &self.window_axes[axis];
            let at = rest % window_axis.output;
            rest /= window_axis.output;
            let origin = (at * window_axis.stride).wrapping_sub(window_axis.padding);
            let taps = window_axis.taps_inside(at, self.window[axis], self.size[axis]);
            taps.map(move |tap| (tap, origin.wrapping_add(tap * window_axis.dilation)))
        };
        let (of_width, of_height, of_depth) = (along(2), along(1), along(0));
        for (tap_z, z) in of_depth {
            for (tap_y, y) in of_height.clone() {
                let taps = (tap_z * self.window[1] + tap_y) * self.window[2];
                let pixels = ((rest * self.size[0] + z) * self.size[1] + y) * self.size[2];
                of_width.clone().for_each(|(tap_x, x)| visit(taps + tap_x, pixels + x));
            }
        }
    }

    /// The steps of a visit to every tap of every window.
    fn work(&self, ty: &TensorType) -> u64 {
        let windows = (ty.shape[0] as u64 * ty.shape.channels() as u64).saturating_mul(self.positions() as u64);
        windows.saturating_mul(self.taps() as u64)
    }
}

fn expect(ty: &TensorType, dtype: DType, dims: &[usize]) -> Result<()> {
    let expected = TensorType::new(dtype, dims)?;
    ensure!(*ty == expected, InvalidInput, "the windows need {expected}, but got {ty}");
    Ok(())
}

/// Copies each window of `[batch, pixels, channels]` into `[batch, positions, taps, channels]`. Padding is zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Unfold {
    pub patches: Patches,
}

impl Operator for Unfold {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let [x] = arity(inputs)?;
        let patches = &self.patches;
        let [batch, channels] = patches.batch_and_channels(x)?;
        expect(x, x.dtype, &[batch, patches.pixels(), channels])?;
        Ok(vec![x.with_dims(&[batch, patches.positions(), patches.taps(), channels])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let x = inputs[0].bytes;
        let width = inputs[0].ty.shape.channels() * 4;
        let row = self.patches.taps() * width;
        pool::for_rows(outputs[0].bytes, row, row / 4, &|first, rows| {
            for (position, to) in (first..).zip(rows.chunks_exact_mut(row)) {
                fill_bytes(&[0], to);
                self.patches.visit(position, &mut |tap, pixel| {
                    copy_bytes(&x[pixel * width..][..width], &mut to[tap * width..][..width])
                });
            }
        });
        Ok(())
    }
}

/// The reverse of `Unfold`: adds up what each tap of `[batch, positions, taps, channels]` gives to its pixel.
/// With 1 for `taps`, every tap gives the same. An optional second input, from `BestTap`, says which tap alone gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Fold {
    pub patches: Patches,
}

impl Operator for Fold {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let patches = &self.patches;
        let [parts, chosen] = if let [parts] = inputs { [parts; 2] } else { arity(inputs)?.each_ref() };
        let [batch, channels] = patches.batch_and_channels(parts)?;
        let taps = if parts.shape.get(2) == Some(&1) { 1 } else { patches.taps() };
        expect(parts, DType::F32, &[batch, patches.positions(), taps, channels])?;
        if inputs.len() == 2 {
            expect(chosen, DType::I32, &[batch, patches.positions(), channels])?;
        }
        Ok(vec![parts.with_dims(&[batch, patches.pixels(), channels])?])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let parts = inputs[0].values::<f32>();
        let patches = &self.patches;
        let positions = patches.positions();
        let taps = inputs[0].ty.shape[2];
        let channels = inputs[0].ty.shape[3];
        let volume = patches.pixels() * channels;
        let work = (positions * channels).saturating_mul(patches.taps());
        pool::for_rows(outputs[0].values::<f32>(), volume, work, &|first, to| {
            fill_bytes(&[0], cast_slice_mut(to));
            for position in first * positions..(first + to.len() / volume) * positions {
                let chosen = inputs.get(1).map(|chosen| &chosen.values()[position * channels..][..channels]);
                patches.visit(position, &mut |tap, pixel| {
                    let part = &parts[(position * taps + tap.min(taps - 1)) * channels..][..channels];
                    accumulate(part, chosen, tap as i32, &mut to[pixel * channels - first * volume..][..channels]);
                });
            }
        });
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], outputs: &[TensorType]) -> u64 {
        self.patches.work(&inputs[0]).saturating_add(outputs[0].count() as u64)
    }
}

/// Adds `part` to `sums`, in the channels that have chosen `tap`, or in all if there is no choice.
fn accumulate(part: &[f32], chosen: Option<&[i32]>, tap: i32, sums: &mut [f32]) {
    let whole = sums.len() & !3;
    for at in (0..whole).step_by(4) {
        let mask = chosen.map_or(I32x4::splat(-1), |chosen| I32x4::load_at(chosen, at).equal(I32x4::splat(tap)));
        let term = F32x4::from_bits(F32x4::load_at(part, at).to_bits() & mask);
        (F32x4::load_at(sums, at) + term).store_at(sums, at);
    }
    for at in (whole..sums.len()).filter(|&at| chosen.is_none_or(|chosen| chosen[at] == tap)) {
        sums[at] += part[at];
    }
}

crate::named_enum! {
    /// What a place in a window is counted in.
    pub enum Numbering {
        /// The taps of the window.
        Tap,
        /// The elements of one volume.
        Volume,
        /// The elements of the whole batch.
        Batch,
    }
}

/// Where each window of `[batch, pixels, channels]` has its first largest value, as int32 `[batch, positions,
/// channels]`, and that value. An optional second input `[taps, channels]` is added to each window first.
/// NaN is passed over, and a window that is all padding gives place -1. The values have the data's dtype.
#[derive(Clone, Debug, PartialEq)]
pub struct BestTap {
    pub patches: Patches,
    pub numbering: Numbering,
}

impl BestTap {
    /// The place of a tap's first channel, and the step from one channel to the next.
    fn place(&self, tap: usize, pixel: usize, channels: usize) -> [usize; 2] {
        match self.numbering {
            Numbering::Tap => [tap, 0],
            Numbering::Volume => [pixel % self.patches.pixels() * channels, 1],
            Numbering::Batch => [pixel * channels, 1],
        }
    }

    /// Compares in float64, which holds every int32 and the sum of two.
    fn run_on_words(&self, x: Input, filter: Option<&Input>, places: &mut [i32], values: &mut [i32]) {
        let channels = x.ty.shape.channels();
        let term = |at: usize| match filter {
            Some(filter) if filter.ty.dtype == DType::I32 => f64::from(filter.values::<i32>()[at]),
            Some(filter) => f64::from(filter.values::<f32>()[at]),
            None => 0.0,
        };
        for (at, (place, value)) in places.iter_mut().zip(values).enumerate() {
            let channel = at % channels;
            let mut best = f64::NEG_INFINITY;
            *place = -1;
            self.patches.visit(at / channels, &mut |tap, pixel| {
                let own = f64::from(x.values::<i32>()[pixel * channels + channel]) + term(tap * channels + channel);
                if own > best || *place < 0 {
                    let [first, step] = self.place(tap, pixel, channels);
                    *place = (first + channel * step) as i32;
                    best = best.max(own);
                }
            });
            *value = if best.is_finite() { best as i64 as i32 } else { 0 };
        }
    }
}

impl Operator for BestTap {
    fn infer(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>> {
        let patches = &self.patches;
        let [x, filter] = if let [x] = inputs { [x; 2] } else { arity(inputs)?.each_ref() };
        let [batch, channels] = patches.batch_and_channels(x)?;
        expect(x, x.dtype, &[batch, patches.pixels(), channels])?;
        if inputs.len() == 2 {
            expect_dtype(filter, &[DType::F32, x.dtype], "the filter")?;
            expect(filter, filter.dtype, &[patches.taps(), channels])?;
        }
        let values = x.with_dims(&[batch, patches.positions(), channels])?;
        Ok(vec![values.with_dtype(DType::I32), values])
    }

    fn run(&self, inputs: &[Input], outputs: &mut [Output], _: &mut [u8]) -> Result<()> {
        let [places, values] = outputs else { return Ok(()) };
        if inputs[0].ty.dtype == DType::I32 {
            self.run_on_words(inputs[0], inputs.get(1), places.values(), values.values());
            return Ok(());
        }
        let x = inputs[0].values::<f32>();
        let channels = inputs[0].ty.shape.channels();
        fill_bytes(&f32::NEG_INFINITY.to_ne_bytes(), values.bytes);
        fill_bytes(&[0xff], places.bytes);
        let rows = places.values::<i32>().chunks_exact_mut(channels).zip(values.values().chunks_exact_mut(channels));
        for (position, (places, best)) in rows.enumerate() {
            self.patches.visit(position, &mut |tap, pixel| {
                let filter = inputs.get(1).map(|filter| &cast_slice(filter.bytes)[tap * channels..][..channels]);
                let place = self.place(tap, pixel, channels);
                keep_best(&x[pixel * channels..][..channels], filter, place.map(|part| part as i32), best, places);
            });
        }
        Ok(())
    }

    fn work(&self, inputs: &[TensorType], _: &[TensorType]) -> u64 {
        self.patches.work(&inputs[0])
    }
}

/// Takes the channels in which `pixel` beats `best`. Channel `c` is at place `first + c * step`.
fn keep_best(pixel: &[f32], filter: Option<&[f32]>, [first, step]: [i32; 2], best: &mut [f32], places: &mut [i32]) {
    let whole = best.len() & !3;
    let steps = I32x4::from_array([0, step, 2 * step, 3 * step]);
    for at in (0..whole).step_by(4) {
        let value = F32x4::load_at(pixel, at) + filter.map_or(F32x4::splat(-0.0), |filter| F32x4::load_at(filter, at));
        let old = F32x4::load_at(best, at);
        let place = I32x4::load_at(places, at);
        let takes = old.less(value) | place.less(I32x4::splat(0));
        old.at_least(value).store_at(best, at);
        I32x4::select(takes, I32x4::splat(first + at as i32 * step) + steps, place).store_at(places, at);
    }
    for at in whole..best.len() {
        let value = pixel[at] + filter.map_or(-0.0, |filter| filter[at]);
        if best[at] < value || places[at] < 0 {
            (best[at], places[at]) = (if best[at] < value { value } else { best[at] }, first + at as i32 * step);
        }
    }
}
