//! Where to cut a model into segments, so that a length which grows from run to run leaves most plans as they are.
//!
//! When a decoder writes a token, only the nodes that touch its key-value cache see a new shape. Two plans for
//! neighbouring lengths show which nodes those are, whatever operators spell them.

use super::constants::Constants;
use super::scope::Guard;
use crate::model::{Model, Node};
use crate::tensor::TensorType;

/// A constant matrix with this many elements counts as a layer's weights.
const LEAST_WEIGHTS: usize = 1024;
/// Cutting pays if this many times more layers stay than change. In a CNN whose image changes, most layers change.
const STEADY_LAYERS_FOR_EACH_CHANGED: usize = 3;
/// Fewer layers are soon planned.
const LEAST_STEADY_LAYERS: usize = 4;

/// For each tensor that a plan was made from, in order: its number, and a hash of its type and of any static value.
/// A collision only costs plans.
pub type Outline = Vec<[u32; 2]>;

pub struct Cuts {
    /// The node at which the segment that they divide starts.
    start: usize,
    /// That segment's inputs which had one type in both plans. A prompt has other types, and is better planned whole.
    steady: Vec<(usize, TensorType)>,
    /// The nodes that start a segment, in order.
    places: Vec<usize>,
}

impl Cuts {
    /// Compares two plans from node `start`. The `guards` are the later one's.
    pub fn find(
        model: &Model,
        constants: &Constants,
        start: usize,
        plans: [&Outline; 2],
        guards: &[Guard],
    ) -> Option<Cuts> {
        let [earlier, later] = plans;
        if earlier.len() != later.len() || earlier.iter().zip(later).any(|(a, b)| a[0] != b[0]) {
            return None;
        }
        let mut has_changed = vec![None; model.tensors.len()];
        earlier.iter().zip(later).for_each(|(a, b)| has_changed[a[0] as usize] = Some(a != b));
        let changes = |node: &Node| {
            node.inputs.iter().flatten().chain(&node.outputs).any(|&tensor| has_changed[tensor] == Some(true))
        };
        let is_layer = |node: &&Node| {
            let mut types = node.inputs.iter().flatten().filter_map(|&input| Some(constants.get(input)?.0));
            let is_planned = node.outputs.iter().any(|&output| has_changed[output].is_some());
            is_planned && types.any(|ty| ty.shape.len() > 1 && ty.count() >= LEAST_WEIGHTS)
        };
        let mut places = Vec::new();
        let mut steady_layers = 0;
        let mut changed_layers = 0;
        let mut first = 0;
        for nodes in model.nodes.chunk_by(|a, b| changes(a) == changes(b)) {
            let layers = nodes.iter().filter(is_layer).count();
            if changes(&nodes[0]) {
                changed_layers += layers;
            } else if layers > 0 {
                steady_layers += layers;
                places.extend([first, first + nodes.len()]);
            }
            first += nodes.len();
        }
        let steady = guards.iter().filter(|guard| has_changed[guard.tensor] != Some(true));
        let pays = steady_layers >= LEAST_STEADY_LAYERS.max(STEADY_LAYERS_FOR_EACH_CHANGED * changed_layers);
        pays.then(|| Cuts { start, steady: steady.map(|guard| (guard.tensor, guard.ty)).collect(), places })
    }

    /// Whether a run that has come to that node is one that they were found for.
    pub fn apply(&self, node: usize, type_of: &dyn Fn(usize) -> Option<TensorType>) -> bool {
        node == self.start && self.steady.iter().all(|&(tensor, ty)| type_of(tensor) == Some(ty))
    }

    pub fn places(&self) -> &[usize] {
        &self.places
    }
}
