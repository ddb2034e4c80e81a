//! Finds which packed file holds the labels of each output. JS unpacks it.

use super::parser::Parser;
use crate::error::Result;
use crate::tflite::flatbuffer::Table;
use crate::tflite::schema::{associated_file, metadata, model, model_metadata, subgraph_metadata, tensor_metadata};

/// The kinds of associated file that name the indices along an axis, and a tensor's values.
const LABELS: [u8; 2] = [2, 3];

impl Parser<'_> {
    pub(super) fn label_files(&mut self) -> Result<()> {
        for entry in self.root.tables(model::METADATA)? {
            let entry = entry?;
            if entry.text(metadata::NAME)? != "TFLITE_METADATA" {
                continue;
            }
            let root = Table::at(self.reader, self.buffer(entry.index(metadata::BUFFER)?)?.start)?;
            let main = root.tables(model_metadata::SUBGRAPH_METADATA)?.get(0, "subgraph")?;
            let described = main.tables(subgraph_metadata::OUTPUT_TENSOR_METADATA)?;
            for (output, tensor) in self.model.signatures[0].outputs.iter_mut().zip(described) {
                for file in tensor?.tables(tensor_metadata::ASSOCIATED_FILES)? {
                    let file = file?;
                    // Translations follow the first.
                    if output.labels.is_none() && LABELS.contains(&file.byte(associated_file::TYPE)?) {
                        output.labels = Some(file.text(associated_file::NAME)?);
                    }
                }
            }
        }
        Ok(())
    }
}
