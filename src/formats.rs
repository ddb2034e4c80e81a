//! Chooses the reader for a file.

use crate::error::Result;
use crate::model::{File, Model, Reader};
use crate::{bail, tflite};

/// Reads and checks all but the weights, which stay in the file until they are needed.
pub fn read(file: Box<dyn File>) -> Result<Model> {
    let reader = Reader::new(file);
    let mut start = [0; 8];
    reader.read(0, &mut start)?;
    let mut model = match start {
        _ if tflite::recognizes(&start) => tflite::read(&reader)?,
        _ => bail!(InvalidModel, "this is not a .tflite or .circle file: bytes 4 to 7 are neither TFL3 nor CIR0"),
    };
    model.link()?;
    Ok(model)
}
