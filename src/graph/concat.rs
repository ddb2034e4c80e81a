use super::{Graph, Tensor};
use crate::error::Result;
use crate::ops::MAX_INPUTS;
use crate::ops::concat::Concat;

impl Graph {
    /// Joins any number of tensors, as a tree of nodes if one cannot take them all.
    pub fn concat(&mut self, axis: usize, parts: &[Tensor]) -> Result<Tensor> {
        if parts.len() <= MAX_INPUTS {
            return self.apply(Concat { axis }, parts);
        }
        let mut groups = Vec::new();
        for group in parts.chunks(MAX_INPUTS) {
            groups.push(self.concat(axis, group)?);
        }
        self.concat(axis, &groups)
    }
}
