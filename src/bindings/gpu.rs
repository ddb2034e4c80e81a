//! A model's programs for WebGPU. Only the build `gpu` has this.

use super::parsed::{RawParsedModel, describe};
use super::record::{ToJs, record};
use crate::error;
use crate::error::{Kind, Result};
use crate::gpu::image::{Texels, painter, reader};
use crate::gpu::{Dispatch, Place, Precision, Target, Weight, WeightIds, compile};
use crate::model::Model;
use crate::session::Graphs;
use crate::tensor::{DType, TensorType};
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

record! {
    /// An index into a program's buffers, or into its weights.
    struct RawPlace {
        is_weight: bool,
        index: usize,
    }

    /// An input or an output of a program.
    struct RawBuffer {
        index: usize,
        shape: Vec<usize>,
    }

    struct RawWeight {
        id: usize,
        bytes: f64,
    }

    struct RawDispatch {
        shader: usize,
        parameters: Vec<u32>,
        bindings: Vec<RawPlace>,
        workgroups: Vec<usize>,
        /// These four are as in a `RawStep`.
        name: String,
        op: String,
        kernel: String,
        work: f64,
        /// Starts a message about its node: `node 12 (GATHER): `.
        place: String,
    }

    /// See `Program` in src/gpu/mod.rs.
    struct RawProgram {
        shaders: Vec<String>,
        buffers: Vec<f64>,
        weights: Vec<RawWeight>,
        dispatches: Vec<RawDispatch>,
        inputs: Vec<RawBuffer>,
        outputs: Vec<RawBuffer>,
    }
}

fn describe_place(place: &Place) -> RawPlace {
    match *place {
        Place::Buffer(index) => RawPlace { is_weight: false, index },
        Place::Weight(index) => RawPlace { is_weight: true, index },
    }
}

fn describe_port((ty, place): &(TensorType, Place)) -> RawBuffer {
    RawBuffer { index: describe_place(place).index, shape: ty.shape.to_vec() }
}

fn describe_dispatch(model: &Model, dispatch: Dispatch) -> RawDispatch {
    let Dispatch { shader, parameters, bindings, workgroups, step } = dispatch;
    let (op, name) = model.describe(step.origin).unwrap_or((step.kernel, ""));
    RawDispatch {
        shader,
        parameters,
        bindings: bindings.iter().map(describe_place).collect(),
        workgroups: workgroups.into(),
        name: name.into(),
        op: op.into(),
        kernel: step.kernel.into(),
        work: step.work as f64,
        place: model.at_node(step.origin, error!(InvalidInput, "")).message().into(),
    }
}

#[wasm_bindgen]
pub struct RawGpuModel {
    graphs: Graphs,
    target: Target,
    ids: WeightIds,
    /// Those of the last program.
    weights: Vec<Weight>,
}

#[wasm_bindgen]
impl RawGpuModel {
    /// The rest are the fields of `Target`.
    pub fn load(
        parsed: RawParsedModel,
        #[wasm_bindgen(unchecked_param_type = "'Full' | 'Packed' | 'Native'")] precision: &str,
        buffer_bytes: f64,
        bindings: usize,
        workgroups: usize,
        is_software: bool,
    ) -> Result<RawGpuModel> {
        let precision = match precision {
            "Packed" => Precision::Packed,
            "Native" => Precision::Native,
            _ => Precision::Full,
        };
        let target = Target { precision, buffer_bytes: buffer_bytes as u64, bindings, workgroups, is_software };
        Ok(RawGpuModel { graphs: Graphs::new(parsed.0)?, target, ids: WeightIds::default(), weights: Vec::new() })
    }

    #[wasm_bindgen(unchecked_return_type = "RawSignature[]")]
    pub fn describe(&self) -> JsValue {
        describe(self.graphs.model())
    }

    /// `shapes` holds the rank and the dimensions of each input in turn. Without them, the declared ones are taken.
    #[wasm_bindgen(unchecked_return_type = "RawProgram")]
    pub fn compile(&mut self, signature: usize, shapes: Option<Vec<usize>>) -> Result<JsValue> {
        let RawGpuModel { graphs, target, ids, weights } = self;
        let model = graphs.model();
        let declared: Vec<TensorType> =
            model.signatures[signature].inputs.iter().map(|port| model.tensors[port.tensor].ty).collect();
        let mut rest = shapes.as_deref().unwrap_or_default();
        let mut next_shape = || rest.split_off_first().and_then(|&rank| rest.split_off(..rank));
        let shapes: Vec<&[usize]> = declared.iter().map(|ty| next_shape().unwrap_or(&ty.shape)).collect();
        let program = graphs.compile(signature, &shapes, |graph, model| {
            compile(graph, *target, ids, &|origin, error| model.at_node(origin, error))
        });
        let program = program.map_err(|error| match error.kind() {
            Kind::Unsupported => error.at(&"WebGPU cannot run this model"),
            _ => error,
        })?;
        *weights = program.weights;
        let described = RawProgram {
            shaders: program.shaders,
            buffers: program.buffers.iter().map(|&bytes| bytes as f64).collect(),
            weights: weights.iter().map(|weight| RawWeight { id: weight.id, bytes: weight.bytes as f64 }).collect(),
            dispatches: program.dispatches.into_iter().map(|own| describe_dispatch(graphs.model(), own)).collect(),
            inputs: program.inputs.iter().map(describe_port).collect(),
            outputs: program.outputs.iter().map(describe_port).collect(),
        };
        Ok(described.to_js())
    }

    /// Fills the bytes of one of the last program's weights. They are made for this call, and freed after it.
    pub fn write_weight(&self, index: usize, into: &Uint8Array) -> Result<()> {
        into.copy_from(&self.weights[index].contents()?);
        Ok(())
    }

    /// A shader between a tensor and a texture.
    pub fn image_shader(
        dtype: &str,
        #[wasm_bindgen(unchecked_param_type = "'float' | 'sint' | 'uint' | 'external'")] texels: &str,
        draws: bool,
    ) -> Result<String> {
        let known = DType::ALL.into_iter().find(|known| known.name() == dtype);
        let dtype = known.ok_or_else(|| error!(InvalidInput, "unknown dtype {dtype}"))?;
        let texels = match texels {
            "sint" => Texels::Signed,
            "uint" => Texels::Unsigned,
            "external" => Texels::External,
            _ => Texels::Float,
        };
        if draws { painter(dtype, texels) } else { reader(dtype, texels) }
    }
}
