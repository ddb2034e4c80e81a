//! A picture that JS holds, and how it is to fill an input.

use crate::kernels::image::{Conversion, Placement};
use crate::tensor::DType;
use js_sys::Array;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const RAW_IMAGE: &str = "export interface RawPlacement {
    readonly source: number;
    readonly target: number;
    readonly start: number;
    readonly length: number;
}

export interface RawConversion {
    readonly x: RawPlacement;
    readonly y: RawPlacement;
    readonly channels: number;
    readonly isPlanar: boolean;
    readonly scale: readonly number[];
    readonly offset: readonly number[];
}";

#[wasm_bindgen]
extern "C" {
    type RawPlacement;

    #[wasm_bindgen(method, getter)]
    fn source(this: &RawPlacement) -> usize;

    #[wasm_bindgen(method, getter)]
    fn target(this: &RawPlacement) -> usize;

    #[wasm_bindgen(method, getter)]
    fn start(this: &RawPlacement) -> i32;

    #[wasm_bindgen(method, getter)]
    fn length(this: &RawPlacement) -> usize;

    #[wasm_bindgen(typescript_type = "RawConversion")]
    pub type RawConversion;

    #[wasm_bindgen(method, getter)]
    fn x(this: &RawConversion) -> RawPlacement;

    #[wasm_bindgen(method, getter)]
    fn y(this: &RawConversion) -> RawPlacement;

    #[wasm_bindgen(method, getter)]
    fn channels(this: &RawConversion) -> usize;

    #[wasm_bindgen(method, getter, js_name = isPlanar)]
    fn is_planar(this: &RawConversion) -> bool;

    #[wasm_bindgen(method, getter)]
    fn scale(this: &RawConversion) -> Array;

    #[wasm_bindgen(method, getter)]
    fn offset(this: &RawConversion) -> Array;
}

impl RawConversion {
    pub(super) fn to(&self, dtype: DType) -> Conversion {
        let placement = |raw: RawPlacement| Placement {
            source: raw.source(),
            target: raw.target(),
            start: raw.start(),
            length: raw.length(),
        };
        let lanes = |raw: Array| std::array::from_fn(|lane| raw.get(lane as u32).as_f64().unwrap_or(0.0) as f32);
        Conversion {
            x: placement(self.x()),
            y: placement(self.y()),
            channels: self.channels(),
            is_planar: self.is_planar(),
            scale: lanes(self.scale()),
            offset: lanes(self.offset()),
            dtype,
        }
    }
}
