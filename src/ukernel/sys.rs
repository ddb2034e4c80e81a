//! The C tiles' entry points and their structs. The C documents each field, and asserts the same layouts.

use bytemuck::{Pod, Zeroable};
use std::mem::offset_of;

/// The columns in a panel of packed weights: two vectors, so that six rows of sums fit in x86's registers.
pub const PANEL: usize = 8;

/// A place or a size, in words as wide as a pointer and then in bytes.
const fn at(words: usize, bytes: usize) -> usize {
    words * size_of::<usize>() + bytes
}

/// Defines C structs, each with its size and its fields' offsets.
macro_rules! structs {
    ($(#[size($size:expr)] struct $name:ident { $($field:ident: $type:ty = $offset:expr,)* })*) => {$(
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        const _: () = assert!(size_of::<$name>() == $size $(&& offset_of!($name, $field) == $offset)*);
    )*};
}

/// A stretch of a sum that is contiguous in both the data and the weights: its byte offsets in them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Run {
    pub data: u32,
    pub weights: u32,
}

const _: () = assert!(size_of::<Run>() == 8 && offset_of!(Run, weights) == 4);

// SAFETY: it is two integers, without padding.
unsafe impl Zeroable for Run {}
// SAFETY: as above.
unsafe impl Pod for Run {}

structs! {
    #[size(at(7, 16))]
    struct Epilogue {
        start: *const u32 = at(0, 0),
        column_terms: *const i32 = at(1, 0),
        affine: *const f32 = at(2, 0),
        affine_end: *const f32 = at(3, 0),
        vector_bytes: usize = at(4, 0),
        residual: *const u8 = at(5, 0),
        slopes: *const f32 = at(6, 0),
        min: f32 = at(7, 0),
        max: f32 = at(7, 4),
        has_min: bool = at(7, 8),
        has_max: bool = at(7, 9),
        slopes_by_abs: bool = at(7, 10),
        store: u32 = at(7, 12),
    }

    #[size(at(12, 16))]
    struct Destination {
        out: *mut u8 = at(0, 0),
        rows: *const u32 = at(1, 0),
        columns: usize = at(2, 0),
        row_terms: *const i32 = at(3, 0),
        row_scales: *const f32 = at(4, 0),
        epilogue: Epilogue = at(5, 0),
    }

    #[size(at(29, 16))]
    struct Gemm {
        data: *const u8 = at(0, 0),
        data_rows: *const u32 = at(1, 0),
        rows: usize = at(2, 0),
        tall_rows: usize = at(3, 0),
        runs: *const Run = at(4, 0),
        run_count: usize = at(5, 0),
        steps: usize = at(6, 0),
        weights: *const u8 = at(7, 0),
        panel_bytes: usize = at(8, 0),
        widened: *mut u8 = at(9, 0),
        zero_points: [i16; 2] = at(10, 0),
        prefetch: *const u8 = at(11, 0),
        prefetch_panel_stride: usize = at(12, 0),
        prefetch_stride: usize = at(13, 0),
        starts: *const [u32; 2] = at(14, 0),
        spans: *const u8 = at(15, 0),
        excesses: *const [u32; 10] = at(16, 0),
        to: Destination = at(17, 0),
    }

    #[size(at(18, 16))]
    struct Sparse {
        blocks: *const u8 = at(0, 0),
        rows: usize = at(1, 0),
        depth: usize = at(2, 0),
        terms: *const [u16; 3] = at(3, 0),
        starts: *const u32 = at(4, 0),
        starts_per_slice: usize = at(5, 0),
        to: Destination = at(6, 0),
    }

    #[size(at(29, 16))]
    struct Winograd {
        image: *const u8 = at(0, 0),
        pixel_bytes: usize = at(1, 0),
        row_bytes: usize = at(2, 0),
        corners: *const u32 = at(3, 0),
        patches: usize = at(4, 0),
        tall_patches: usize = at(5, 0),
        padded_patches: usize = at(6, 0),
        weights: *const u8 = at(7, 0),
        weights_end: *const u8 = at(8, 0),
        panel_bytes: usize = at(9, 0),
        zero_points: [i16; 2] = at(10, 0),
        prefetch_stride: usize = at(11, 0),
        data: *mut u8 = at(12, 0),
        point_stride: usize = at(13, 0),
        patch_stride: usize = at(14, 0),
        filter: *mut u8 = at(15, 0),
        sums: *mut u8 = at(16, 0),
        to: Destination = at(17, 0),
    }

    #[size(at(21, 16))]
    struct Depthwise {
        plane: *const f32 = at(0, 0),
        stride: usize = at(1, 0),
        row_stride: usize = at(2, 0),
        runs: *const Run = at(3, 0),
        runs_of_two: *const Run = at(4, 0),
        single_taps: *const Run = at(5, 0),
        runs_end: *const Run = at(6, 0),
        weights: *const f32 = at(7, 0),
        window_bytes: usize = at(8, 0),
        channels: usize = at(9, 0),
        out: *mut u8 = at(10, 0),
        out_stride: usize = at(11, 0),
        width: usize = at(12, 0),
        rows: usize = at(13, 0),
        epilogue: Epilogue = at(14, 0),
    }

    #[size(at(23, 16))]
    struct Blocks {
        data: *const u8 = at(0, 0),
        row_bytes: usize = at(1, 0),
        rows: usize = at(2, 0),
        weights: *const u8 = at(3, 0),
        scales: *const u8 = at(4, 0),
        zero_points: *const u8 = at(5, 0),
        bits: usize = at(6, 0),
        blocks: usize = at(7, 0),
        block_steps: usize = at(8, 0),
        group_steps: usize = at(9, 0),
        widened: *mut u8 = at(10, 0),
        to: Destination = at(11, 0),
    }

    #[size(at(8, 0))]
    struct Attend {
        rows: *const f32 = at(0, 0),
        stride: usize = at(1, 0),
        count: usize = at(2, 0),
        vectors: usize = at(3, 0),
        queries: *mut f32 = at(4, 0),
        query_count: usize = at(5, 0),
        scores: *mut f32 = at(6, 0),
        score_stride: usize = at(7, 0),
    }
}

