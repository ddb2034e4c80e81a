//! Resize and Upsample, one axis at a time, by tables that are made as the node is lowered.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{along, size};
use crate::memory::Buffer;
use crate::ops::resize::{Positions, Resize};
use crate::ops::sample::{Resample, cubic_weight};
use crate::ops::unary::Function::Round;
use crate::tensor::{DType, List, TensorType};
use bytemuck::{cast_slice, cast_slice_mut};

const TRANSFORMS: &str = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_half_pixel_for_nn tf_crop_and_resize";

/// How one axis is resized.
#[derive(Clone, Copy)]
struct Scaling {
    input: usize,
    output: usize,
    scale: f64,
    /// The start and the end of the part to crop, from 0 to 1.
    region: [f64; 2],
}

/// The node's attributes.
struct Method {
    mode: &'static str,
    transform: &'static str,
    rounding: &'static str,
    antialias: bool,
    excludes_outside: bool,
    cubic_coefficient: f32,
}

impl Method {
    fn of(l: &Lowering) -> Result<Method> {
        let is_early = l.version() < 11;
        let options = l.options;
        Ok(Method {
            mode: options.choice("mode", "nearest linear bilinear cubic")?.trim_start_matches("bi"),
            transform: if is_early {
                "asymmetric"
            } else {
                options.choice("coordinate_transformation_mode", TRANSFORMS)?
            },
            rounding: if is_early {
                "early"
            } else {
                options.choice("nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil")?
            },
            antialias: options.flag("antialias"),
            excludes_outside: options.flag("exclude_outside"),
            cubic_coefficient: options.float("cubic_coeff_a", -0.75),
        })
    }

    /// Where an output lies in the input.
    fn position(&self, scaling: &Scaling, at: usize) -> f64 {
        let Scaling { scale, region: [start, end], .. } = *scaling;
        let (input, output, at) = (scaling.input as f64, scaling.output as f64, at as f64);
        let centred = (at + 0.5) / scale - 0.5;
        // The length that the scale gives, before it is rounded down.
        let exact_output = scale * input;
        match self.transform {
            "asymmetric" => at / scale,
            "tf_half_pixel_for_nn" => (at + 0.5) / scale,
            "half_pixel_symmetric" => input / 2.0 * (1.0 - output / exact_output) + centred,
            "pytorch_half_pixel" | "align_corners" if output == 1.0 => 0.0,
            "align_corners" => at * (input - 1.0) / (output - 1.0),
            "tf_crop_and_resize" if output == 1.0 => (start + end) * (input - 1.0) / 2.0,
            "tf_crop_and_resize" => start * (input - 1.0) + at * (end - start) * (input - 1.0) / (output - 1.0),
            _ => centred,
        }
    }

    fn nearest(&self, scaling: &Scaling, at: usize) -> usize {
        // In float32, a position that should be whole or a half is exactly that.
        let position = self.position(scaling, at) as f32;
        let rounded = match self.rounding {
            "round_prefer_floor" => (position - 0.5).ceil(),
            "round_prefer_ceil" => (position + 0.5).floor(),
            "ceil" => position.ceil(),
            "early" if scaling.scale < 1.0 => position.ceil(),
            _ => position.floor(),
        };
        (rounded as usize).min(scaling.input - 1)
    }

    /// By how much the filter is narrower, in outputs, than one for enlarging.
    fn sharpness(&self, scaling: &Scaling) -> f64 {
        if self.antialias { scaling.scale.min(1.0) } else { 1.0 }
    }

    fn taps(&self, scaling: &Scaling) -> usize {
        let radius = if self.mode == "cubic" { 2.0 } else { 1.0 };
        ((radius / self.sharpness(scaling)).ceil() as usize).saturating_mul(2)
    }

