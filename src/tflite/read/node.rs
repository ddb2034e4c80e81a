//! Makes the model's nodes of a file's: control flow in the model's own terms, and the rest with their lowerings.

use super::parser::Parser;
use crate::error::Result;
use crate::model::{Action, Node, Role, TensorDef};
use crate::tensor::{DType, TensorType};
use crate::tflite::lower::{Operator, search};
use crate::tflite::options::Options;
use crate::tflite::schema::{model, operator, subgraph};
use crate::tflite::table::{Form, Row};
use crate::{bail, ensure};

const MAX_VARIABLES: usize = 4096;

impl Parser<'_> {
    pub(super) fn make_nodes(
        &mut self,
        row: &'static Row,
        position: usize,
        (inputs, outputs): (Vec<Option<usize>>, Vec<usize>),
        options: Options,
        intermediates: Vec<usize>,
    ) -> Result<Vec<Node>> {
        let node = |inputs, outputs, action| Node { name: row.name, position, inputs, outputs, action };
        let lower = match row.form {
            Form::Control(action) => return Ok(vec![node(inputs, outputs, action(&options))]),
            Form::Lowered(lower) => lower,
        };
        let operator = Operator {
            lower,
            typed: row.typed.into(),
            widened: row.widened,
            intermediates,
            state: self.state_of(row, &options)?,
            combiner: self.combiner(&options),
            options,
        };
        let (true, [output, ..]) = (row.is_padded, &outputs[..]) else {
            let action = if row.has_state { Action::Update } else { Action::Compute };
            return Ok(vec![node(inputs, outputs, action(Box::new(operator)))]);
        };
        // The length is known only once the first node has run, so a second one trims the output to it.
        let padded = self.model.add_tensor(self.model.tensors[*output].clone())?;
        let count = self.model.add_tensor(TensorDef::undeclared(String::new()))?;
        let found = node(inputs, [&[padded], &outputs[1..], &[count]].concat(), Action::Compute(Box::new(operator)));
        Ok(vec![found, node(vec![Some(padded), Some(count)], vec![*output], Action::Compute(Box::new(search::Trim)))])
    }

    /// Adds the tensor that a handle names, or that holds a random node's generator.
    fn state_of(&mut self, row: &Row, options: &Options) -> Result<usize> {
        if options.has("seed") {
            let seeds = [options.long_or("seed", 0), options.long_or("seed2", 0)];
            return self.model.add_tensor(TensorDef::generator(row.name, seeds)?);
        }
        let is_table = options.has("table_id");
        let key = if is_table {
            // No container of a variable has this name, which is not UTF-8.
            [vec![0xff], format!("table {}", options.int("table_id")).into()]
        } else if options.has("shared_name") {
            ["container", "shared_name"].map(|name| options.vector(name).to_vec())
        } else {
            return Ok(0);
        };
        if let Some((_, tensor)) = self.variables.iter().find(|(known, _)| *known == key) {
            return Ok(*tensor);
        }
        ensure!(self.variables.len() < MAX_VARIABLES, LimitExceeded, "there are over {MAX_VARIABLES} variables");
        let name = String::from_utf8_lossy(&key[1]).into_owned();
        let tensor = self.model.add_tensor(TensorDef::new(name, TensorType::new(DType::F32, &[])?, Role::Resource))?;
        if is_table {
            self.model.add_tensor(self.model.tensors[tensor].clone())?;
        }
        self.variables.push((key, tensor));
        Ok(tensor)
    }

    /// The operator in the subgraph with which a StableHLO node combines two values, unless that is empty.
    fn combiner(&self, options: &Options) -> Result<Option<&'static str>> {
        if !options.has("body_subgraph") {
            return Ok(None);
        }
        let body = self.root.tables(model::SUBGRAPHS)?.get(options.int("body_subgraph") as usize, "subgraph")?;
        let mut nodes = body.tables(subgraph::OPERATORS)?;
        ensure!(nodes.len() <= 1, Unsupported, "its subgraph may have one node, but has {}", nodes.len());
        let Some(node) = nodes.next() else { return Ok(None) };
        match self.operators.get(node?.index(operator::OPCODE_INDEX)?) {
            Some(Ok(row)) => Ok(Some(row.name)),
            Some(Err(name)) => bail!(Unsupported, "its subgraph cannot be {name}"),
            None => bail!(InvalidModel, "its subgraph has an unknown operator code"),
        }
    }
}
