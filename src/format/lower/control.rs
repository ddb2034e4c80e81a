//! Subgraphs and state. What cannot be inlined here stops the segment, and is interpreted.

use super::{Lowering, size};
use crate::error::Result;
use crate::format::MAX_DEPTH;
use crate::format::model::{Model, NodeDef, Role, TensorDef, check_count};
use crate::graph::Tensor;
use crate::ops::random::{Distribution, Multinomial, Random};
use crate::tensor::{DType, Shape, TensorType};
use crate::{bail, ensure};

pub const IF: i16 = 118;
pub const WHILE: i16 = 119;
pub const CALL_ONCE: i16 = 129;
pub const VAR_HANDLE: i16 = 142;
pub const RANDOM_NORMAL: i16 = 146;
pub const RANDOM_UNIFORM: i16 = 148;
pub const MULTINOMIAL: i16 = 149;
pub const COMPOSITE: i16 = 206;
pub const CASE: i16 = 209;

/// A loop that has not ended when its segment has this many nodes is interpreted instead.
const MAX_UNROLLED_NODES: usize = 32_768;
const MAX_VARIABLES: usize = 4096;

/// The subgraphs that a node calls. `link` makes sure that they exist.
pub enum Call {
    None,
    /// The first input chooses one.
    Branch,
    Composite(i32),
    /// Called by a reset, before any run.
    Once(i32),
    While {
        condition: i32,
        body: i32,
    },
}

impl NodeDef {
    pub fn call(&self) -> Call {
        match self.row.code {
            IF | CASE => Call::Branch,
            COMPOSITE => Call::Composite(self.options.int(1)),
            CALL_ONCE => Call::Once(self.options.int(0)),
            WHILE => Call::While { condition: self.options.int(0), body: self.options.int(1) },
            _ => Call::None,
        }
    }

    pub fn branch(&self, choice: i64) -> i32 {
        if self.row.code == IF {
            return self.options.int(usize::from(choice == 0));
        }
        // An index out of range chooses the last.
        let branches = self.options.vector(0).as_chunks().0;
        let branch = usize::try_from(choice).ok().and_then(|choice| branches.get(choice)).or(branches.last());
        branch.map_or(-1, |branch| i32::from_le_bytes(*branch))
    }

    pub fn callees(&self) -> Vec<i32> {
        match self.call() {
            Call::None => Vec::new(),
            Call::Branch => {
                (0..self.options.vector(0).len() as i64 / 4 + 2).map(|choice| self.branch(choice)).collect()
            }
            Call::Composite(subgraph) | Call::Once(subgraph) => vec![subgraph],
            Call::While { condition, body } => vec![condition, body],
        }
    }
}

/// Checks the calls between subgraphs, and adds a tensor for each resource variable and each generator.
pub fn link(model: &mut Model) -> Result<()> {
    let mut calls = Vec::new();
    for (caller, subgraph) in model.subgraphs.iter().enumerate() {
        for index in subgraph.nodes.clone() {
            for callee in model.nodes[index].callees() {
                model.subgraph(callee).map_err(|error| model.at_node(index, error))?;
                ensure!(calls.len() < 4 * crate::format::MAX_NODES, LimitExceeded, "there are too many branches");
                calls.push((caller, callee as usize));
            }
        }
    }
    let mut depths = vec![0; model.subgraphs.len()];
    for _ in 0..=MAX_DEPTH {
        for &(caller, callee) in &calls {
            depths[caller] = usize::max(depths[caller], depths[callee] + 1);
            let shallow = depths[caller] <= MAX_DEPTH;
            ensure!(shallow, LimitExceeded, "subgraphs call themselves, or nest deeper than the limit of {MAX_DEPTH}");
        }
    }
    let mut handles: Vec<usize> = Vec::new();
    for index in 0..model.nodes.len() {
        let (node, state) = (&model.nodes[index], model.tensors.len());
        if node.row.code == VAR_HANDLE {
            if let Some(&twin) = handles.iter().find(|&&twin| model.nodes[twin].options.vectors == node.options.vectors)
            {
                model.nodes[index].state = model.nodes[twin].state;
                continue;
            }
            ensure!(handles.len() < MAX_VARIABLES, LimitExceeded, "there are over {MAX_VARIABLES} variables");
            handles.push(index);
            let name = String::from_utf8_lossy(node.options.vector(1)).into_owned();
            model.tensors.push(TensorDef::new(name, TensorType::new(DType::F32, &[])?, Role::Resource));
        } else if random_state(node, 0).is_some() {
            model.tensors.push(TensorDef::new(
                node.row.name.into(),
                TensorType::new(DType::I64, &[3])?,
                Role::Variable,
            ));
        }
        model.nodes[index].state = state;
    }
    Ok(())
}

