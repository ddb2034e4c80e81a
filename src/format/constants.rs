//! The model's constants. Each is fetched or computed when it is first needed, and its bytes are freed once every node
//! that reads it has been folded or has packed it. So the heap never holds much more than the packs.

use super::lower::control;
use super::model::{Model, Role};
use super::read::Stored;
use super::specialize::Specializer;
use super::work::Work;
use crate::error;
use crate::error::Result;
use crate::ops::Storage;
use crate::tensor::{Shape, TensorType};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Folding recurses, so the rest of a longer chain of constant nodes is folded with each graph instead.
const MAX_FOLD_DEPTH: usize = 8;

pub enum Origin {
    File(Stored),
    /// An output of a node whose inputs are all constants.
    Node {
        index: usize,
        depth: usize,
    },
}

pub struct Constant {
    pub origin: Origin,
    /// With the shape that its node gave it.
    value: RefCell<Option<(Option<Shape>, Rc<Storage>)>>,
    /// The uses that may still need its bytes.
    pending: Cell<usize>,
}

impl Constant {
    pub fn new(origin: Origin) -> Self {
        Constant { origin, value: RefCell::new(None), pending: Cell::new(0) }
    }
}

impl Model {
    /// Finds the nodes that can be folded once and for all, and counts each constant's uses.
    pub(super) fn link(&mut self) -> Result<()> {
        control::link(self)?;
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            let mut depth = if node.row.pure { 0 } else { MAX_FOLD_DEPTH };
            for &input in node.inputs.iter().flatten() {
                depth = depth.max(match self.count_use(input) {
                    Some(Origin::File(_)) => 0,
                    Some(Origin::Node { depth, .. }) => depth + 1,
                    None => MAX_FOLD_DEPTH,
                });
            }
            if depth < MAX_FOLD_DEPTH {
                for &output in &node.outputs {
                    self.tensors[output].role = Role::Constant(self.constants.len());
                    self.constants.push(Constant::new(Origin::Node { index, depth }));
                }
                self.nodes[index].folded = true;
            }
        }
        for &output in self.subgraphs.iter().flat_map(|subgraph| &subgraph.outputs) {
            self.count_use(output);
        }
        Ok(())
    }

    fn constant_of(&self, tensor: usize) -> Option<&Constant> {
        if let Role::Constant(index) = self.tensors[tensor].role { Some(&self.constants[index]) } else { None }
    }

    fn count_use(&self, tensor: usize) -> Option<&Origin> {
        let constant = self.constant_of(tensor)?;
        constant.pending.update(|pending| pending + 1);
        Some(&constant.origin)
    }

    /// The type and the values of a tensor, if it is a constant.
    pub(super) fn constant(&self, tensor: usize, work: &Work) -> Result<Option<(TensorType, Rc<Storage>)>> {
        let (Some(constant), def) = (self.constant_of(tensor), &self.tensors[tensor]) else { return Ok(None) };
        if constant.value.borrow().is_none() {
            match (&constant.origin, &self.reader) {
                (Origin::File(stored), Some(reader)) => {
                    let bytes = stored.fetch(reader).map_err(|error| error.at(&format_args!("tensor {def}")))?;
                    work.spend_open(bytes.len() as u64)?;
                    constant.value.replace(Some((None, Rc::new(Storage::new(bytes)))));
                }
                (Origin::Node { index, .. }, _) => self.fold(*index, work)?,
                (Origin::File(_), None) => {}
            }
        }
        let value = constant.value.borrow().clone();
        let (shape, storage) = value.ok_or_else(|| error!(InvalidModel, "{def} has no value"))?;
        Ok(Some((TensorType { shape: shape.unwrap_or(def.ty.shape), ..def.ty }, storage)))
    }

    fn fold(&self, index: usize, work: &Work) -> Result<()> {
        let node = &self.nodes[index];
        let mut specializer = Specializer::new(self, work, &|_| None, false);
        for (&output, value) in node.outputs.iter().zip(specializer.evaluate(index)?) {
            work.spend_open(value.ty.count() as u64)?;
            if let (Some(constant), Some(storage)) = (self.constant_of(output), specializer.graph.storage(&value)) {
                constant.value.replace(Some((Some(value.ty.shape), storage.clone())));
            }
        }
        (0..node.inputs.len()).for_each(|operand| self.settle(index, operand));
        Ok(())
    }

    /// Notes that a node will never again read the bytes of that operand, but at most its packs.
    pub(super) fn settle(&self, node: usize, operand: usize) {
        let node = &self.nodes[node];
        let Some(constant) = node.inputs[operand].and_then(|tensor| self.constant_of(tensor)) else { return };
        let bit = 1u32.checked_shl(operand as u32).unwrap_or(0);
        if node.settled.replace(node.settled.get() | bit) & bit != bit {
            constant.pending.update(|pending| pending - 1);
            if let (0, Some((_, storage))) = (constant.pending.get(), &mut *constant.value.borrow_mut()) {
                *storage = Rc::new(storage.only_packs());
            }
        }
    }

    /// Fetches the constants that are still needed, and lets go of the file.
    pub(super) fn close_file(&mut self, work: &Work) -> Result<()> {
        work.forgive_allocated();
        // Folded ones come first, since they settle those that they are made of.
        for folded in [true, false] {
            for tensor in (0..self.tensors.len()).rev() {
                let Some(constant) = self.constant_of(tensor) else { continue };
                if constant.pending.get() > 0 && matches!(constant.origin, Origin::Node { .. }) == folded {
                    self.constant(tensor, work)?;
                }
            }
        }
        self.reader = None;
        Ok(())
    }
}
