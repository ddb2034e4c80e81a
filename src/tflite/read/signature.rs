//! Reads a file's signatures.

use super::parser::Parser;
use crate::error::Result;
use crate::model::{MAX_PORTS, Port, Signature};
use crate::tflite::flatbuffer::Tables;
use crate::tflite::schema::{model, signature_def, tensor_map};

impl Parser<'_> {
    pub(super) fn signatures(&mut self) -> Result<()> {
        self.model.set_main(0)?;
        for table in self.root.tables(model::SIGNATURE_DEFS)? {
            let table = table?;
            let key = table.text(signature_def::KEY)?;
            let index = table.index(signature_def::SUBGRAPH_INDEX)?;
            let subgraph = self.model.subgraph(index)?;
            let inputs = self.ports(table.tables(signature_def::INPUTS)?, index, &subgraph.inputs)?;
            let outputs = self.ports(table.tables(signature_def::OUTPUTS)?, index, &subgraph.outputs)?;
            // Tools that edit a graph can leave a signature stale. The model still runs without it.
            if let (Some(inputs), Some(outputs)) = (inputs, outputs)
                && inputs.iter().map(|port| &port.tensor).eq(&subgraph.inputs)
            {
                self.model.signatures.push(Signature { key, subgraph: index, inputs, outputs });
            }
        }
        Ok(())
    }

    /// Gives nothing unless each port is one of the subgraph's `tensors`. The file lists ports in any order, most often
    /// by name, and they take that of the subgraph, which is the one that LiteRT's positional calls use.
    fn ports(&self, maps: Tables, subgraph: usize, tensors: &[usize]) -> Result<Option<Vec<Port>>> {
        let mut ports: Vec<(usize, Port)> = Vec::new();
        for map in maps {
            let map = map?;
            let tensor = self.tensors[subgraph].start.saturating_add(map.index(tensor_map::TENSOR_INDEX)?);
            // A subgraph may give one tensor several times, and each time has a port of its own.
            let named_before = ports.iter().filter(|(_, port)| port.tensor == tensor).count();
            let positions = (0..tensors.len()).filter(|&position| tensors[position] == tensor);
            let Some(position) = positions.take(named_before + 1).last().filter(|_| ports.len() < MAX_PORTS) else {
                return Ok(None);
            };
            let port = Port { name: Some(map.text(tensor_map::NAME)?), tensor, labels: None, normalization: None };
            ports.insert(ports.partition_point(|(other, _)| *other <= position), (position, port));
        }
        Ok(Some(ports.into_iter().map(|(_, port)| port).collect()))
    }
}