fn inline(l: &mut Lowering, subgraph: i32, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
    l.to.inline(l.to.model.subgraph(subgraph)?, arguments)
}

fn arguments(l: &mut Lowering, first: usize) -> Result<Vec<Tensor>> {
    (first..l.node.inputs.len()).map(|input| l.stored(input)).collect()
}

fn choice(l: &mut Lowering, condition: &Tensor) -> Result<i64> {
    ensure!(condition.ty.count() == 1, InvalidInput, "the condition must be one value, but is {}", condition.ty);
    if !l.is_constant(condition) {
        return Err(l.to.stop("its condition"));
    }
    Ok(l.read(condition, |elements, at| elements.integer(at))?[0])
}

pub fn composite(l: &mut Lowering) -> Result<()> {
    let arguments = arguments(l, 0)?;
    l.outputs = inline(l, l.options.int(1), &arguments)?;
    Ok(())
}

pub fn branch(l: &mut Lowering) -> Result<()> {
    let condition = l.stored(0)?;
    let (subgraph, arguments) = (l.node.branch(choice(l, &condition)?), arguments(l, 1)?);
    l.outputs = inline(l, subgraph, &arguments)?;
    Ok(())
}

pub fn unroll(l: &mut Lowering) -> Result<()> {
    l.outputs = arguments(l, 0)?;
    loop {
        let variables = l.outputs.clone();
        let condition = inline(l, l.options.int(0), &variables)?;
        check_count(&[0], condition.len())?;
        if choice(l, &condition[0])? == 0 {
            return Ok(());
        }
        l.to.lowered += 1 + variables.len() / 4;
        if l.to.size() > MAX_UNROLLED_NODES {
            return Err(l.to.stop("the length of the loop"));
        }
        l.outputs = inline(l, l.options.int(1), &variables)?;
    }
}

/// A resource is the number of its tensor.
pub fn handle(l: &mut Lowering) -> Result<()> {
    let number = l.integers(&[l.node.state as i64], DType::I32)?;
    l.give_as(number, &[])
}

fn resource(l: &mut Lowering) -> Result<usize> {
    let tensor = l.int(0)? as usize;
    match l.to.model.tensors.get(tensor) {
        Some(def) if def.role == Role::Resource => Ok(tensor),
        _ => bail!(InvalidModel, "{} is not the handle of a variable", l.def(0)?),
    }
}

pub fn read_variable(l: &mut Lowering) -> Result<()> {
    let variable = resource(l)?;
    let value = l.to.get(variable)?;
    l.give(value)
}

pub fn assign_variable(l: &mut Lowering) -> Result<()> {
    let (variable, value) = (resource(l)?, l.input(1)?);
    l.to.assign(variable, value);
    Ok(())
}

/// The first state of a random node's generator. `entropy` stands in for seeds that are both 0.
pub fn random_state(node: &NodeDef, entropy: u64) -> Option<[i64; 3]> {
    let seeds = [node.options.long_or(0, 0), 0, node.options.long_or(1, 0)];
    let is_random = matches!(node.row.code, RANDOM_NORMAL | RANDOM_UNIFORM | MULTINOMIAL);
    is_random.then_some(if seeds == [0; 3] { [entropy as i64, 0, 1] } else { seeds })
}

pub fn random(l: &mut Lowering) -> Result<()> {
    let (state, code) = (l.to.get(l.node.state)?, l.node.row.code);
    let drawn = if code == MULTINOMIAL {
        let (logits, samples) = (l.input(0)?, size(l.int(1)?)?);
        l.apply_all(Multinomial { samples, normalized: false }.into(), &[logits, state])?
    } else {
        let distribution = if code == RANDOM_NORMAL { Distribution::Normal } else { Distribution::Uniform };
        let shape = Shape::new(&l.sizes(0)?)?;
        l.apply_all(Random { distribution, shape }.into(), &[state])?
    };
    l.to.assign(l.node.state, drawn[1]);
    let y = l.cast(drawn[0], l.output(0)?.dtype)?;
    l.give(y)
}
