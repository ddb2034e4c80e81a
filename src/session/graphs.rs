//! A model as one graph for each signature, for a device that runs nothing but whole graphs.

use super::budgeted::BudgetedModel;
use super::constants::Constants;
use super::specialize::{Specializer, fold_constants};
use crate::bail;
use crate::error::{Error, Result};
use crate::graph::{Graph, Weight};
use crate::memory::{MAX_BYTES, WorkMeter};
use crate::model::{Model, Role, check_count};
use std::rc::Rc;

pub struct Graphs {
    source: BudgetedModel,
    constants: Constants,
    /// For each signature, those of its last graph, so that the next one finds the same derived constants.
    weights: Vec<Vec<Option<Rc<Weight>>>>,
}

impl Graphs {
    /// The weights stay in their files, and are fetched whenever the device asks for them.
    pub fn new(mut source: BudgetedModel) -> Result<Graphs> {
        let meter = Rc::new(WorkMeter::new(MAX_BYTES, source.file_bytes()));
        let constants = source.budget.enforce(|| fold_constants(&mut source.model, &meter));
        let weights = vec![Vec::new(); source.model.signatures.len()];
        Ok(Graphs { source, constants: constants.map_err(Error::blame_model)?, weights })
    }

    pub fn model(&self) -> &Model {
        &self.source.model
    }

    /// Lowers a signature for inputs with these dimensions, and passes the graph, before any pass, to `compile`.
    /// A model with state, or whose shapes or control flow depend on values, is `Unsupported`.
    pub fn compile<T>(
        &mut self,
        signature: usize,
        dims: &[&[usize]],
        compile: impl FnOnce(Graph, &Model) -> Result<T>,
    ) -> Result<T> {
        self.source.budget.clone().enforce(|| {
            let graph = self.lower(signature, dims)?;
            self.weights[signature].clone_from(&graph.weights);
            compile(graph, self.model())
        })
    }

    fn lower(&self, signature: usize, dims: &[&[usize]]) -> Result<Graph> {
        let model = self.model();
        model.check_signature(signature)?;
        if let Some(state) = model.tensors.iter().find(|def| !matches!(def.role, Role::Computed | Role::Weight(_))) {
            bail!(Unsupported, "the model keeps state between runs, in {state}");
        }
        let signature = &model.signatures[signature];
        let inputs = &model.subgraphs[signature.subgraph].inputs;
        check_count(inputs, dims.len())?;
        let meter = Rc::new(WorkMeter::new(MAX_BYTES, self.source.file_bytes()));
        let mut specializer = Specializer::new(model, &self.constants, &meter, &|_| None);
        for (&input, dims) in inputs.iter().zip(dims) {
            specializer.graph.input(model.tensors[input].as_input(dims)?, false);
        }
        specializer.inline(signature.subgraph, specializer.graph.inputs.clone())?;
        let outputs = signature.outputs.iter().map(|port| specializer.get(port.tensor)).collect::<Result<_>>()?;
        Ok(Graph { outputs, origin: usize::MAX, meter: None, ..specializer.graph })
    }
}
