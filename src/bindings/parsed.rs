//! A model between its file and a device.

use super::record::{ToJs, record};
use crate::error::Result;
use crate::formats;
use crate::model::{Declared, File, Model, Port};
use crate::session::BudgetedModel;
use std::ops::Range;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const RAW_FILE: &str = "export interface RawFile {
    readonly size: number;
    read(at: number, into: Uint8Array): void;
    discard(start: number, end: number): void;
}";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "RawFile")]
    pub type RawFile;

    #[wasm_bindgen(method, getter, js_name = size)]
    fn byte_length(this: &RawFile) -> usize;

    #[wasm_bindgen(method, js_name = read)]
    fn read_into(this: &RawFile, at: usize, into: &mut [u8]);

    #[wasm_bindgen(method, js_name = discard)]
    fn discard_between(this: &RawFile, start: usize, end: usize);
}

impl File for RawFile {
    fn size(&self) -> usize {
        self.byte_length()
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        self.read_into(at, into);
    }

    fn discard(&self, range: Range<usize>) {
        self.discard_between(range.start, range.end);
    }
}

record! {
    struct RawQuantization {
        scale: f32,
        zero_point: i32,
    }

    struct RawNormalization {
        mean: Vec<f32>,
        std: Vec<f32>,
    }

    /// An input or an output.
    struct RawPort {
        name: String,
        tensor: usize,
        dtype: String,
        /// With -1 for any length. There is none if any rank will do.
        shape: Option<Vec<i32>>,
        axis_names: Vec<String>,
        quantization: Option<RawQuantization>,
        /// The name of a file that is packed in the model.
        labels: Option<String>,
        /// Of bytes from 0 to 255.
        normalization: Option<RawNormalization>,
    }

    struct RawSignature {
        key: String,
        inputs: Vec<RawPort>,
        outputs: Vec<RawPort>,
        /// Whether Whippet has all that it needs.
        can_run: bool,
    }
}

/// Gives `RawSignature[]`.
pub(super) fn describe(model: &Model) -> JsValue {
    let describe_port = |port: &Port| {
        let def = &model.tensors[port.tensor];
        let normalization = port.normalization.as_ref();
        RawPort {
            name: port.name.as_ref().unwrap_or(&def.name).clone(),
            tensor: port.tensor,
            dtype: def.ty.dtype.name().into(),
            shape: (def.declared == Declared::Shape).then(|| def.dims()),
            axis_names: def.axis_names.clone(),
            quantization: def.quant().map(|quant| RawQuantization { scale: quant.scale, zero_point: quant.zero_point }),
            labels: port.labels.clone(),
            normalization: normalization.map(|own| RawNormalization { mean: own.mean.clone(), std: own.std.clone() }),
        }
    };
    let signatures = model.signatures.iter().map(|signature| RawSignature {
        key: signature.key.clone(),
        inputs: signature.inputs.iter().map(describe_port).collect(),
        outputs: signature.outputs.iter().map(describe_port).collect(),
        can_run: model.subgraphs[signature.subgraph].missing.is_empty(),
    });
    signatures.collect::<Vec<_>>().to_js()
}

/// Loading it on a device uses it up.
#[wasm_bindgen]
pub struct RawParsedModel(pub(super) BudgetedModel);

#[wasm_bindgen]
impl RawParsedModel {
    pub fn parse(file: RawFile, memory_limit: usize) -> Result<RawParsedModel> {
        BudgetedModel::read(memory_limit, || formats::read(Box::new(file))).map(RawParsedModel)
    }

    #[wasm_bindgen(unchecked_return_type = "RawSignature[]")]
    pub fn describe(&self) -> JsValue {
        describe(&self.0.model)
    }

    /// The files of weights that the model names.
    #[wasm_bindgen(unchecked_return_type = "string[]")]
    pub fn external_paths(&self) -> JsValue {
        self.0.model.files[1..].iter().map(|file| file.path.clone()).collect::<Vec<_>>().to_js()
    }

    /// Gives it the file for one of those.
    pub fn attach(&self, index: usize, file: RawFile) {
        self.0.model.files[1 + index].attach(Box::new(file));
    }

    /// With -1 for any length.
    pub fn resize_input(&mut self, tensor: usize, dims: &[i32]) -> Result<()> {
        self.0.model.resize_input(tensor, &dims.iter().map(|&dim| dim.into()).collect::<Vec<_>>())
    }
}
