use super::ops::read_op;
use super::reader::Reader;
use crate::eager::{Call, Registry, Results};
use crate::error::Result;
use crate::graph::check_arity;
use crate::ops::MAX_INPUTS;
use std::rc::Rc;

/// The numbers in a call or a reply: room for the most inputs at the highest rank, three times over.
pub const MAILBOX_LENGTH: usize = 1024;

/// Runs or records a call: the list of its inputs' ids, the operator, and a shape for each input.
pub fn apply(registry: &mut Registry, wire: &[f64]) -> Result<(Results, Rc<Call>)> {
    let mut reader = Reader::new(wire);
    let arity: usize = reader.read()?;
    check_arity(arity)?;
    let mut ids = [0; MAX_INPUTS];
    for id in &mut ids[..arity] {
        *id = reader.read()?;
    }
    let rest = &wire[1 + arity..];
    registry.apply(&ids[..arity], bytemuck::cast_slice(rest), &|| {
        let mut reader = Reader::new(rest);
        let op = read_op(&mut reader)?;
        let mut shapes = Vec::new();
        for _ in 0..arity {
            shapes.push(reader.read()?);
        }
        Ok((op, shapes))
    })
}
