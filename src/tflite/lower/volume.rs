//! Three-dimensional convolutions.

use super::operator::{Lowering, Spatial};
use super::product::reversed;
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::flat;
use crate::ops::epilogue::Epilogue;
use crate::ops::window::WindowAxis;
use crate::tensor::List;
use crate::{bail, ensure};

/// Along the depth, the height and the width.
fn window_axes(l: &Lowering, input: [usize; 3], taps: [usize; 3]) -> Result<[WindowAxis; 3]> {
    let [vertical, horizontal] = l.window_axes([input[1], input[2]], [taps[1], taps[2]])?;
    Ok([l.window_axis(Spatial::Depth, input[0], taps[0])?, vertical, horizontal])
}

fn epilogue(l: &mut Lowering, bias: usize) -> Result<(Epilogue, Vec<Tensor>)> {
    let operands = if l.has(bias) { vec![flat(l.input(bias)?)?] } else { Vec::new() };
    Ok((Epilogue { bias: l.has(bias), clamp: l.clamp()?, ..Epilogue::default() }, operands))
}

pub fn conv(l: &mut Lowering) -> Result<()> {
    let (x, filter) = (l.input(0)?, l.input(1)?);
    let [_, input @ .., channels] = x.ty.shape.fixed::<5>("the input")?;
    let [taps @ .., inputs, _] = filter.ty.shape.fixed::<5>("the filter")?;
    ensure!(inputs == channels, InvalidInput, "the filter has {inputs} input channels, but the input has {channels}");
    let window_axes = window_axes(l, input, taps)?;
    let (epilogue, operands) = epilogue(l, 2)?;
    let y = l.graph.conv_3d(x, filter, window_axes, epilogue, &operands)?;
    l.give(y)
}

pub fn transpose_conv(l: &mut Lowering) -> Result<()> {
    let dims = l.sizes(0)?;
    let (x, filter) = (l.input(2)?, l.input(1)?);
    let [_, input @ .., _] = x.ty.shape.fixed::<5>("the input")?;
    let [taps @ .., _, _] = filter.ty.shape.fixed::<5>("the filter")?;
    let &[_, depth, height, width, _] = &dims[..] else {
        bail!(InvalidInput, "{} is no shape of a volume", List(&dims))
    };
    let forward = window_axes(l, [depth, height, width], taps)?;
    let window_axes = [0, 1, 2].map(|axis| reversed(forward[axis], input[axis]));
    let (epilogue, operands) = epilogue(l, 3)?;
    let y = l.graph.transpose_conv_3d([x, filter], window_axes, [depth, height, width], epilogue, &operands)?;
    l.give_as(y, &dims)
}
