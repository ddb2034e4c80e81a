//! Decides where every operand of a graph lives, packs its constant weights, and prepares its operators.

use crate::error::Result;
use crate::graph::arena::{Arena, last_uses};
use crate::graph::{Graph, Node, Source, Tensor, ValueId, types};
use crate::kernels::pack::Packing;
use crate::memory::{ALIGNMENT, Buffer, allocator};
use crate::ops::{Op, Runner, Storage};
use crate::tensor::TensorType;
use std::ops::Range;
use std::rc::Rc;

/// An alias starts at a multiple of this, since kernels read bytes as vectors and as any type of element.
const ALIAS_ALIGNMENT: usize = 16;
/// An alias keeps a whole block of the arena alive. If it outlives the block's other uses, the block is at most this
/// many times its size.
const MAX_ALIASED_BLOCK: usize = 4;

#[derive(Clone)]
pub(super) enum Place {
    Arena(Range<usize>),
    /// Some bytes of an input of the graph.
    Input(usize, Range<usize>),
    Output(usize),
    Constant(Rc<Storage>),
    /// A constant weight. The plan holds its pack alone, so that the unpacked bytes can be freed.
    Pack(Rc<Buffer>),
    /// The cached pack of a lasting input.
    InputPack(usize, Box<Packing>),
    /// In the output of a step that works in place.
    Overwritten,
}

pub(super) enum Action {
    Run(Op, Runner),
    /// Packs a weight that changes from run to run.
    Pack(Packing),
}

pub(super) struct Step {
    pub action: Action,
    pub input_types: Vec<TensorType>,
    pub inputs: Vec<Place>,
    pub outputs: Vec<(TensorType, Place)>,
    pub scratch: Range<usize>,
    pub origin: usize,
    pub work: u64,
}

/// A graph that is ready to run, with as many threads as the pool had when it was made, or fewer.
pub struct Plan {
    pub(super) steps: Vec<Step>,
    arena_bytes: usize,
    outputs: Vec<TensorType>,
}

impl Plan {
    /// Plans the graph as it is: run `passes::optimize` first.
    pub fn new(mut graph: Graph) -> Result<Plan> {
        graph.separate_outputs();
        let mut planner = Planner {
            last_uses: last_uses(&graph),
            places: vec![None; graph.values.len()],
            owners: (0..graph.values.len()).collect(),
            arena: Arena::new(ALIGNMENT),
            steps: Vec::new(),
            sources: graph.values,
        };
        for (index, output) in graph.outputs.iter().enumerate() {
            planner.places[output.id] = Some(Place::Output(index));
        }
        for (index, node) in graph.nodes.into_iter().enumerate() {
            allocator::check()?;
            planner.add(index, node)?;
        }
        Ok(Plan { steps: planner.steps, arena_bytes: planner.arena.size(), outputs: types(&graph.outputs) })
    }

    pub fn arena_bytes(&self) -> usize {
        self.arena_bytes
    }

    pub fn outputs(&self) -> &[TensorType] {
        &self.outputs
    }

    /// The sum of the operators' `work`.
    pub fn work(&self) -> u64 {
        self.steps.iter().fold(0, |work, step| work.saturating_add(step.work))
    }
}

struct Planner {
    sources: Vec<Source>,
    /// For a value that owns a block of the arena, it covers the values that share the block too.
    last_uses: Vec<usize>,
    /// Of the values that nodes have written and that are still needed.
    places: Vec<Option<Place>>,
    /// For each value, the one that its block was taken for: itself, unless it is an alias or was written in place.
    owners: Vec<ValueId>,
    arena: Arena,
    steps: Vec<Step>,
}

