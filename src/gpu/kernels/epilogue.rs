//! What a product does to its sums before it stores them.

use super::common::QUANTIZED;
use super::elementwise::{PRELU, binary, clamped, unary};
use crate::bail;
use crate::error::Result;
use crate::gpu::compiler::Compiler;
use crate::gpu::shader::{Access, Shader};
use crate::graph::{Graph, Node, Source, Tensor};
use crate::ops::Op;
use crate::ops::epilogue::{Epilogue, Stage};
use crate::ops::lookup::Lookup;
use crate::ops::prelu::Prelu;
use crate::tensor::{DType, Shape};

/// Makes nodes again of the last stages of each product that has more operands than a shader can bind.
pub fn shed_stages(graph: &mut Graph, bindings: usize) -> Result<()> {
    for mut node in std::mem::take(&mut graph.nodes) {
        let place = graph.nodes.len();
        while node.inputs.len() >= bindings
            && let Some(stage) = node.op.epilogue_mut().and_then(|epilogue| epilogue.stages.pop())
        {
            let result = node.outputs[0];
            node.outputs[0].id = graph.values.len();
            graph.values.push(Source::Node);
            let mut inputs = vec![node.outputs[0]];
            if let Some(operand) = node.inputs.pop_if(|_| stage.has_operand()) {
                let count = [operand.ty.count()];
                inputs.push(operand.reshape(if count == [result.ty.count()] { &result.ty.shape } else { &count })?);
            }
            let op: Op = match stage {
                Stage::Unary(op) => op.into(),
                Stage::Binary { op, swapped } => {
                    inputs.swap(0, usize::from(swapped));
                    op.into()
                }
                Stage::Prelu => Prelu.into(),
                Stage::Lookup => Lookup.into(),
            };
            graph.nodes.insert(place, Node { op, inputs, outputs: vec![result], origin: node.origin });
        }
        graph.nodes.insert(place, node);
    }
    Ok(())
}

/// Defines `epilogue(sum, at, channels)`, for an output of `shape` whose tiles have that `access`.
pub fn add(
    compiler: &mut Compiler,
    shader: &mut Shader,
    epilogue: &Epilogue,
    operands: &[Tensor],
    (shape, access): (&Shape, Access),
) -> Result<()> {
    let mut values = Vec::new();
    for (index, tensor) in operands.iter().enumerate() {
        let (at, access) = match tensor.ty.count() {
            1 => ("vec4(0)", Access::Same),
            count if count == shape.count() => ("at", access),
            _ => ("channels", access),
        };
        shader.read(&format!("operand{index}"), &compiler.input(tensor)?, access);
        values.push(format!("operand{index}_read({at})"));
    }
    let mut values = values.into_iter();
    let mut next = || values.next().expect("`infer` counts the operands");
    let mut body = String::new();
    for stage in epilogue.list() {
        let operand = if stage.has_operand() { next() } else { "r".into() };
        let (result, swapped) = match stage {
            Stage::Unary(op) => (unary(shader, &op, DType::F32)?, false),
            Stage::Binary { op, swapped } => (clamped(shader, binary(op.function, DType::F32)?, op.clamp), swapped),
            Stage::Prelu => (PRELU.into(), false),
            Stage::Lookup => bail!(Unsupported, "{QUANTIZED}"),
        };
        let [own, other] = if swapped { ["u", "v"] } else { ["v", "u"] };
        body += &format!("{{ let {own} = r; let {other} = {operand}; r = {result}; }}\n");
    }
    shader
        .add("fn epilogue(sum: vec4f, at: vec4i, channels: vec4i) -> vec4f {\nvar r = sum;")
        .add(&body)
        .add("return r;\n}");
    Ok(())
}
