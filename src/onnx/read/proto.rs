//! Nodes, functions and sets of operators, as the file has them.

use crate::ensure;
use crate::error::Result;
use crate::model::{MAX_PORTS, Reader};
use crate::onnx::attributes::{Attribute, Attributes};
use crate::onnx::protobuf::{Field, Message};
use crate::onnx::schema::{function, node, opset};
use std::ops::Range;

/// Of one node. They are searched in turn, and no operator has a tenth as many.
const MAX_ATTRIBUTES: usize = 256;

/// The version of each domain of operators. ONNX's own domain is the empty one.
#[derive(Clone, Default)]
pub struct Opsets(Vec<(String, i64)>);

fn domain(field: &Field) -> Result<String> {
    Ok(Some(field.text()?).filter(|domain| domain != "ai.onnx").unwrap_or_default())
}

impl Opsets {
    pub fn add(&mut self, mut message: Message) -> Result<()> {
        let (mut name, mut version) = (String::new(), 0);
        while let Some(field) = message.field()? {
            match field.number {
                opset::DOMAIN => name = domain(&field)?,
                opset::VERSION => version = field.value as i64,
                _ => {}
            }
        }
        ensure!(self.0.len() < MAX_ATTRIBUTES, LimitExceeded, "it imports over {MAX_ATTRIBUTES} sets of operators");
        self.0.push((name, version));
        Ok(())
    }

    /// That of ONNX's own operators.
    pub fn version(&self) -> Option<i64> {
        self.0.iter().rfind(|(domain, _)| domain.is_empty()).map(|&(_, version)| version)
    }
}

/// What a node calls: an operator, or one of the model's functions.
#[derive(Default)]
pub struct Callee {
    pub domain: String,
    pub name: String,
    overload: String,
}

impl Callee {
    pub fn key(&self) -> String {
        format!("{}\0{}\0{}", self.domain, self.name, self.overload)
    }
}

/// An empty name stands for an input or an output that is absent.
#[derive(Default)]
pub struct NodeProto {
    pub callee: Callee,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Attributes,
}

fn push_name(names: &mut Vec<String>, field: &Field) -> Result<()> {
    ensure!(names.len() < MAX_PORTS, LimitExceeded, "a list of tensors is above the limit of {MAX_PORTS}");
    names.push(field.text()?);
    Ok(())
}

fn push_attribute(reader: &Reader, attributes: &mut Attributes, field: &Field) -> Result<()> {
    ensure!(attributes.0.len() < MAX_ATTRIBUTES, LimitExceeded, "it has over {MAX_ATTRIBUTES} attributes");
    reader.count_structure(size_of::<Attribute>())?;
    attributes.0.push(Attribute::read(field.message())?);
    Ok(())
}

impl NodeProto {
    pub fn read(reader: &Reader, bytes: Range<usize>) -> Result<NodeProto> {
        reader.count_structure(size_of::<NodeProto>())?;
        let mut message = Message::new(reader, bytes);
        let mut proto = NodeProto::default();
        while let Some(field) = message.field()? {
            match field.number {
                node::INPUT => push_name(&mut proto.inputs, &field)?,
                node::OUTPUT => push_name(&mut proto.outputs, &field)?,
                node::OP_TYPE => proto.callee.name = field.text()?,
                node::DOMAIN => proto.callee.domain = domain(&field)?,
                node::OVERLOAD => proto.callee.overload = field.text()?,
                node::ATTRIBUTE => push_attribute(reader, &mut proto.attributes, &field)?,
                _ => {}
            }
        }
        reader.count_structure(size_of::<String>() * (proto.inputs.len() + proto.outputs.len()))?;
        Ok(proto)
    }
}

#[derive(Default)]
pub struct Function {
    pub callee: Callee,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub defaults: Attributes,
    pub opsets: Opsets,
    /// Where its nodes are.
    pub nodes: Vec<Range<usize>>,
}

impl Function {
    pub fn read(reader: &Reader, mut message: Message) -> Result<Function> {
        let mut own = Function::default();
        reader.count_structure(size_of::<Function>())?;
        while let Some(field) = message.field()? {
            reader.count_structure(size_of::<String>())?;
            match field.number {
                function::NAME => own.callee.name = field.text()?,
                function::DOMAIN => own.callee.domain = domain(&field)?,
                function::OVERLOAD => own.callee.overload = field.text()?,
                function::INPUT => push_name(&mut own.inputs, &field)?,
                function::OUTPUT => push_name(&mut own.outputs, &field)?,
                function::DEFAULT => push_attribute(reader, &mut own.defaults, &field)?,
                function::OPSET_IMPORT => own.opsets.add(field.message())?,
                function::NODE => own.nodes.push(field.bytes),
                _ => {}
            }
        }
        Ok(own)
    }
}