    /// Fills the indices and the weights of one output. Taps beyond an edge take the value at the edge.
    fn fill_taps(&self, scaling: &Scaling, at: usize, indices: &mut [i32], weights: &mut [f32]) {
        let position = self.position(scaling, at);
        let first = position.floor() - (indices.len() / 2 - 1) as f64;
        let last_input = scaling.input as f64 - 1.0;
        for (tap, (index, weight)) in indices.iter_mut().zip(weights.iter_mut()).enumerate() {
            let place = first + tap as f64;
            let distance = ((place - position) * self.sharpness(scaling)).abs() as f32;
            *index = place.max(0.0).min(last_input) as i32;
            *weight = match self.mode {
                _ if self.excludes_outside && !(0.0..=last_input).contains(&place) => 0.0,
                "cubic" => cubic_weight(distance.into(), self.cubic_coefficient.into()) as f32,
                _ => (1.0 - distance).max(0.0),
            };
        }
        if self.antialias || self.excludes_outside {
            let sum: f32 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= sum);
        }
    }
}

fn scalings(l: &mut Lowering, x: &Tensor) -> Result<Vec<Scaling>> {
    let is_early = l.version() < 11;
    let mut scales = l.numbers(if is_early { 1 } else { 2 })?;
    scales.extend(l.options.floats("scales").iter().map(|&scale| f64::from(scale)));
    let sizes = if l.has(3) { l.sizes(3)? } else { Vec::new() };
    let crops = l.options.text("coordinate_transformation_mode", "") == "tf_crop_and_resize";
    let region = if crops { l.numbers(1)? } else { Vec::new() };
    let mut axes = l.distinct_axes(x, usize::MAX)?;
    if axes.is_empty() {
        axes.extend(0..x.ty.shape.len());
    }
    let given = if sizes.is_empty() { scales.len() } else { sizes.len() };
    ensure!(
        given == axes.len() && (!crops || region.len() == 2 * given),
        InvalidInput,
        "{given} scales or sizes do not fit {}",
        x.ty
    );
    let ratios = || axes.iter().zip(&sizes).map(|(&axis, &size)| size as f64 / x.ty.shape[axis] as f64);
    let common_scale = match l.options.choice("keep_aspect_ratio_policy", "stretch not_larger not_smaller")? {
        "not_larger" => ratios().reduce(f64::min),
        "not_smaller" => ratios().reduce(f64::max),
        _ => None,
    };
    let unchanged = |&len: &usize| Scaling { input: len, output: len, scale: 1.0, region: [0.0, 1.0] };
    let mut scalings: Vec<Scaling> = x.ty.shape.iter().map(unchanged).collect();
    for (entry, &axis) in axes.iter().enumerate() {
        let own = &mut scalings[axis];
        let input = own.input as f64;
        (own.scale, own.output) = match (common_scale, sizes.get(entry)) {
            (Some(scale), _) => (scale, size((scale * input + 0.5) as i64)?),
            (None, Some(&len)) => (if len == own.input { 1.0 } else { len as f64 / input }, len),
            // In float32, a scale of 0.6 makes 6 of 10.
            (None, None) => (scales[entry], size((scales[entry] as f32 * input as f32) as i64)?),
        };
        if crops {
            own.region = [region[entry], region[given + entry]];
        }
        let is_possible = own.output == 0 || (own.input > 0 && own.scale > 0.0);
        ensure!(is_possible, InvalidInput, "{} cannot be resized to {}", x.ty, List(&sizes));
    }
    Ok(scalings)
}

pub fn resize(l: &mut Lowering) -> Result<()> {
    let stored = l.stored(0)?;
    let method = Method::of(l)?;
    let mut scalings = scalings(l, &stored)?;
    let changes = |own: &Scaling| own.input != own.output || own.scale != 1.0 || own.region != [0.0, 1.0];
    // An image whose channels stay is resized in the engine's layout, so that the transposes around it cancel.
    let is_image = scalings.len() > 2 && !changes(&scalings[1]);
    let mut x = stored;
    if is_image {
        x = l.channels_last(x)?;
        scalings[1..].rotate_left(1);
    }
    let rounds = method.mode != "nearest" && x.ty.dtype.is_integer();
    if rounds {
        x = l.graph.cast(x, DType::F32)?;
    }
    if let Some(op) = as_bilinear(&method, &scalings) {
        x = l.graph.apply(op, &[x])?;
    } else {
        for (axis, scaling) in scalings.iter().enumerate().filter(|(_, scaling)| changes(scaling)) {
            x = resize_axis(l, x, axis, &method, scaling)?;
        }
        for (axis, scaling) in scalings.iter().enumerate().filter(|(_, scaling)| scaling.region != [0.0, 1.0]) {
            x = extrapolate(l, x, axis, &method, scaling)?;
        }
    }
    if rounds {
        x = l.graph.unary(Round, x).and_then(|x| l.graph.cast(x, stored.ty.dtype))?;
    }
    if is_image { l.channels_first(x).and_then(|y| l.give(y)) } else { l.give(x) }
}

