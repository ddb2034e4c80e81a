//! Reads a subgraph, and checks that each of its tensors is written once, before it is read.

use super::parser::Parser;
use super::tensor::Blockwise;
use crate::error::Result;
use crate::model::{MAX_PORTS, Missing, Node, Role, TensorDef};
use crate::tflite::flatbuffer::{Field, Table};
use crate::tflite::lower::transformer::BLOCK_SCALES;
use crate::tflite::options::Options;
use crate::tflite::schema::{operator, subgraph};
use crate::tflite::support::{LIST, STRING, check_type, takes_foreign};
use crate::{bail, ensure};

const CHANNELS_FIRST: u8 = 1;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unset,
    /// A weight or state that nothing has read. A node may still write it, which then holds instead.
    Stored,
    InUse,
}

/// The tensors of the subgraph being read.
struct Tensors {
    first: usize,
    progress: Vec<Progress>,
    /// For each one, the name of its type if that is not supported.
    foreign: Vec<Option<&'static str>>,
    blockwise: Vec<Option<Blockwise>>,
}

impl Tensors {
    fn optional(&self, table: Table, field: Field) -> Result<Vec<Option<usize>>> {
        let indices = table.ints(field)?;
        let count = self.foreign.len();
        let listed = indices.len();
        ensure!(listed <= MAX_PORTS, LimitExceeded, "a list of {listed} tensors is above the limit of {MAX_PORTS}");
        let mut tensors = Vec::new();
        for index in indices {
            ensure!((-1..count as i32).contains(&index), InvalidModel, "there is no tensor {index} among {count}");
            tensors.push(usize::try_from(index).ok().map(|index| self.first + index));
        }
        Ok(tensors)
    }

    fn required(&self, table: Table, field: Field) -> Result<Vec<usize>> {
        let mut tensors = Vec::new();
        for tensor in self.optional(table, field)? {
            let Some(tensor) = tensor else { bail!(InvalidModel, "a tensor that is needed is marked as absent") };
            tensors.push(tensor);
        }
        Ok(tensors)
    }

    /// If the node can take blockwise weights and has them, adds their scales to its inputs, and gives the weights.
    fn add_scales(&self, defs: &[TensorDef], name: &str, inputs: &mut Vec<Option<usize>>) -> Result<Option<usize>> {
        let (&[_, Some(weights), ..], "FULLY_CONNECTED" | "EMBEDDING_LOOKUP") = (&inputs[..], name) else {
            return Ok(None);
        };
        inputs.resize(BLOCK_SCALES, None);
        let Some(Blockwise { scales, block_size }) = self.blockwise[weights - self.first] else { return Ok(None) };
        let def = &defs[weights];
        ensure!(scales < self.foreign.len(), InvalidModel, "there is no tensor {scales} for the scales of {def}");
        let count = defs[self.first + scales].ty.count();
        let fits =
            count.checked_mul(block_size) == Some(def.ty.count()) && def.ty.shape.channels().is_multiple_of(block_size);
        ensure!(fits, InvalidModel, "{count} scales for blocks of {block_size} do not fit {def}, which is {}", def.ty);
        inputs.push(Some(self.first + scales));
        Ok(Some(weights))
    }

    fn read(&mut self, defs: &[TensorDef], tensor: usize) -> Result<()> {
        let before = std::mem::replace(&mut self.progress[tensor - self.first], Progress::InUse);
        ensure!(before != Progress::Unset, InvalidModel, "{} has no data, and no earlier node writes it", defs[tensor]);
        Ok(())
    }

    fn write(&mut self, defs: &mut [TensorDef], tensor: usize) -> Result<()> {
        let before = std::mem::replace(&mut self.progress[tensor - self.first], Progress::InUse);
        ensure!(before != Progress::InUse, InvalidModel, "{} is written twice, or after it is read", defs[tensor]);
        defs[tensor].role = Role::Computed;
        Ok(())
    }
}