unsafe extern "C" {
    pub fn whippet_gemm_float(call: &Gemm);
    pub fn whippet_shallow_float(call: &Gemm);
    pub fn whippet_gemv_float(call: &Gemm);
    pub fn whippet_gemm_few_columns(call: &Gemm);
    pub fn whippet_gemm_pairs(call: &Gemm);
    pub fn whippet_shallow_pairs(call: &Gemm);
    pub fn whippet_gemv_pairs(call: &Gemm);

    pub fn whippet_sparse_blocks(data: *const u8, offsets: *const u32, rows: usize, depth: usize, to: *mut u8) -> bool;
    pub fn whippet_sparse(call: &Sparse);

    pub fn whippet_winograd_float(call: &Winograd);
    pub fn whippet_winograd_pairs(call: &Winograd);

    pub fn whippet_depthwise_stride1(call: &Depthwise);
    pub fn whippet_depthwise_stride2(call: &Depthwise);
    pub fn whippet_depthwise_any_stride(call: &Depthwise);
    pub fn whippet_depthwise_slide1(call: &Depthwise);
    pub fn whippet_depthwise_slide2(call: &Depthwise);

    pub fn whippet_blocks_widen(call: &Blocks);
    pub fn whippet_blocks_gemv_float(call: &Blocks);

    pub fn whippet_attend_keys(call: &Attend);
    pub fn whippet_attend_values(call: &Attend);

    pub fn whippet_map_exponential(function: u32, from: *const u8, to: *mut u8, blocks: usize);
    pub fn whippet_map_sine(from: *const u8, to: *mut u8, blocks: usize) -> bool;
    pub fn whippet_exponentiate(scores: *mut [f32; 16], blocks: usize, top: f32) -> f32;

    pub fn whippet_filter_rows(
        rows: *const u8,
        stride: usize,
        table: *const i32,
        fours: usize,
        pixels: usize,
        pairs: *mut [i32; 4],
        pair_stride: usize,
    );
    pub fn whippet_filter_columns(
        pairs: *const [i32; 4],
        pair_stride: usize,
        weights: *const i32,
        count: usize,
        affine: &[[f32; 4]; 2],
        values: *mut f32,
        pitch: usize,
    );
}

#[cfg(all(target_arch = "wasm32", not(target_feature = "relaxed-simd")))]
unsafe extern "C" {
    pub fn whippet_blocks_gemm_pairs(call: &Blocks);
    pub fn whippet_blocks_gemv_pairs(call: &Blocks);
}

#[cfg(any(target_feature = "relaxed-simd", not(target_arch = "wasm32")))]
unsafe extern "C" {
    pub fn whippet_gemm_quads(call: &Gemm);
    pub fn whippet_shallow_quads(call: &Gemm);
    pub fn whippet_gemv_quads(call: &Gemm);
    pub fn whippet_gemm_shorts(call: &Gemm);
    pub fn whippet_gemv_shorts(call: &Gemm);
    pub fn whippet_blocks_gemm_shorts(call: &Blocks);
    pub fn whippet_blocks_gemv_shorts(call: &Blocks);
    pub fn whippet_blocks_gemm_quads(call: &Blocks);
    pub fn whippet_blocks_gemv_quads(call: &Blocks);
    pub fn whippet_dot_quads(weights: &[i8; 16], data: &[u8; 16]) -> i32;
    pub fn whippet_dot_shorts(weights: &[i8; 16], data: &[u8; 16]) -> i32;
}

#[cfg(not(target_arch = "wasm32"))]
unsafe extern "C" {
    pub static mut whippet_emulated_dot: i32;
}
