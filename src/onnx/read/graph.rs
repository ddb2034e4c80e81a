//! Reads a graph's nodes, with the graphs inside them and the functions that they call.

use super::draft::{Draft, DraftNode, Work};
use super::parser::{ABSENT, Parser, Scope};
use super::ports::read_port;
use super::proto::{Function, NodeProto};
use crate::error::Result;
use crate::model::{Action, Declared, MAX_DEPTH, MAX_PORTS, TensorDef, check_count};
use crate::onnx::attributes::{Attribute, Attributes};
use crate::onnx::element;
use crate::onnx::lower::{Operator, STAGE_VALUES};
use crate::onnx::protobuf::Message;
use crate::onnx::schema::{graph, sparse_tensor, tensor};
use crate::onnx::table::{self, Row};
use crate::tensor::{DType, TensorType};
use crate::{bail, ensure};
use std::collections::HashMap;
use std::ops::Range;

/// The first whose operators broadcast as NumPy does.
const OLDEST_OPSET: i64 = 7;
const FLOAT32: i64 = 1;
const FLOAT16: i64 = 10;

impl Parser<'_> {
    /// Only the main graph has no `outer` scope. Its inputs and outputs alone keep the types that it declares.
    pub(super) fn graph(&mut self, bytes: Range<usize>, mut scope: Scope) -> Result<Draft> {
        let mut draft = self.start_subgraph();
        let mut message = Message::new(self.reader, bytes);
        let mut nodes = Vec::new();
        let [mut inputs, mut outputs] = [Vec::new(), Vec::new()];
        while let Some(field) = message.field()? {
            self.reader.count_structure(size_of::<Range<usize>>())?;
            match field.number {
                graph::NODE => nodes.push(field.bytes),
                graph::INPUT => inputs.push(field.bytes),
                graph::OUTPUT => outputs.push(field.bytes),
                graph::INITIALIZER => {
                    let weight = self.add_initializer(field.message(), &mut scope)?;
                    self.weight(weight, field.bytes, &mut draft.missing)?;
                }
                graph::SPARSE_INITIALIZER => {
                    if let Some(values) = field.message().find(sparse_tensor::VALUES)? {
                        self.add_initializer(values.message(), &mut scope)?;
                    }
                    draft.missing.add(format_args!("sparse weights"));
                }
                _ => {}
            }
        }
        for input in inputs {
            self.input(input, &mut scope, &mut draft)?;
        }
        self.nodes(&nodes, &mut scope, &mut draft)?;
        for output in outputs {
            self.output(output, &scope, &mut draft)?;
        }
        let ports = draft.inputs.len().max(draft.outputs.len());
        ensure!(ports <= MAX_PORTS, LimitExceeded, "a list of {ports} tensors is above the limit of {MAX_PORTS}");
        Ok(draft)
    }

    /// Some exporters write an initializer twice. The last one holds.
    fn add_initializer(&mut self, message: Message, scope: &mut Scope) -> Result<usize> {
        let name = message.find(tensor::NAME)?.map(|name| name.text()).transpose()?.unwrap_or_default();
        let tensor = self.add_value(&name)?;
        scope.names.insert(name, tensor);
        Ok(tensor)
    }

    fn port(&self, bytes: Range<usize>, scope: &Scope, draft: &mut Draft) -> Result<TensorDef> {
        let (mut def, foreign) = read_port(Message::new(self.reader, bytes))?;
        match (foreign, scope.outer) {
            (Some(name), None) => draft.missing.add(format_args!("inputs and outputs of type {name}")),
            (_, Some(_)) if def.ty.dtype == DType::F16 => def.ty.dtype = DType::F32,
            _ => {}
        }
        Ok(def)
    }

    fn input(&mut self, bytes: Range<usize>, scope: &mut Scope, draft: &mut Draft) -> Result<()> {
        let name = read_port(Message::new(self.reader, bytes.clone()))?.0.name;
        // Old files list every weight as an input too.
        if scope.names.get(&name).is_some_and(|known| !draft.inputs.contains(known)) {
            return Ok(());
        }
        let def = self.port(bytes, scope, draft)?;
        let is_typed = def.declared != Declared::Nothing || scope.outer.is_some() || !draft.missing.is_empty();
        ensure!(is_typed, InvalidModel, "input {def} has no type");
        let is_half = def.ty.dtype == DType::F16;
        let mut value = self.model.add_tensor(def)?;
        draft.inputs.push(value);
        ensure!(draft.inputs.len() <= MAX_PORTS, LimitExceeded, "the inputs are above the limit of {MAX_PORTS}");
        if is_half {
            value = self.add_node(draft, "Convert", &[("to", FLOAT32)], &[value])?;
        }
        scope.define(&name, value)
    }

    /// Gets a tensor of its own, since the value may be an input, a weight, or another output as well.
    fn output(&mut self, bytes: Range<usize>, scope: &Scope, draft: &mut Draft) -> Result<()> {
        let def = self.port(bytes, scope, draft)?;
        let Some(value) = scope.find(&def.name)? else { bail!(InvalidModel, "an output has no name") };
        let (name, attributes) = match def.ty.dtype {
            DType::F16 => ("Convert", Attributes::of_ints(&[("to", FLOAT16)])),
            _ => ("Identity", Attributes::default()),
        };
        let output = self.model.add_tensor(def)?;
        draft.push(DraftNode::new(name, attributes, vec![Some(value)], vec![output]));
        draft.outputs.push(output);
        Ok(())
    }

    /// All outputs are named first, since the nodes may be out of order.
    fn nodes(&mut self, nodes: &[Range<usize>], scope: &mut Scope, draft: &mut Draft) -> Result<()> {
        ensure!(
            scope.depth <= MAX_DEPTH,
            LimitExceeded,
            "subgraphs and functions call themselves, or nest deeper than the limit of {MAX_DEPTH}"
        );
        if !(OLDEST_OPSET..=table::NEWEST_OPSET).contains(&scope.version) {
            let newest = table::NEWEST_OPSET;
            draft.missing.add(format_args!("opset {} (it has {OLDEST_OPSET} to {newest})", scope.version));
        }
        self.nodes_read = self.nodes_read.saturating_add(nodes.len());
        self.model.check_room(self.nodes_read.saturating_sub(self.model.nodes.len()), 0)?;
        let mut protos = Vec::new();
        for bytes in nodes {
            let proto = NodeProto::read(self.reader, bytes.clone())?;
            let mut outputs = Vec::new();
            for name in &proto.outputs {
                outputs.push(self.add_value(name)?);
                scope.define(name, self.model.tensors.len() - 1)?;
            }
            protos.push((proto, outputs));
        }
        let is_function = scope.outer.is_none() && scope.depth > 0;
        for (position, (mut proto, outputs)) in protos.into_iter().enumerate() {
            if !is_function {
                draft.position = position;
            }
            let name = proto.callee.name.clone();
            let outcome =
                self.bind_attributes(&mut proto, scope).and_then(|()| self.node(proto, outputs, scope, draft));
            outcome.map_err(|error| error.at(&format_args!("node {position} ({name})")))?;
        }
        Ok(())
    }

    /// Replaces each attribute that refers to one of the call's, or drops it if the call has none.
    fn bind_attributes(&self, proto: &mut NodeProto, scope: &Scope) -> Result<()> {
        for own in std::mem::take(&mut proto.attributes.0) {
            if own.reference.is_empty() {
                proto.attributes.0.push(own);
            } else if let Some(given) = scope.arguments.get(&own.reference) {
                // Its names would be looked up in the function, where they may mean other values than at the call.
                ensure!(!given.is_graph, Unsupported, "a function cannot take a graph as its attribute {}", given.name);
                self.reader.count_structure(given.bytes())?;
                proto.attributes.0.push(Attribute { name: own.name, ..given.clone() });
            }
        }
        Ok(())
    }

    fn node(&mut self, proto: NodeProto, outputs: Vec<usize>, scope: &Scope, draft: &mut Draft) -> Result<()> {
        let NodeProto { callee, attributes, .. } = proto;
        let inputs = proto.inputs.iter().map(|name| scope.find(name)).collect::<Result<Vec<_>>>()?;
        let function = if self.functions.is_empty() { None } else { self.function_indices.get(&callee.key()) };
        if let Some(function) = function.map(|&index| self.functions[index].clone()) {
            let results = self.call(&function, &inputs, attributes, scope, draft)?;
            return forward(draft, &results, &outputs);
        }
        match (&callee.domain[..], &callee.name[..]) {
            ("", "Constant") => self.constant(&attributes, &outputs, draft),
            ("", "If") => self.add_if(&attributes, inputs, outputs, scope, draft),
            ("", "Loop") => {
                let body = self.subgraph(&attributes, "body", scope)?;
                let results = self.add_loop("Loop", draft, body, &inputs)?;
                forward(draft, &results, &outputs)
            }
            ("", "Scan") if scope.version > 8 => {
                let body = self.subgraph(&attributes, "body", scope)?;
                let results = self.add_scan(draft, body, &inputs, &attributes)?;
                forward(draft, &results, &outputs)
            }
            (domain, name) => {
                match table::find(domain, name) {
                    Some(row) => self.operator(row, attributes, (inputs, outputs), scope.version, draft)?,
                    None if name == "Scan" => draft.missing.add(format_args!("Scan of opset 8")),
                    None => {
                        draft.missing.add(format_args!("{domain}{}{name}", if domain.is_empty() { "" } else { "." }))
                    }
                }
                Ok(())
            }
        }
    }

    fn subgraph(&mut self, attributes: &Attributes, name: &str, outer: &Scope) -> Result<Draft> {
        let Some(attribute) = attributes.get(name) else { bail!(InvalidModel, "it has no {name}") };
        let scope = Scope { outer: Some(outer), names: HashMap::new(), depth: outer.depth + 1, ..*outer };
        self.graph(attribute.message.clone(), scope)
    }

    fn add_if(
        &mut self,
        attributes: &Attributes,
        inputs: Vec<Option<usize>>,
        outputs: Vec<usize>,
        scope: &Scope,
        draft: &mut Draft,
    ) -> Result<()> {
        let mut captures = Vec::new();
        let mut branches = Vec::new();
        for name in ["else_branch", "then_branch"] {
            let branch = self.subgraph(attributes, name, scope)?;
            branches.push(self.finish_subgraph(branch, &mut captures)?);
        }
        draft.push(DraftNode {
            work: Work::Control("If", Action::If(branches), captures),
            position: 0,
            inputs,
            outputs,
        });
        Ok(())
    }

    /// Adds a function's nodes in place, and gives its outputs.
    fn call(
        &mut self,
        function: &Function,
        inputs: &[Option<usize>],
        mut arguments: Attributes,
        outer: &Scope,
        draft: &mut Draft,
    ) -> Result<Vec<usize>> {
        self.reader.count_structure(function.defaults.0.iter().map(Attribute::bytes).sum())?;
        arguments.0.extend_from_slice(&function.defaults.0);
        let version = function.opsets.version().unwrap_or(outer.version);
        let mut scope =
            Scope { outer: None, names: HashMap::new(), version, arguments: &arguments, depth: outer.depth + 1 };
        for (position, name) in function.inputs.iter().enumerate() {
            self.reader.count_structure(size_of::<String>() + name.len())?;
            scope.define(name, inputs.get(position).copied().flatten().unwrap_or(ABSENT))?;
        }
        self.nodes(&function.nodes, &mut scope, draft)?;
        let mut results = Vec::new();
        for name in &function.outputs {
            self.reader.count_structure(size_of::<usize>() + name.len())?;
            let Some(result) = scope.find(name)? else { bail!(InvalidModel, "an output of the function is absent") };
            results.push(result);
        }
        Ok(results)
    }

    fn constant(&mut self, attributes: &Attributes, outputs: &[usize], draft: &mut Draft) -> Result<()> {
        check_count(&[0], outputs.len())?;
        let [Attribute { name, ints, floats, message, .. }] = &attributes.0[..] else {
            bail!(InvalidModel, "it must have one value")
        };
        let (dtype, mut bytes): (_, Vec<u8>) = match &name[..] {
            "value" => return self.weight(outputs[0], message.clone(), &mut draft.missing),
            "value_int" | "value_ints" => (DType::I64, bytemuck::cast_slice(ints).into()),
            "value_float" | "value_floats" => (DType::F32, bytemuck::cast_slice(floats).into()),
            _ => {
                draft.missing.add(format_args!("Constant with the attribute {name}"));
                return Ok(());
            }
        };
        let list = [bytes.len() / dtype.size()];
        let ty = TensorType::new(dtype, if name.ends_with('s') { &list } else { &[] })?;
        bytes.resize(ty.bytes()?, 0);
        self.fill(outputs[0], ty, bytes);
        Ok(())
    }

    fn operator(
        &mut self,
        row: &'static Row,
        attributes: Attributes,
        (mut inputs, outputs): (Vec<Option<usize>>, Vec<usize>),
        version: i64,
        draft: &mut Draft,
    ) -> Result<()> {
        for Attribute { name, ints, message, .. } in &attributes.0 {
            if let Some(value) = ints.iter().find(|value| !matches!(value, 0 | 1)) {
                let is_flag = table::FLAGS.split(' ').any(|flag| flag == name);
                ensure!(!is_flag, InvalidModel, "{name} must be 0 or 1, but is {value}");
            }
            // Tools keep notes of their own under a leading underscore.
            if !row.attributes.split(' ').any(|known| known == name) && !name.starts_with('_') {
                draft.missing.add(format_args!("{} with the attribute {name}", row.name));
            } else if let ("to", &[code]) = (&name[..], &ints[..])
                && let Err(name) = element::plain(code)
            {
                draft.missing.add(format_args!("{} to {name}", row.name));
            } else if !message.is_empty() {
                // An attribute that is a tensor becomes the last input.
                let weight = self.add_value(name)?;
                self.weight(weight, message.clone(), &mut draft.missing)?;
                inputs.push(Some(weight));
            }
        }
        if let ("DynamicQuantizeLinear", &[Some(x)], &[levels, scale, zero_point]) =
            (row.name, &inputs[..], &outputs[..])
        {
            self.quantizers.insert(levels, [x, scale, zero_point]);
        }
        let mut operator = Operator { lower: row.lower, attributes, version, generator: 0 };
        if row.is_random {
            let attributes = &operator.attributes;
            let seeds = [attributes.float("seed", 0.0).to_bits().into(), attributes.has("seed").into()];
            operator.generator = self.model.add_tensor(TensorDef::generator(row.name, seeds)?)?;
        }
        if let Some(lower) = row.second_stage {
            let found = (0..STAGE_VALUES).map(|_| self.add_value(row.name)).collect::<Result<Vec<_>>>()?;
            let first = Operator { attributes: operator.attributes.clone(), ..operator };
            draft.push(DraftNode {
                work: Work::Operator(row, first),
                position: 0,
                inputs: inputs.clone(),
                outputs: found.clone(),
            });
            inputs = found.into_iter().map(Some).chain(inputs).collect();
            operator.lower = lower;
        }
        draft.push(DraftNode { work: Work::Operator(row, operator), position: 0, inputs, outputs });
        Ok(())
    }
}

/// Gives a node's `outputs` the first of the `results`.
fn forward(draft: &mut Draft, results: &[usize], outputs: &[usize]) -> Result<()> {
    check_count(outputs, results.len().min(outputs.len()))?;
    for (&result, &output) in results.iter().zip(outputs) {
        draft.push(DraftNode::new("Identity", Attributes::default(), vec![Some(result)], vec![output]));
    }
    Ok(())
}
