//! Reads a file's root table.

use super::lists;
use super::parser::Parser;
use crate::ensure;
use crate::error::Result;
use crate::graph::MAX_NODES;
use crate::model::{MAX_TENSORS, Model, Reader};
use crate::tflite::flatbuffer::Table;
use crate::tflite::flex;
use crate::tflite::schema::{model, operator_code};
use crate::tflite::table::{self, Row};
use std::rc::Rc;

const TFLITE_VERSION: usize = 3;
const TFLITE: &[u8] = b"TFL3";
const CIRCLE: &[u8] = b"CIR0";

/// Whether a file that starts so is a .tflite or a .circle file.
pub fn recognizes(start: &[u8; 8]) -> bool {
    matches!(&start[4..], TFLITE | CIRCLE)
}

pub fn read(reader: &Rc<Reader>) -> Result<Model> {
    let is_circle = reader.bytes(4..8)? == CIRCLE;
    let root = Table::at(reader, 0)?;
    let version = root.index(model::VERSION)?;
    ensure!(is_circle || version == TFLITE_VERSION, Unsupported, "the file has schema version {version}, not 3");
    let buffers = root.tables(model::BUFFERS)?;
    ensure!(buffers.len() <= 2 * MAX_TENSORS, LimitExceeded, "{} buffers are too many", buffers.len());
    let codes = root.tables(model::OPERATOR_CODES)?;
    ensure!(codes.len() <= MAX_NODES, LimitExceeded, "{} operator codes are too many", codes.len());
    let mut parser = Parser {
        reader,
        is_circle,
        root,
        shared: Vec::new(),
        buffers,
        operators: codes.map(|code| find_operator(code?, is_circle)).collect::<Result<_>>()?,
        tensors: Vec::new(),
        variables: Vec::new(),
        strings: Default::default(),
        foreign_ports: Vec::new(),
        model: Model::new(reader),
    };
    for subgraph in root.tables(model::SUBGRAPHS)? {
        parser.subgraph(subgraph?)?;
    }
    parser.signatures()?;
    for signature in &parser.model.signatures {
        if let Some(name) = parser.foreign_ports[signature.subgraph] {
            parser.model.subgraphs[signature.subgraph].missing.add(format_args!("inputs and outputs of type {name}"));
        }
    }
    lists::hoist_writes(&mut parser.model)?;
    // Like LiteRT, which never reads the metadata, a model runs however damaged that is.
    _ = parser.metadata();
    Ok(parser.model)
}

fn find_operator(table: Table, is_circle: bool) -> Result<std::result::Result<&'static Row, String>> {
    let old = i32::from(table.byte(operator_code::DEPRECATED_BUILTIN_CODE)? as i8);
    let new = table.index(operator_code::BUILTIN_CODE)? as i32;
    // Circle's own codes are negative, so the larger of the two would hide them.
    let code = if is_circle && old.min(new) < 0 { old.min(new) } else { old.max(new) };
    if code == table::CUSTOM.into() {
        let name = table.text(operator_code::CUSTOM_CODE)?;
        return Ok(flex::find(&name).map_or_else(|| table::custom(name), Ok));
    }
    Ok(table::builtin(code, is_circle))
}
