//! Reads how each input is normalized, and which packed file holds the labels of each output. JS unpacks that.

use super::parser::Parser;
use crate::error::Result;
use crate::model::Normalization;
use crate::tflite::flatbuffer::Table;
use crate::tflite::schema::{
    associated_file, metadata, model, model_metadata, normalization_options, process_unit, subgraph_metadata,
    tensor_metadata,
};

/// The kinds of associated file that name the indices along an axis, and a tensor's values.
const LABELS: [u8; 2] = [2, 3];
/// The tag of such options in a process unit.
const NORMALIZATION: u8 = 1;

impl Parser<'_> {
    pub(super) fn metadata(&mut self) -> Result<()> {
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
            let described = main.tables(subgraph_metadata::INPUT_TENSOR_METADATA)?;
            for (input, tensor) in self.model.signatures[0].inputs.iter_mut().zip(described) {
                input.normalization = normalization(tensor?)?;
            }
        }
        Ok(())
    }
}

fn normalization(tensor: Table) -> Result<Option<Normalization>> {
    for unit in tensor.tables(tensor_metadata::PROCESS_UNITS)? {
        let unit = unit?;
        if unit.byte(process_unit::OPTIONS_TYPE)? == NORMALIZATION {
            let options = unit.table(process_unit::OPTIONS)?;
            // An image has at most four channels.
            let floats = |bits: Vec<i32>| bits.iter().take(4).map(|&bits| f32::from_bits(bits as u32)).collect();
            let mean = floats(options.ints(normalization_options::MEAN)?);
            return Ok(Some(Normalization { mean, std: floats(options.ints(normalization_options::STD)?) }));
        }
    }
    Ok(None)
}
