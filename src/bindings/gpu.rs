//! js/gpu/wasm.ts declares what this exports.

use super::model::{array, describe};
use crate::error::{Error, Kind, Result};
use crate::format::Model;
use crate::gpu::image::{Texels, painter, reader};
use crate::gpu::{Dispatch, Place, Precision, Step, Target, Weight, WeightIds, compile};
use crate::memory::Budget;
use crate::tensor::{DType, TensorType};
use js_sys::Uint8Array;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

fn numbers(values: &mut dyn Iterator<Item = f64>) -> JsValue {
    array(&mut values.map(JsValue::from))
}

/// A buffer's index, or -1 less a weight's.
fn place_number(place: &Place) -> f64 {
    match *place {
        Place::Buffer(index) => index as f64,
        Place::Weight(index) => -1.0 - index as f64,
    }
}

fn ports(ports: &[(TensorType, Place)]) -> JsValue {
    array(&mut ports.iter().map(|(ty, place)| {
        array(&mut [place_number(place).into(), numbers(&mut ty.shape.iter().map(|&dim| dim as f64))].into_iter())
    }))
}

#[wasm_bindgen]
pub struct RawGpuModel {
    model: Model,
    budget: Rc<Budget>,
    target: Target,
    ids: WeightIds,
    /// Those of the last program.
    weights: Vec<Weight>,
}

#[wasm_bindgen]
impl RawGpuModel {
    pub fn load(
        file: Uint8Array,
        memory_limit: usize,
        precision: usize,
        buffer_bytes: f64,
        bindings: usize,
        workgroups: usize,
        is_software: bool,
    ) -> Result<RawGpuModel> {
        let budget = Budget::new(memory_limit);
        let model = budget.enforce(|| Model::parse(Box::new(file))).map_err(Error::blame_model)?;
        let precision = [Precision::Full, Precision::Packed, Precision::Native][precision];
        let target = Target { precision, buffer_bytes: buffer_bytes as u64, bindings, workgroups, is_software };
        Ok(RawGpuModel { model, budget, target, ids: WeightIds::default(), weights: Vec::new() })
    }

    pub fn describe(&self) -> JsValue {
        describe(&self.model)
    }

    /// `dims` holds the dimensions of each input in turn. Without them, the declared ones are taken.
    pub fn compile(&mut self, signature: usize, dims: Option<Vec<usize>>) -> Result<JsValue> {
        let RawGpuModel { model, budget, target, ids, .. } = self;
        let mut given = dims.as_deref();
        let declared = model.signatures[signature].inputs.iter().map(|port| &model.tensors[port.tensor].ty.shape[..]);
        let shapes: Vec<&[usize]> =
            declared.map(|own| given.as_mut().and_then(|rest| rest.split_off(..own.len())).unwrap_or(own)).collect();
        let blame = |origin, error| model.at_node(origin, error);
        let program = budget.enforce(|| compile(model.graph(signature, &shapes)?, *target, ids, &blame));
        let program = program.map_err(|error| match error.kind() {
            Kind::Unsupported => error.at(&"WebGPU cannot run this model"),
            _ => error,
        })?;
        let fields = [
            array(&mut program.shaders.iter().map(JsValue::from)),
            numbers(&mut program.buffers.iter().map(|&bytes| bytes as f64)),
            array(&mut program.weights.iter().map(|own| numbers(&mut [own.id as f64, own.bytes as f64].into_iter()))),
            array(&mut program.dispatches.iter().map(|dispatch| self.describe_dispatch(dispatch))),
            ports(&program.inputs),
            ports(&program.outputs),
        ];
        self.weights = program.weights;
        Ok(array(&mut fields.into_iter()))
    }

    /// Fills the bytes of one of the last program's weights.
    pub fn write_weight(&self, index: usize, into: &Uint8Array) -> Result<()> {
        into.copy_from(&self.weights[index].contents()?);
        Ok(())
    }

    /// A shader between a tensor and a texture.
    pub fn image_shader(dtype: usize, texels: usize, draws: bool) -> Result<String> {
        (if draws { painter } else { reader })(DType::ALL[dtype], Texels::ALL[texels])
    }
}

impl RawGpuModel {
    fn describe_dispatch(&self, dispatch: &Dispatch) -> JsValue {
        let Step { origin, kernel, work } = dispatch.step;
        let (op, name) = self.model.describe(origin).unwrap_or((kernel, ""));
        let place = self.model.at_node(origin, crate::error!(InvalidInput, ""));
        let step = [name.into(), op.into(), kernel.into(), (work as f64).into(), place.message().into()];
        let fields = [
            dispatch.shader.into(),
            numbers(&mut dispatch.parameters.iter().map(|&word| word.into())),
            numbers(&mut dispatch.bindings.iter().map(place_number)),
            numbers(&mut dispatch.workgroups.iter().map(|&count| count as f64)),
            array(&mut step.into_iter()),
        ];
        array(&mut fields.into_iter())
    }
}
