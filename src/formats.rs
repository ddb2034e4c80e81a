//! Chooses the reader for a file.

use crate::error::Result;
use crate::model::{File, Model, Reader};
use crate::{bail, onnx, tflite};
use std::hint::black_box;

/// Reads and checks all but the weights, which stay in the file until they are needed.
pub fn read(file: Box<dyn File>) -> Result<Model> {
    let reader = Reader::new(file);
    let mut start = [0; 8];
    reader.read(0, &mut start)?;
    let mut model = match start {
        _ if tflite::recognizes(&start) => tflite::read(&reader)?,
        // Through a pointer, so that a build can move this reader to a side module: see scripts/bindgen/src/split.rs.
        _ if onnx::recognizes(&start) => black_box(onnx::read as fn(_) -> _)(&reader)?,
        _ => bail!(InvalidModel, "this is not a .tflite, .circle or .onnx file: it starts as none of them does"),
    };
    model.link()?;
    Ok(model)
}