impl Planner {
    fn add(&mut self, index: usize, node: Node) -> Result<()> {
        let input_types = types(&node.inputs);
        let output_types = types(&node.outputs);
        let Node { op, inputs, outputs, origin } = node;
        let runs = op.must_run(&input_types, &output_types) && !self.alias(&op, &input_types, &inputs, &outputs[0])?;
        let mut temporaries = Vec::new();
        let mut reads = Vec::new();
        if runs {
            for (position, input) in inputs.iter().enumerate() {
                reads.push(match op.pack(&input_types, position) {
                    Some(packing) => self.pack(input, packing, origin, &mut temporaries)?,
                    None => self.place(input)?,
                });
            }
            if self.places[outputs[0].id].is_none() && op.works_in_place(&input_types) {
                self.overwrite(index, &inputs, &outputs[0], &mut reads)?;
            }
        }
        let mut writes = Vec::new();
        for output in &outputs {
            if self.places[output.id].is_none() {
                self.places[output.id] = Some(Place::Arena(self.arena.take(output.ty.bytes()?)?));
            }
            writes.push((output.ty, self.place(output)?));
        }
        if runs {
            let constants = |position: usize| match &reads[position] {
                Place::Constant(storage) => storage.bytes().ok(),
                Place::Pack(pack) => Some(&pack[..]),
                _ => None,
            };
            let runner = Runner::new(&op, &input_types, &constants, &output_types)?;
            let scratch = self.arena.take(runner.scratch)?;
            temporaries.push(scratch.clone());
            let work = op.work(&input_types, &output_types);
            let action = Action::Run(op, runner);
            self.steps.push(Step { action, input_types, inputs: reads, outputs: writes, scratch, origin, work });
        }
        for owner in inputs.iter().chain(&outputs).map(|tensor| self.owners[tensor.id]) {
            if self.last_uses[owner] == index
                && let Some(Place::Arena(range)) = self.places[owner].take()
            {
                temporaries.push(range);
            }
        }
        temporaries.iter().for_each(|range| self.arena.give_back(range));
        Ok(())
    }

    /// Where a weight's pack is. One that changes from run to run gets a step, and a temporary place in the arena.
    fn pack(
        &mut self,
        weight: &Tensor,
        packing: Packing,
        origin: usize,
        temporaries: &mut Vec<Range<usize>>,
    ) -> Result<Place> {
        match &self.sources[weight.id] {
            Source::Constant(storage) => return Ok(Place::Pack(storage.packed(&packing)?)),
            &Source::Input { index, lasting: true } => return Ok(Place::InputPack(index, Box::new(packing.unseen()))),
            _ => {}
        }
        let range = self.arena.take(packing.bytes()?)?;
        temporaries.push(range.clone());
        self.steps.push(Step {
            action: Action::Pack(packing),
            input_types: vec![weight.ty],
            inputs: vec![self.place(weight)?],
            outputs: vec![(weight.ty, Place::Arena(range.clone()))],
            scratch: 0..0,
            origin,
            work: weight.ty.count() as u64,
        });
        Ok(Place::Arena(range))
    }

    /// Places the output inside the first input, if it can, and tells whether it did.
    fn alias(&mut self, op: &Op, input_types: &[TensorType], inputs: &[Tensor], output: &Tensor) -> Result<bool> {
        let offset = op.alias_offset(input_types).filter(|offset| offset.is_multiple_of(ALIAS_ALIGNMENT));
        let (Some(offset), None) = (offset, &self.places[output.id]) else { return Ok(false) };
        let len = output.ty.bytes()?;
        let part = |whole: Range<usize>| whole.start + offset..whole.start + offset + len;
        let owner = self.owners[inputs[0].id];
        match (self.place(&inputs[0])?, &self.places[owner]) {
            (Place::Input(index, whole), _) => self.places[output.id] = Some(Place::Input(index, part(whole))),
            (Place::Arena(whole), Some(Place::Arena(block)))
                if self.last_uses[output.id] <= self.last_uses[owner] || len >= block.len() / MAX_ALIASED_BLOCK =>
            {
                self.share(owner, output, part(whole))
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Gives the output the block of an input that node `index` is the last to read, if one has its size.
    fn overwrite(&mut self, index: usize, inputs: &[Tensor], output: &Tensor, reads: &mut [Place]) -> Result<()> {
        let len = output.ty.bytes()?;
        for input in inputs {
            let owner = self.owners[input.id];
            let Some(Place::Arena(block)) = self.places[owner].clone() else { continue };
            let readers = || (0..inputs.len()).filter(|&position| self.owners[inputs[position].id] == owner);
            let reads_it_whole = |position: usize| matches!(&reads[position], Place::Arena(range) if *range == block);
            if self.last_uses[owner] == index && block.len() == len && readers().all(reads_it_whole) {
                readers().for_each(|position| reads[position] = Place::Overwritten);
                self.share(owner, output, block);
                break;
            }
        }
        Ok(())
    }

    fn share(&mut self, owner: ValueId, output: &Tensor, range: Range<usize>) {
        self.places[output.id] = Some(Place::Arena(range));
        self.owners[output.id] = owner;
        self.last_uses[owner] = self.last_uses[owner].max(self.last_uses[output.id]);
    }

    fn place(&self, tensor: &Tensor) -> Result<Place> {
        Ok(match &self.sources[tensor.id] {
            Source::Input { index, .. } => Place::Input(*index, 0..tensor.ty.bytes()?),
            Source::Constant(storage) => Place::Constant(storage.clone()),
            Source::Node => self.places[tensor.id].clone().expect("nodes are in order"),
        })
    }
}
