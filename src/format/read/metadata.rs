//! Finds which packed file holds the labels of each output. JS unpacks it.

use super::Parser;
use super::flatbuffer::Table;
use crate::error::Result;

/// The kinds of associated file that name the indices along an axis, and a tensor's values.
const LABELS: [u64; 2] = [2, 3];

impl Parser<'_> {
    pub(super) fn label_files(&mut self, root: Table) -> Result<()> {
        for entry in root.tables(6)? {
            let entry = entry?;
            if entry.text(0)? != "TFLITE_METADATA" {
                continue;
            }
            let metadata = self.reader.table(self.buffer(entry.index(1)?)?.start)?;
            let described = metadata.tables(3)?.get(0, "subgraph")?.tables(3)?;
            for (output, tensor) in self.model.signatures[0].outputs.iter_mut().zip(described) {
                for file in tensor?.tables(6)? {
                    let file = file?;
                    // Translations follow the first.
                    if output.labels.is_empty() && LABELS.contains(&file.number(2, 1)?) {
                        output.labels = file.text(0)?;
                    }
                }
            }
        }
        Ok(())
    }
}
