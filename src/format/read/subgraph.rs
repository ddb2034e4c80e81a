//! Reads a subgraph, and checks that each of its tensors is written once, before it is read.

use super::flatbuffer::Table;
use super::{Options, Parser};
use crate::error::Result;
use crate::format::model::{NodeDef, Role, Subgraph};
use crate::format::table::{Row, Schema};
use crate::format::{MAX_NODES, MAX_TENSORS};
use crate::{bail, ensure};
use std::cell::Cell;

/// The inputs, or the outputs, of a node or a subgraph.
pub const MAX_PORTS: usize = 4096;

/// The tensors of the subgraph being read.
struct Scope {
    first: usize,
    /// For each one, the name of its type if that is not supported.
    foreign: Vec<Option<&'static str>>,
}

impl Scope {
    fn optional(&self, table: Table, field: usize) -> Result<Vec<Option<usize>>> {
        let (indices, count) = (table.ints(field)?, self.foreign.len());
        let listed = indices.len();
        ensure!(listed <= MAX_PORTS, LimitExceeded, "a list of {listed} tensors is above the limit of {MAX_PORTS}");
        let mut tensors = Vec::new();
        for index in indices {
            ensure!((-1..count as i32).contains(&index), InvalidModel, "there is no tensor {index} among {count}");
            tensors.push(usize::try_from(index).ok().map(|index| self.first + index));
        }
        Ok(tensors)
    }

    fn required(&self, table: Table, field: usize) -> Result<Vec<usize>> {
        let mut tensors = Vec::new();
        for tensor in self.optional(table, field)? {
            let Some(tensor) = tensor else { bail!(InvalidModel, "a tensor that is needed is marked as absent") };
            tensors.push(tensor);
        }
        Ok(tensors)
    }
}

impl Parser<'_> {
    pub(super) fn subgraph(&mut self, table: Table) -> Result<()> {
        let (tensors, nodes) = (table.tables(0)?, table.tables(3)?);
        let (first, first_node) = (self.model.tensors.len(), self.model.nodes.len());
        ensure!(
            first + tensors.len() <= MAX_TENSORS
                && (first_node + nodes.len()).max(self.model.subgraphs.len()) <= MAX_NODES,
            LimitExceeded,
            "the model is above the limit of {MAX_NODES} nodes or {MAX_TENSORS} tensors"
        );
        // Early Circle files could declare NCHW, in a byte where TFLite has an index for debugging.
        ensure!(!self.circle || table.number(5, 1)? != 1, Unsupported, "the model has its channels first");
        let mut scope = Scope { first, foreign: Vec::new() };
        for tensor in tensors {
            scope.foreign.push(self.tensor(tensor?)?);
        }
        self.tensors.push(first..self.model.tensors.len());
        let (inputs, outputs) = (scope.required(table, 1)?, scope.required(table, 2)?);
        for &input in &inputs {
            self.write(input)?;
        }
        for (index, node) in nodes.enumerate() {
            self.node(node?, &scope).map_err(|error| error.at(&format_args!("node {index}")))?;
        }
        for &output in &outputs {
            self.read(output, usize::MAX)?;
        }
        for &tensor in inputs.iter().chain(&outputs) {
            if let Some(name) = scope.foreign[tensor - first] {
                self.missing.add(format_args!("inputs and outputs of type {name}"));
            }
        }
        self.model.subgraphs.push(Subgraph { nodes: first_node..self.model.nodes.len(), inputs, outputs });
        Ok(())
    }

    fn node(&mut self, table: Table, scope: &Scope) -> Result<()> {
        let (code, number) = (table.index(0)?, self.model.nodes.len());
        let (inputs, outputs) = (scope.optional(table, 1)?, scope.required(table, 2)?);
        let row = match self.operators.get(code) {
            Some(Ok(row)) => *row,
            Some(Err(name)) => {
                self.missing.add(format_args!("{name}"));
                // An accelerator's operator has its own rules, such as scratch inputs that nothing writes.
                outputs.iter().for_each(|&output| self.model.tensors[output].role = Role::Computed);
                return Ok(());
            }
            None => bail!(InvalidModel, "there is no operator code {code}: the file has {}", self.operators.len()),
        };
        for &input in inputs.iter().flatten() {
            self.read(input, number)?;
        }
        for &output in &outputs {
            self.write(output)?;
        }
        let mut operands = inputs.iter().flatten().chain(&outputs);
        let foreign = operands.find_map(|tensor| scope.foreign[tensor - scope.first]);
        let typed = inputs.get(usize::from(row.typed)).copied().flatten();
        match (foreign, typed.map(|tensor| &self.model.tensors[tensor].ty)) {
            (Some(name), _) => self.missing.add(format_args!("{} on {name}", row.name)),
            (None, Some(ty)) => self.missing.check(row, ty),
            (None, None) => {}
        }
        let (options, intermediates) = (self.options(table, row)?, scope.required(table, 8)?);
        let settled = Cell::new(0);
        self.model.nodes.push(NodeDef {
            row,
            inputs,
            outputs,
            intermediates,
            options,
            folded: false,
            settled,
            state: 0,
        });
        Ok(())
    }

    fn options(&self, node: Table, row: &Row) -> Result<Options> {
        let (field, tag, widths) = match row.options {
            Schema::None => return Ok(Options::default()),
            Schema::First(tag, widths) => (3, tag, widths),
            Schema::Second(tag, widths) => (11, tag, widths),
            Schema::Custom => {
                let range = match node.number(9, 8)? {
                    0 | 1 => node.vector(5, 1)?,
                    offset => self.reader.range(offset, node.number(10, 8)?)?,
                };
                return Ok(Options::custom(self.reader.bytes(range)?));
            }
        };
        // As in LiteRT, options of another operator count as none.
        if node.number(field, 1)? == tag.into() {
            Options::read(node.table(field + 1)?, widths)
        } else {
            Ok(Options::default())
        }
    }

    fn read(&mut self, tensor: usize, node: usize) -> Result<()> {
        let tensor = &mut self.model.tensors[tensor];
        ensure!(tensor.role != Role::Unset, InvalidModel, "{tensor} has no data, and no earlier node writes it");
        tensor.needed_until = node.saturating_add(1);
        Ok(())
    }

    fn write(&mut self, tensor: usize) -> Result<()> {
        let tensor = &mut self.model.tensors[tensor];
        let fresh = tensor.role != Role::Computed && tensor.needed_until == 0;
        ensure!(fresh, InvalidModel, "{tensor} is written twice, or after it is read");
        tensor.role = Role::Computed;
        Ok(())
    }
}
