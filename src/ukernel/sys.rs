//! The C tiles' entry points. Their structs are documented in finish.h, gemm.h and depthwise.c.

#[repr(C)]
pub struct Finish {
    pub start: *const u32,
    pub scale: *const f32,
    pub offset: *const f32,
    pub slopes: *const f32,
    pub min: f32,
    pub max: f32,
    pub has_min: bool,
    pub has_max: bool,
    pub store: u32,
}

#[repr(C)]
pub struct Gemm {
    pub data: *const u8,
    pub data_rows: *const u32,
    pub out_rows: *const u32,
    pub rows: usize,
    pub tall_rows: usize,
    pub runs: *const [u32; 2],
    pub run_count: usize,
    pub steps: usize,
    pub weights: *const u8,
    pub panel_bytes: usize,
    pub columns: usize,
    pub widened: *mut u8,
    pub zero_points: [i16; 2],
    pub ahead: *const u8,
    pub ahead_stride: usize,
    pub ahead_step: usize,
    pub out: *mut u8,
    pub residual: *const u8,
    pub row_terms: *const i32,
    pub column_terms: *const i32,
    pub row_scales: *const f32,
    pub finish: Finish,
}

#[repr(C)]
pub struct Depthwise {
    pub plane: *const f32,
    pub step: usize,
    pub row_step: usize,
    pub runs: [*const [u32; 2]; 4],
    pub weights: *const f32,
    pub window_bytes: usize,
    pub channels: usize,
    pub out: *mut u8,
    pub out_step: usize,
    pub width: usize,
    pub rows: usize,
    pub finish: Finish,
}

unsafe extern "C" {
    pub fn whippet_gemm_float_down(call: &Gemm);
    pub fn whippet_gemm_float_across(call: &Gemm);
    pub fn whippet_gemm_narrow(call: &Gemm);
    pub fn whippet_gemm_pairs_down(call: &Gemm);
    pub fn whippet_gemm_pairs_across(call: &Gemm);

    pub fn whippet_depthwise_stride1(call: &Depthwise);
    pub fn whippet_depthwise_stride2(call: &Depthwise);
    pub fn whippet_depthwise_any_stride(call: &Depthwise);
}

#[cfg(any(target_feature = "relaxed-simd", not(target_arch = "wasm32")))]
unsafe extern "C" {
    pub fn whippet_gemm_quads_down(call: &Gemm);
    pub fn whippet_gemm_quads_across(call: &Gemm);
    pub fn whippet_dot_quads(weights: &[i8; 16], data: &[u8; 16]) -> i32;
}

#[cfg(not(target_arch = "wasm32"))]
unsafe extern "C" {
    pub static mut whippet_emulated_dot: i32;
}