impl Parser<'_> {
    pub(super) fn subgraph(&mut self, table: Table) -> Result<()> {
        let (tensor_tables, node_tables) = (table.tables(subgraph::TENSORS)?, table.tables(subgraph::OPERATORS)?);
        self.model.check_room(node_tables.len(), tensor_tables.len())?;
        // Early Circle files could declare NCHW, in a byte where TFLite has an index for debugging.
        let has_channels_first = self.is_circle && table.byte(subgraph::CIRCLE_DATA_FORMAT)? == CHANNELS_FIRST;
        ensure!(!has_channels_first, Unsupported, "the model has its channels first");
        let mut tensors = Tensors {
            first: self.model.tensors.len(),
            progress: Vec::new(),
            foreign: Vec::new(),
            blockwise: Vec::new(),
        };
        for tensor in tensor_tables {
            let tensor = tensor?;
            let (def, foreign) = self.tensor(tensor)?;
            let blockwise = if foreign.is_none() { Blockwise::read(tensor)? } else { None };
            let foreign = foreign.or(blockwise.map(|_| "blockwise quantization"));
            tensors.blockwise.push(blockwise);
            let is_stored = def.role != Role::Computed || foreign.is_some();
            tensors.progress.push(if is_stored { Progress::Stored } else { Progress::Unset });
            tensors.foreign.push(foreign);
            self.model.add_tensor(def)?;
        }
        self.tensors.push(tensors.first..self.model.tensors.len());
        let (inputs, outputs) =
            (tensors.required(table, subgraph::INPUTS)?, tensors.required(table, subgraph::OUTPUTS)?);
        for &input in &inputs {
            tensors.write(&mut self.model.tensors, input)?;
        }
        let mut missing = Missing::default();
        let mut nodes = Vec::new();
        for (position, node) in node_tables.enumerate() {
            let read = self.node(node?, position, &mut tensors, &mut missing);
            nodes.extend(read.map_err(|error| error.at(&format_args!("node {position}")))?);
        }
        for &output in &outputs {
            tensors.read(&self.model.tensors, output)?;
        }
        let mut foreign_port = None;
        for name in inputs.iter().chain(&outputs).filter_map(|tensor| tensors.foreign[tensor - tensors.first]) {
            match name {
                LIST | STRING => foreign_port = Some(name),
                _ => missing.add(format_args!("inputs and outputs of type {name}")),
            }
        }
        self.foreign_ports.push(foreign_port);
        self.model.add_subgraph(nodes, [inputs, outputs], missing).map(drop)
    }

    /// Gives the model's nodes for one of the file's.
    fn node(
        &mut self,
        table: Table,
        position: usize,
        tensors: &mut Tensors,
        missing: &mut Missing,
    ) -> Result<Vec<Node>> {
        let code = table.index(operator::OPCODE_INDEX)?;
        let (mut inputs, outputs) =
            (tensors.optional(table, operator::INPUTS)?, tensors.required(table, operator::OUTPUTS)?);
        let row = match self.operators.get(code) {
            Some(Ok(row)) => *row,
            Some(Err(name)) => {
                missing.add(format_args!("{name}"));
                // An accelerator's operator has its own rules, such as scratch inputs that nothing writes.
                outputs.iter().for_each(|&output| tensors.progress[output - tensors.first] = Progress::InUse);
                return Ok(Vec::new());
            }
            None => bail!(InvalidModel, "there is no operator code {code}: the file has {}", self.operators.len()),
        };
        let blockwise = tensors.add_scales(&self.model.tensors, row.name, &mut inputs)?;
        for &input in inputs.iter().flatten() {
            tensors.read(&self.model.tensors, input)?;
        }
        for &output in &outputs {
            tensors.write(&mut self.model.tensors, output)?;
        }
        let operands = inputs.iter().flatten().filter(|&&input| Some(input) != blockwise).chain(&outputs);
        if let Some(name) = operands
            .filter_map(|tensor| tensors.foreign[tensor - tensors.first])
            .find(|name| !takes_foreign(row.name, name))
        {
            missing.add(format_args!("{} on {name}", row.name));
        } else if let Some(&Some(typed)) = inputs.get(usize::from(row.typed)) {
            check_type(row.name, row.native | row.widened, &self.model.tensors[typed].ty, missing);
        }
        let options = Options::read(table, row.options)?;
        let intermediates = tensors.required(table, operator::INTERMEDIATES)?;
        self.make_nodes(row, position, (inputs, outputs), options, intermediates)
    }
}
