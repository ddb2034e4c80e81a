//! Decides where every operand of a graph lives, and packs its constant weights.

use crate::error::Result;
use crate::graph::arena::{Arena, last_uses};
use crate::graph::{Graph, Node, Source, types};
use crate::kernels::pack::Packing;
use crate::memory::{ALIGNMENT, Buffer, allocator};
use crate::ops::{Op, Storage};
use crate::tensor::TensorType;
use std::ops::Range;
use std::rc::Rc;

#[derive(Clone)]
pub(super) enum Place {
    Arena(Range<usize>),
    Input(usize),
    Output(usize),
    Constant(Rc<Storage>),
    /// A constant weight. The plan holds its pack alone, so that the unpacked bytes can be freed.
    Pack(Rc<Buffer>),
    /// The cached pack of a lasting input.
    InputPack(usize, Box<Packing>),
}

pub(super) enum Action {
    Run(Op),
    /// Packs a weight that changes from run to run.
    Pack(Packing),
}

pub(super) struct Step {
    pub action: Action,
    pub inputs: Vec<(TensorType, Place)>,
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
    last_uses: Vec<usize>,
    /// Of the values that nodes have written and that are still needed.
    places: Vec<Option<Place>>,
    arena: Arena,
    steps: Vec<Step>,
}

impl Planner {
    fn add(&mut self, index: usize, Node { op, inputs, outputs, origin }: Node) -> Result<()> {
        let (input_types, output_types) = (types(&inputs), types(&outputs));
        let runs = op.must_run(&input_types, &output_types);
        let (mut reads, mut writes, mut temporaries) = (Vec::new(), Vec::new(), Vec::new());
        for (position, input) in inputs.iter().enumerate() {
            let packing = if runs { op.pack(&input_types, position) } else { None };
            let place = match (&self.sources[input.id], packing) {
                (Source::Constant(storage), Some(packing)) => Place::Pack(storage.packed(&packing)?),
                (&Source::Input { index, lasting: true }, Some(packing)) => Place::InputPack(index, Box::new(packing)),
                (_, Some(packing)) => {
                    let range = self.arena.take(packing.bytes()?)?;
                    temporaries.push(range.clone());
                    self.steps.push(Step {
                        action: Action::Pack(packing),
                        inputs: vec![(input.ty, self.place(input.id))],
                        outputs: vec![(input.ty, Place::Arena(range.clone()))],
                        scratch: 0..0,
                        origin,
                        work: input.ty.count() as u64,
                    });
                    Place::Arena(range)
                }
                (_, None) => self.place(input.id),
            };
            reads.push((input.ty, place));
        }
        for output in &outputs {
            if self.places[output.id].is_none() {
                self.places[output.id] = Some(Place::Arena(self.arena.take(output.ty.bytes()?)?));
            }
            writes.push((output.ty, self.place(output.id)));
        }
        if runs {
            let scratch = self.arena.take(op.scratch(&input_types, &output_types))?;
            temporaries.push(scratch.clone());
            let work = op.work(&input_types, &output_types);
            self.steps.push(Step { action: Action::Run(op), inputs: reads, outputs: writes, scratch, origin, work });
        }
        for tensor in inputs.iter().chain(&outputs).filter(|tensor| self.last_uses[tensor.id] == index) {
            if let Some(Place::Arena(range)) = self.places[tensor.id].take() {
                temporaries.push(range);
            }
        }
        temporaries.iter().for_each(|range| self.arena.give_back(range));
        Ok(())
    }

    fn place(&self, id: usize) -> Place {
        match &self.sources[id] {
            Source::Input { index, .. } => Place::Input(*index),
            Source::Constant(storage) => Place::Constant(storage.clone()),
            Source::Node => self.places[id].clone().expect("nodes are in order"),
        }
    }
}
