//! Transforms of sound and of activations: spectrograms, their mel cepstra, and Hadamard's rotation.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::along;
use crate::ops::binary::Function::Maximum;
use crate::ops::fft::Fft;
use crate::ops::unary::{Function, Unary};
use crate::tensor::{DType, Shape};
use std::f32::consts::PI;

/// `step * i + start` for each `i` below `len`.
fn ramp(l: &mut Lowering, len: usize, start: f32, step: f32) -> Result<Tensor> {
    let places = l.graph.iota(len, 1)?;
    let places = l.graph.cast(places, DType::F32)?;
    affine(l, places, step, start)
}

fn affine(l: &mut Lowering, x: Tensor, factor: f32, term: f32) -> Result<Tensor> {
    l.graph.apply(Unary { function: Function::Affine, params: [factor, term] }, &[x])
}

/// From `[samples, channels]` to `[channels, frames, bins]`. A frame has Hann's window, and is padded to a power of two.
pub fn spectrogram(l: &mut Lowering) -> Result<()> {
    let sound = l.input(0)?;
    let [samples, channels] = sound.ty.shape.fixed("the sound")?;
    let window = l.options.custom_size("window_size", None)?;
    let stride = l.options.custom_size("stride", None)?;
    ensure!(window >= 2, InvalidModel, "a window needs two samples or more");
    let frames = samples.checked_sub(window).map_or(0, |rest| rest / stride + 1);
    let strides = [1, stride.min(samples) * channels, channels];
    let framed = l.graph.view(sound, Shape::new(&[channels, frames, window])?, &strides)?;
    let angles = ramp(l, window, 0.0, 2.0 * PI / window as f32)?;
    let cosines = l.graph.unary(Function::Cos, angles)?;
    let hann = affine(l, cosines, -0.5, 0.5)?;
    let windowed = l.graph.mul(framed, hann)?;
    let length = window.next_power_of_two();
    let padded = l.graph.pad_axis(windowed, 2, [0, (length - window) as i64], None)?;
    let complex = l.graph.cast(padded, DType::Complex64)?;
    let spectrum = l.graph.apply(Fft { inverse: false }, &[complex])?;
    let half = l.graph.slice(spectrum, 2, 0, length / 2 + 1)?;
    let sizes = l.graph.unary(Function::Abs, half)?;
    if l.options.custom_flag("magnitude_squared")? {
        l.emit(Unary::new(Function::Square), &[sizes])
    } else {
        l.give(sizes)
    }
}

/// The mel scale is the logarithm of 1 plus the frequency in this unit.
const MEL_HERTZ: f64 = 700.0;
/// The least energy of a band, so that silence has a logarithm.
const MIN_ENERGY: f32 = 1e-12;

/// Takes a squared spectrogram and its sample rate. Sums it in triangular bands, and gives the DCT of their logarithms.
pub fn mfcc(l: &mut Lowering) -> Result<()> {
    let powers = l.input(0)?;
    let [_, _, bins] = powers.ty.shape.fixed("the spectrogram")?;
    let rate = l.number(1)?;
    let lowest = l.options.custom_number("lower_frequency_limit")?.unwrap_or(20.0);
    let highest = l.options.custom_number("upper_frequency_limit")?.unwrap_or(4000.0);
    let bands = l.options.custom_size("filterbank_channel_count", Some(40))?;
    let coefficients = l.options.custom_size("dct_coefficient_count", Some(13))?;
    let hertz_per_bin = rate / 2.0 / (bins as f64 - 1.0);
    // As in HTK, the constant term is always left out.
    let first = (1.5 + lowest / hertz_per_bin) as usize;
    let last = (highest / hertz_per_bin) as usize;
    ensure!(
        rate > 0.0 && (0.0..highest).contains(&lowest) && (2..=bins).contains(&last.max(1).saturating_add(1)),
        InvalidInput,
        "{bins} bins at a rate of {} do not cover {} to {} Hz",
        rate as i64,
        lowest as i64,
        highest as i64
    );
    let used = (last + 1).saturating_sub(first);
    let powers = l.graph.slice(powers, 2, first.min(last), used)?;
    let sizes = l.graph.unary(Function::Sqrt, powers)?;

    let step = hertz_per_bin / MEL_HERTZ;
    let frequencies = ramp(l, used, (first as f64 * step) as f32, step as f32)?;
    let mels = l.graph.unary(Function::Log1p, along(frequencies, 0, 2)?)?;
    let [low, high] = [lowest, highest].map(|hertz| (1.0 + (hertz / MEL_HERTZ) as f32).ln());
    let spacing = (high - low) / (bands + 1) as f32;
    let centres = ramp(l, bands, low + spacing, spacing)?;
    let offsets = l.graph.sub(mels, centres)?;
    let distances = l.graph.unary(Function::Abs, offsets)?;
    let slopes = affine(l, distances, -1.0 / spacing, 1.0)?;
    let triangles = l.graph.with_number(Maximum, slopes, 0.0)?;
    let energies = l.multiply(sizes, triangles)?;
    let energies = l.graph.with_number(Maximum, energies, MIN_ENERGY)?;
    let logarithms = l.graph.unary(Function::Log, energies)?;

    let phases = ramp(l, bands, 0.5, 1.0)?;
    let rates = ramp(l, coefficients, 0.0, PI / bands as f32)?;
    let angles = l.graph.mul(along(phases, 0, 2)?, rates)?;
    let cosines = l.graph.unary(Function::Cos, angles)?;
    let basis = l.graph.scale(cosines, (2.0 / bands as f32).sqrt())?;
    l.multiply(logarithms, basis).and_then(|cepstra| l.give(cepstra))
}

/// Larger matrices cost more arithmetic than the transposes that they save.
const MAX_HADAMARD_FACTOR: usize = 32;

/// The orthonormal Walsh-Hadamard transform of each block of the last axis, as a Kronecker product of small ones.
pub fn hadamard_rotation(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let block = l.options.custom_size("hadamard_size", None)?;
    let fits = block.is_power_of_two() && x.ty.shape.channels().is_multiple_of(block);
    ensure!(fits, InvalidInput, "{block} is not a power of two that divides the last axis of {}", x.ty);
    let mut y = x;
    let mut rest = block;
    while rest > 1 {
        let factor = rest.min(MAX_HADAMARD_FACTOR);
        let sign = |at: usize| if ((at / factor) & (at % factor)).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
        let signs = l.graph.floats(&(0..factor * factor).map(sign).collect::<Vec<_>>())?;
        let rows = y.reshape(&[x.ty.count() / block, block / factor, factor])?;
        y = l.multiply(rows, signs.reshape(&[factor, factor])?)?;
        // This brings the next factor's axis to the end, and all back into order after the last.
        y = l.graph.swap_axes(y, 1, 2)?;
        rest /= factor;
    }
    let y = l.graph.scale(y, 1.0 / (block as f32).sqrt())?;
    l.give_as(y, &x.ty.shape)
}
