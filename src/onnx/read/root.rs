//! Reads a file's outermost message.

use super::parser::{Parser, Scope};
use super::proto::{Function, Opsets};
use crate::bail;
use crate::error::Result;
use crate::model::{Model, Reader};
use crate::onnx::attributes::Attributes;
use crate::onnx::protobuf::Message;
use crate::onnx::schema::model;
use crate::onnx::table::NEWEST_OPSET;
use std::collections::HashMap;
use std::rc::Rc;

/// The format has no mark of its own. Writers start with the first field, which is the version of the format.
pub fn recognizes(start: &[u8; 8]) -> bool {
    const IR_VERSION_KEY: u8 = 1 << 3;
    start[0] == IR_VERSION_KEY
}

pub fn read(reader: &Rc<Reader>) -> Result<Model> {
    let mut parser = Parser {
        reader,
        model: Model::new(reader),
        functions: Vec::new(),
        function_indices: HashMap::new(),
        file_indices: HashMap::new(),
        nodes_read: 0,
        quantizers: HashMap::new(),
    };
    let mut message = Message::new(reader, 0..reader.size());
    let mut opsets = Opsets::default();
    let mut graph = None;
    let mut has_opsets = false;
    while let Some(field) = message.field()? {
        match field.number {
            model::GRAPH => graph = Some(field.bytes),
            model::OPSET_IMPORT => {
                opsets.add(field.message())?;
                has_opsets = true;
            }
            model::FUNCTIONS => {
                let function = Function::read(reader, field.message())?;
                parser.function_indices.insert(function.callee.key(), parser.functions.len());
                parser.functions.push(Rc::new(function));
            }
            _ => {}
        }
    }
    let Some(graph) = graph.filter(|_| has_opsets) else {
        bail!(InvalidModel, "the file is cut short or damaged: an ONNX model needs a graph and an opset")
    };
    let version = opsets.version().unwrap_or(NEWEST_OPSET);
    let scope = Scope { outer: None, names: HashMap::new(), version, arguments: &Attributes::default(), depth: 0 };
    let draft = parser.graph(graph, scope)?;
    let main = parser.finish_subgraph(draft, &mut Vec::new())?;
    parser.model.set_main(main)?;
    Ok(parser.model)
}
