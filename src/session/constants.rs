//! A model's constants: its weights, and the outputs of the nodes that read nothing else.
//!
//! A constant's bytes are made when they are needed. A weight can be fetched until it is resident, or until every node
//! that reads it has packed what it derives from it. So the heap never holds much more than the packs.

use crate::error::Result;
use crate::graph::{Graph, Tensor, Weight, types};
use crate::memory::allocator;
use crate::model::{Fetch, Model, Role};
use crate::ops::{Op, Storage};
use crate::tensor::{MAX_RANK, TensorType};
use crate::{bail, error};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Where the bytes of one of the file's weights are.
enum Stored {
    InFile(Fetch),
    /// The file has been closed.
    Held(Rc<Storage>),
    Released,
}

impl Stored {
    fn get(&self) -> Result<Rc<Storage>> {
        match self {
            Stored::InFile(fetch) => Ok(Rc::new(Storage::new(fetch()?))),
            Stored::Held(storage) => Ok(storage.clone()),
            Stored::Released => bail!(Unsupported, "a weight is needed in another form than the one it was packed in"),
        }
    }
}

enum Origin {
    File(Rc<RefCell<Stored>>),
    /// An output of the node of this number, which was folded.
    Node(usize),
}

struct Constant {
    origin: Origin,
    /// Dropped if only folded nodes read it.
    weight: Option<Rc<Weight>>,
    /// The reads of it that are not those of folded nodes.
    readers: usize,
    /// The reads that may still need its bytes.
    pending: Cell<usize>,
    /// Whether its bytes will never be made again.
    is_finished: Cell<bool>,
}

pub struct Constants {
    list: Vec<Constant>,
    /// For each tensor that is a constant, its index in `list`, and its type.
    of_tensor: Vec<Option<(usize, TensorType)>>,
    /// For each tensor, how often the subgraphs that can run read it.
    reads: Vec<u32>,
    is_folded: Vec<bool>,
    /// For each node, a bit for each of its first inputs whose bytes it will never need again.
    done_with: Vec<Cell<u64>>,
    /// What was derived from weights that can no longer be fetched.
    kept: RefCell<Vec<Rc<Weight>>>,
}

impl Constants {
    /// Takes the model's weights. `nodes` and `results` are those of the subgraphs that can run.
    pub fn new(model: &mut Model, nodes: &[usize], results: &[usize]) -> Result<Constants> {
        let mut reads = vec![0; model.tensors.len()];
        let inputs = nodes.iter().flat_map(|&node| model.nodes[node].inputs.iter().flatten());
        inputs.chain(results).for_each(|&tensor| reads[tensor] += 1);
        let mut constants = Constants {
            list: Vec::new(),
            of_tensor: vec![None; model.tensors.len()],
            reads,
            is_folded: vec![false; model.nodes.len()],
            done_with: vec![Cell::new(0); model.nodes.len()],
            kept: RefCell::default(),
        };
        let mut is_small = vec![false; model.weights.len()];
        for def in &model.tensors {
            if let Role::Weight(index) = def.role {
                is_small[index] = def.ty.count() <= MAX_RANK;
            }
        }
        for (fetch, is_small) in std::mem::take(&mut model.weights).into_iter().zip(is_small) {
            allocator::check()?;
            // Every plan reads the axes and the scalars, so they lie together. An error comes again if one is needed.
            let resident = is_small.then(|| fetch().ok()).flatten();
            let stored = Rc::new(RefCell::new(Stored::InFile(fetch)));
            let source = stored.clone();
            let storage =
                resident.map_or_else(|| Storage::deferred(Box::new(move || source.borrow().get())), Storage::new);
            constants.add(Origin::File(stored), Weight::new(Rc::new(storage)));
        }
        for (tensor, def) in model.tensors.iter().enumerate() {
            if let Role::Weight(index) = def.role {
                constants.name(index, tensor, def.ty);
            }
        }
        (0..constants.list.len()).for_each(|index| constants.finish_if_possible(model, index));
        Ok(constants)
    }

    fn add(&mut self, origin: Origin, weight: Rc<Weight>) -> usize {
        let weight = Some(weight);
        self.list.push(Constant { origin, weight, readers: 0, pending: Cell::new(0), is_finished: Cell::new(false) });
        self.list.len() - 1
    }

    /// Makes `tensor` a name of the constant at `index`. Several may share a weight.
    fn name(&mut self, index: usize, tensor: usize, ty: TensorType) {
        self.of_tensor[tensor] = Some((index, ty));
        let constant = &mut self.list[index];
        constant.readers += self.reads[tensor] as usize;
        constant.pending.set(constant.readers);
    }

    pub fn contains(&self, tensor: usize) -> bool {
        self.of_tensor[tensor].is_some()
    }

    pub fn get(&self, tensor: usize) -> Option<(TensorType, &Rc<Weight>)> {
        let (index, ty) = self.of_tensor[tensor]?;
        Some((ty, self.list[index].weight.as_ref()?))
    }

    /// Whether the node's outputs are constants of the model.
    pub fn is_folded(&self, node: usize) -> bool {
        self.is_folded[node]
    }