/// The engine's bilinear resize, which is quicker and runs on a GPU, if it has the same positions.
fn as_bilinear(method: &Method, scalings: &[Scaling]) -> Option<Resize> {
    let [batch, height, width, channels] = scalings else { return None };
    let is_plain = |own: &Scaling| {
        let is_exact = own.scale == own.output as f64 / own.input as f64;
        is_exact && own.output > 1 && method.sharpness(own) == 1.0
    };
    let half_pixel = matches!(method.transform, "half_pixel" | "pytorch_half_pixel");
    let align_corners = method.transform == "align_corners";
    let fits = method.mode == "linear"
        && (half_pixel || align_corners || method.transform == "asymmetric")
        && [batch.scale, channels.scale] == [1.0; 2]
        && [height, width].into_iter().all(is_plain);
    let size = [height.output, width.output];
    fits.then_some(Resize { bilinear: true, size, align_corners, half_pixel, positions: Positions::Double })
}

fn resize_axis(l: &mut Lowering, x: Tensor, axis: usize, method: &Method, scaling: &Scaling) -> Result<Tensor> {
    let Scaling { input, output, .. } = *scaling;
    let taps = if method.mode == "nearest" { 1 } else { method.taps(scaling) };
    let ty = TensorType::new(DType::I32, &[output, taps])?;
    let mut indices = Buffer::new(ty.bytes()?)?;
    if method.mode == "nearest" {
        let picks: &mut [i32] = cast_slice_mut(&mut indices);
        picks.iter_mut().enumerate().for_each(|(at, pick)| *pick = method.nearest(scaling, at) as i32);
        let times = output / input.max(1);
        if times > 0 && picks.iter().enumerate().all(|(at, &pick)| pick as usize == at / times) {
            return l.graph.repeat(x, axis, times, output);
        }
        let picks = l.graph.constant_of(ty.with_dims(&[output])?, picks)?;
        return l.graph.gather(x, axis, picks);
    }
    let mut weights = Buffer::new(ty.bytes()?)?;
    let rows = cast_slice_mut(&mut indices).chunks_mut(taps).zip(cast_slice_mut(&mut weights).chunks_mut(taps));
    rows.enumerate().for_each(|(at, (indices, weights))| method.fill_taps(scaling, at, indices, weights));
    let indices = l.graph.constant_of(ty, &indices)?;
    let weights = l.graph.constant_of(ty.with_dtype(DType::F32), cast_slice::<u8, f32>(&weights))?;
    l.graph.apply(Resample { axis }, &[x, indices, weights])
}

/// Gives the outputs that a crop takes from outside the input their own value.
fn extrapolate(l: &mut Lowering, x: Tensor, axis: usize, method: &Method, scaling: &Scaling) -> Result<Tensor> {
    let mut flags = Buffer::new(scaling.output)?;
    for (at, flag) in flags.iter_mut().enumerate() {
        *flag = (0.0..=scaling.input as f32 - 1.0).contains(&(method.position(scaling, at) as f32)).into();
    }
    let is_inside = l.graph.constant_of(TensorType::new(DType::Bool, &[scaling.output])?, &flags)?;
    l.graph.mask(along(is_inside, axis, x.ty.shape.len())?, x, l.options.float("extrapolation_value", 0.0))
}
