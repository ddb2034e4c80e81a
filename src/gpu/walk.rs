//! Walks a graph, and has each node's kernel add its dispatches.

use super::compiler::Compiler;
use super::weights::WeightIds;
use super::{Program, Target, kernels};
use crate::ensure;
use crate::error::{Error, Kind, Result};
use crate::graph::arena::last_uses;
use crate::graph::passes::optimize;
use crate::graph::{Graph, Tensor};
use crate::tensor::DType;

/// Names the place of a node's error, given its origin.
pub type Blame<'a> = &'a dyn Fn(usize, Error) -> Error;

/// Runs the passes, and compiles. If nodes are unsupported, the error names the first of each kind.
pub fn compile(mut graph: Graph, target: Target, ids: &mut WeightIds, blame: Blame) -> Result<Program> {
    graph.take_apart()?;
    optimize(&mut graph, &kernels::suits)?;
    kernels::shed_stages(&mut graph, target.bindings)?;
    graph.separate_outputs();
    ids.forget_dropped();
    let mut compiler = Compiler::new(&graph, target, ids);
    for (index, input) in graph.inputs.iter().enumerate() {
        add_input(&mut compiler, index, input).map_err(|error| error.at(&format_args!("input {index}")))?;
    }
    add_nodes(&mut compiler, &graph, blame)?;
    compiler.finish()
}

fn add_input(compiler: &mut Compiler, index: usize, input: &Tensor) -> Result<()> {
    let operand = compiler.add_input(input)?;
    if input.ty.dtype == DType::I64 { kernels::check_narrow(compiler, index, &operand) } else { Ok(()) }
}

fn add_nodes(compiler: &mut Compiler, graph: &Graph, blame: Blame) -> Result<()> {
    let last_uses = last_uses(graph);
    let mut refusals: Vec<(&str, Error, Error)> = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        compiler.begin(node);
        match kernels::add(compiler, node) {
            Ok(()) => compiler.release(node, &|id| last_uses[id] == index),
            Err(error) if error.kind() != Kind::Unsupported => return Err(blame(node.origin, error)),
            Err(error) => {
                if !refusals.iter().any(|(name, known, _)| *name == node.op.name() && *known == error) {
                    refusals.push((node.op.name(), error.clone(), blame(node.origin, error)));
                }
            }
        }
    }
    let reasons: Vec<&str> = refusals.iter().map(|(.., error)| error.message()).collect();
    ensure!(reasons.is_empty(), Unsupported, "{}", reasons.join("; "));
    Ok(())
}
