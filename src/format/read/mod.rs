//! From a file's bytes to a `Model`. One reader serves both formats, which differ in a few codes and fields.

mod flatbuffer;
mod metadata;
mod options;
mod sparse;
mod subgraph;
mod tensor;

pub use flatbuffer::{File, Reader};
pub use options::Options;
pub use tensor::Stored;

use super::model::{Model, Port, Signature};
use super::support::Missing;
use super::table::{self, Row};
use crate::error::Result;
use crate::{bail, ensure};
use flatbuffer::{Table, Tables};
use std::ops::Range;

const TFLITE_VERSION: usize = 3;

struct Parser<'a> {
    reader: &'a Reader,
    circle: bool,
    buffers: Tables<'a>,
    /// For each buffer, the constant that was last made of it.
    shared: Vec<Option<usize>>,
    /// For each operator code, its row, or else its name.
    operators: Vec<std::result::Result<&'static Row, String>>,
    /// The tensors that each subgraph has.
    tensors: Vec<Range<usize>>,
    missing: Missing,
    model: Model,
}

impl Model {
    /// Reads and checks all but the constants, which stay in the file until they are needed.
    pub fn parse(file: Box<dyn File>) -> Result<Model> {
        let reader = Reader::new(file);
        let mut model = parse(&reader)?;
        model.reader = Some(reader);
        model.link()?;
        Ok(model)
    }
}

fn parse(reader: &Reader) -> Result<Model> {
    let circle = match &reader.number(4, 4)?.to_le_bytes()[..4] {
        b"TFL3" => false,
        b"CIR0" => true,
        _ => bail!(InvalidModel, "this is not a .tflite or .circle file: bytes 4 to 7 are neither TFL3 nor CIR0"),
    };
    let root = reader.table(0)?;
    let version = root.index(0)?;
    ensure!(circle || version == TFLITE_VERSION, Unsupported, "the file has schema version {version}, not 3");
    let buffers = root.tables(4)?;
    ensure!(buffers.len() <= 2 * super::MAX_TENSORS, LimitExceeded, "{} buffers are too many", buffers.len());
    let model = Model {
        tensors: Vec::new(),
        signatures: Vec::new(),
        nodes: Vec::new(),
        subgraphs: Vec::new(),
        constants: Vec::new(),
        reader: None,
        file_bytes: reader.size,
    };
    let (shared, missing) = (vec![None; buffers.len()], Missing::default());
    let mut parser =
        Parser { reader, circle, buffers, shared, operators: Vec::new(), tensors: Vec::new(), missing, model };
    let codes = root.tables(1)?;
    ensure!(codes.len() <= super::MAX_NODES, LimitExceeded, "{} operator codes are too many", codes.len());
    for code in codes {
        parser.operator_code(code?)?;
    }
    for subgraph in root.tables(2)? {
        parser.subgraph(subgraph?)?;
    }
    parser.missing.report()?;
    parser.signatures(root)?;
    // Like LiteRT, which never reads the metadata, a model runs however damaged that is.
    _ = parser.label_files(root);
    Ok(parser.model)
}

impl Parser<'_> {
    fn operator_code(&mut self, table: Table) -> Result<()> {
        let (old, new) = (i32::from(table.number(0, 1)? as i8), table.index(3)? as i32);
        // Circle's own codes are negative, so the larger of the two would hide them.
        let code = if self.circle && old.min(new) < 0 { old.min(new) } else { old.max(new) };
        let custom = code == table::CUSTOM.into();
        self.operators.push(if custom { table::custom(table.text(1)?) } else { table::builtin(code, self.circle) });
        Ok(())
    }

    /// The bytes of a buffer: inside the FlatBuffer or, in a large file, after it.
    fn buffer(&self, index: usize) -> Result<Range<usize>> {
        if index == 0 {
            return Ok(0..0);
        }
        let buffer = self.buffers.get(index, "buffer")?;
        match buffer.number(1, 8)? {
            0 | 1 => buffer.vector(0, 1),
            offset => self.reader.range(offset, buffer.number(2, 8)?),
        }
    }

    fn signatures(&mut self, root: Table) -> Result<()> {
        let main = self.model.subgraph(0)?;
        let port = |&tensor: &usize| Port { name: None, tensor, labels: String::new() };
        let [inputs, outputs] = [&main.inputs, &main.outputs].map(|tensors| tensors.iter().map(port).collect());
        self.model.signatures.push(Signature { key: String::new(), subgraph: 0, inputs, outputs });
        for table in root.tables(7)? {
            let table = table?;
            let (key, index) = (table.text(2)?, table.index(4)?);
            let subgraph = self.model.subgraph(index as i32)?;
            let inputs = self.ports(table.tables(0)?, index, &subgraph.inputs)?;
            let outputs = self.ports(table.tables(1)?, index, &subgraph.outputs)?;
            // Tools that edit a graph can leave a signature stale. The model still runs without it.
            if let (Some(inputs), Some(outputs)) = (inputs, outputs)
                && subgraph.inputs.len() == inputs.len()
            {
                self.model.signatures.push(Signature { key, subgraph: index, inputs, outputs });
            }
        }
        Ok(())
    }

    /// Gives nothing unless each port is one of `allowed`.
    fn ports(&self, maps: Tables, subgraph: usize, allowed: &[usize]) -> Result<Option<Vec<Port>>> {
        let mut ports = Vec::new();
        for map in maps {
            let map = map?;
            let (name, tensor) = (map.text(0)?, self.tensors[subgraph].start.saturating_add(map.index(1)?));
            if !allowed.contains(&tensor) || ports.len() == subgraph::MAX_PORTS {
                return Ok(None);
            }
            ports.push(Port { name: Some(name), tensor, labels: String::new() });
        }
        Ok(Some(ports))
    }
}