    /// Takes the `outputs` that a node gave in `graph`, from constant inputs alone, as constants of the model.
    pub fn add_folded(&mut self, model: &Model, node: usize, graph: &Graph, outputs: &[Tensor]) -> Result<()> {
        let first = self.list.len();
        for (&tensor, value) in model.nodes[node].outputs.iter().zip(outputs) {
            let storage = graph.storage(value).ok_or_else(|| error!(InvalidModel, "a constant has no value"))?;
            let weight = graph.weight_of(value).cloned().unwrap_or_else(|| Weight::new(storage.clone()));
            let index = self.add(Origin::Node(node), weight);
            self.name(index, tensor, value.ty);
        }
        self.is_folded[node] = true;
        (first..self.list.len()).for_each(|index| self.finish_if_possible(model, index));
        for &input in model.nodes[node].inputs.iter().flatten() {
            let Some((index, _)) = self.of_tensor[input] else { continue };
            let constant = &mut self.list[index];
            constant.readers -= 1;
            constant.weight.take_if(|_| constant.readers == 0);
        }
        Ok(())
    }

    /// Makes what the graph's nodes from `first_node` on read of constants, and lets go of the weights that the model's
    /// `node` has thus packed. They are the ones that it added, as are the values from `first_value` on.
    pub fn pack(&self, model: &Model, node: usize, graph: &Graph, [first_node, first_value]: [usize; 2]) -> Result<()> {
        let inputs = &model.nodes[node].inputs;
        let open = |position: usize| {
            let (index, _) = self.of_tensor[inputs[position]?]?;
            (!self.list[index].is_finished.get() && self.done_with[node].get() >> position & 1 == 0).then_some(index)
        };
        let positions = 0..inputs.len().min(u64::BITS as usize);
        if positions.clone().all(|position| open(position).is_none()) {
            return Ok(());
        }
        let packed = make_operands(graph, first_node)?;
        let mut has_released = false;
        for position in positions {
            let Some(index) = open(position) else { continue };
            let Constant { weight: Some(weight), pending, .. } = &self.list[index] else { continue };
            if packed.iter().any(|packed| packed.comes_from(weight)) {
                self.done_with[node].update(|bits| bits | 1 << position);
                pending.update(|pending| pending - 1);
                has_released = true;
            }
            self.finish_if_possible(model, index);
        }
        if has_released {
            self.kept.borrow_mut().extend(graph.weights.iter().skip(first_value).flatten().cloned());
        }
        Ok(())
    }

    /// Lets go of what a constant is made from, if that will never be needed again, and so on up to the file.
    fn finish_if_possible(&self, model: &Model, index: usize) {
        let mut candidates = vec![index];
        while let Some(index) = candidates.pop() {
            let Constant { origin, weight, pending, is_finished, .. } = &self.list[index];
            let is_resident = weight.as_ref().is_some_and(|weight| weight.storage.is_resident());
            if !(pending.get() == 0 || is_resident) || is_finished.replace(true) {
                continue;
            }
            let node = match origin {
                Origin::Node(node) => &model.nodes[*node],
                Origin::File(stored) => {
                    stored.replace(Stored::Released);
                    continue;
                }
            };
            let index_of = |&tensor: &usize| Some(self.of_tensor[tensor]?.0);
            if node.outputs.iter().filter_map(index_of).all(|output| self.list[output].is_finished.get()) {
                for input in node.inputs.iter().flatten().filter_map(index_of) {
                    self.list[input].pending.update(|pending| pending - 1);
                    candidates.push(input);
                }
            }
        }
    }

    /// Copies in the weights that may still be needed, so that the files can go.
    pub fn close_files(&self, model: &Model) -> Result<()> {
        for index in (0..self.list.len()).rev() {
            self.finish_if_possible(model, index);
        }
        for constant in self.list.iter().filter(|constant| !constant.is_finished.get()) {
            if let Origin::File(stored) = &constant.origin {
                let storage = stored.borrow().get()?;
                stored.replace(Stored::Held(storage));
            }
        }
        Ok(())
    }
}

/// Makes the bytes or the pack of each constant that the nodes from `first` on read. Gives the weights that are packed.
pub fn make_operands(graph: &Graph, first: usize) -> Result<Vec<&Rc<Weight>>> {
    let mut packed = Vec::new();
    for node in &graph.nodes[first..] {
        let is_deferred = |input: &Tensor| graph.storage(input).is_some_and(|storage| !storage.is_resident());
        if !node.inputs.iter().any(is_deferred) {
            continue;
        }
        let types = types(&node.inputs);
        for (position, input) in node.inputs.iter().enumerate() {
            let Some(storage) = graph.storage(input) else { continue };
            // A pass may yet transpose the slopes of a PReLU. None changes how a product's weight is packed.
            match node.op.pack(&types, position).filter(|_| !matches!(node.op, Op::Prelu(_))) {
                Some(packing) => {
                    storage.packed(&packing)?;
                    packed.extend(graph.weight_of(input));
                }
                None => _ = storage.bytes()?,
            }
        }
    }
    Ok(packed)
}
