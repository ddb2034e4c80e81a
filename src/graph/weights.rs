//! A model's weights, and the constants that are derived from them, such as a filter in another layout.
//!
//! A weight remembers what was derived from it, so all plans share one copy, and one pack, of each result. A result is
//! computed only when its bytes are needed, so the forms between a file's weight and its pack are never held.

use crate::error::Result;
use crate::memory::Buffer;
use crate::ops::{Op, Single, Storage};
use crate::tensor::TensorType;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

/// Computing a deferred result recurses, so one that is this many operators from stored bytes is computed at once.
const MAX_DEPTH: usize = 16;
/// They are searched in turn. Only an unrolled loop derives more from one weight, and its results are not shared.
const MAX_DERIVATIONS: usize = 64;

#[derive(Debug)]
pub struct Weight {
    pub storage: Rc<Storage>,
    /// The weights that it is computed from, if it is deferred.
    parents: Vec<Rc<Weight>>,
    depth: usize,
    derivations: RefCell<Vec<Derivation>>,
}

/// A call and its outputs, which last only as long as a plan or the model holds them.
type Derivation = (Rc<Call>, Vec<Weak<Weight>>);

/// An operator on constants.
#[derive(Debug)]
pub(super) struct Call {
    pub op: Op,
    pub types: Vec<TensorType>,
    pub storages: Vec<Rc<Storage>>,
}

impl Call {
    pub fn run(&self, output_types: &[TensorType]) -> Result<Vec<Rc<Storage>>> {
        let mut lent = Vec::new();
        for (index, storage) in self.storages.iter().enumerate() {
            let is_packed = self.op.pack(&self.types, index).is_some();
            lent.push(if is_packed { storage.clone() } else { storage.lend()? });
        }
        let single = Single::new(&self.op, &self.types, output_types)?;
        let outputs = single.run(&self.op, &self.types, &|index| &lent[index], output_types, &mut Buffer::default())?;
        Ok(outputs.into_iter().take(output_types.len()).map(|bytes| Rc::new(Storage::new(bytes))).collect())
    }

    /// Each lowering makes its own small constants, so those are compared by value.
    fn is_same(&self, other: &Call) -> bool {
        let is_same = |(a, b): (&Rc<Storage>, &Rc<Storage>)| {
            Rc::ptr_eq(a, b) || (a.is_resident() && b.is_resident() && a.bytes() == b.bytes())
        };
        self.op == other.op && self.types == other.types && self.storages.iter().zip(&other.storages).all(is_same)
    }
}

impl Weight {
    pub fn new(storage: Rc<Storage>) -> Rc<Weight> {
        Rc::new(Weight { storage, parents: Vec::new(), depth: 0, derivations: RefCell::default() })
    }

    /// Whether it is `ancestor`, or would be computed from it.
    pub fn comes_from(&self, ancestor: &Weight) -> bool {
        let mut generation = vec![self];
        while !generation.is_empty() && !generation.iter().any(|&weight| std::ptr::eq(weight, ancestor)) {
            let mut parents: Vec<&Weight> = Vec::new();
            for parent in generation.iter().flat_map(|weight| &weight.parents) {
                if !parents.iter().any(|&known| std::ptr::eq(known, &**parent)) {
                    parents.push(parent);
                }
            }
            generation = parents;
        }
        !generation.is_empty()
    }

    /// The outputs of a call whose inputs include `parents`, of which there is at least one.
    pub(super) fn derive(parents: Vec<Rc<Weight>>, call: Call, types: &[TensorType]) -> Result<Vec<Rc<Weight>>> {
        let owner = parents[0].clone();
        let mut derivations = owner.derivations.borrow_mut();
        derivations.retain(|(_, outputs)| outputs.iter().all(|output| output.strong_count() > 0));
        if let Some((_, outputs)) = derivations.iter().find(|(known, _)| known.is_same(&call)) {
            return Ok(outputs.iter().filter_map(Weak::upgrade).collect());
        }
        let call = Rc::new(call);
        let depth = 1 + parents.iter().map(|parent| parent.depth).max().unwrap_or(0);
        let outputs = match *types {
            // A bad index must be reported now, while its node is known.
            [ty] if depth <= MAX_DEPTH && !call.op.checks_values(&call.types) => {
                let call = call.clone();
                let storage = Rc::new(Storage::deferred(Box::new(move || Ok(call.run(&[ty])?.remove(0)))));
                vec![Rc::new(Weight { storage, parents, depth, derivations: RefCell::default() })]
            }
            _ => call.run(types)?.into_iter().map(Weight::new).collect(),
        };
        if derivations.len() < MAX_DERIVATIONS {
            derivations.push((call, outputs.iter().map(Rc::downgrade).collect()));
        }
        Ok(outputs)
    }
}
