//! The Flex operators that no builtin stands for, but for those on lists and on sound.

use super::Lowering;
use crate::ensure;
use crate::error::Result;
use crate::ops::scan::Scan;

pub fn cumulative_product(l: &mut Lowering) -> Result<()> {
    let x = l.input(0)?;
    let axis = x.ty.shape.axis(l.int(1)?)?;
    let [exclusive, reverse] = [l.options.custom_flag("exclusive")?, l.options.custom_flag("reverse")?];
    l.emit(Scan { product: true, axis, exclusive, reverse }, &[x])
}

pub fn roll(l: &mut Lowering) -> Result<()> {
    let mut x = l.input(0)?;
    let [shifts, axes] = [l.ints(1)?, l.ints(2)?];
    ensure!(shifts.len() == axes.len(), InvalidInput, "{} shifts do not fit {} axes", shifts.len(), axes.len());
    for (shift, axis) in shifts.into_iter().zip(axes) {
        let axis = x.ty.shape.axis(axis)?;
        let len = x.ty.shape[axis];
        let moved = shift.rem_euclid(len.max(1) as i64) as usize;
        let parts = [l.graph.slice(x, axis, len - moved, moved)?, l.graph.slice(x, axis, 0, len - moved)?];
        x = l.graph.concat(axis, &parts)?;
    }
    l.give(x)
}
