//! The packed weights of GEMM.

use crate::kernels::copy::{copy_bytes, fill_bytes};
use crate::kernels::integer::sum_bytes;
use crate::pool;
use crate::simd::I32x4;
use crate::tensor::{DType, TensorType};
use crate::ukernel::{Arithmetic, FEW_COLUMNS, PANEL, ShortSums, Weights};
use bytemuck::{cast_slice, cast_slice_mut};

/// A weight's element: float32, or 8 bits with a zero point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    dtype: DType,
    zero_point: i32,
}

impl Element {
    pub fn of(ty: &TensorType) -> Self {
        Element { dtype: ty.dtype, zero_point: ty.quant.map_or(0, |quant| quant.zero_point) }
    }

    /// Integer panels hold signed bytes: this turns a stored byte into one.
    fn flip(self) -> u8 {
        if self.dtype == DType::U8 { 0x80 } else { 0 }
    }

    /// The zero point of the signed bytes in an integer panel.
    pub fn packed_zero_point(self) -> i32 {
        self.zero_point - i32::from(self.flip())
    }

    #[inline]
    pub fn float(self, weight: &[u8], at: usize) -> f32 {
        match self.dtype {
            DType::F32 => cast_slice(weight)[at],
            _ => (i32::from((weight[at] ^ self.flip()) as i8) - self.packed_zero_point()) as f32,
        }
    }
}

/// `len` elements, `stride` elements apart in the weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub len: usize,
    pub stride: usize,
}

/// Matrices cut into panels of eight columns, each stored step by step. A column is `runs` of `depth` values, and each
/// run is padded to whole steps with what the tiles take for zero. An integer panel ends with the sums of its columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Panels {
    pub element: Element,
    pub arithmetic: Arithmetic,
    pub batches: usize,
    pub batch_stride: usize,
    pub runs: Extent,
    pub depth: Extent,
    pub columns: Extent,
    /// Whether each four steps hold a vector for each column instead: see `has_few_columns`.
    pub few_columns: bool,
    /// Whether it is one matrix of floats in one run, whose pack may go on with what `pruned` adds.
    pub may_be_pruned: bool,
    /// Whether it is one matrix of pairs, whose pack `shorts` may turn into one for its own arithmetic.
    pub may_be_shorts: bool,
}

pub(super) const SUMS_BYTES: usize = 4 * PANEL;

pub fn run_bytes(arithmetic: Arithmetic, depth: usize) -> usize {
    depth.div_ceil(arithmetic.values_per_step()).saturating_mul(arithmetic.step_bytes())
}

impl Panels {
    /// Consecutive matrices, whose columns are each one run.
    pub fn matrices(element: Element, arithmetic: Arithmetic, batches: usize, depth: Extent, columns: Extent) -> Self {
        Panels {
            element,
            arithmetic,
            batches,
            batch_stride: depth.len * columns.len,
            runs: Extent { len: 1, stride: 0 },
            depth,
            columns,
            few_columns: Panels::has_few_columns(arithmetic, depth.len, columns.len),
            may_be_pruned: false,
            may_be_shorts: false,
        }
    }

    /// Matrices of floats, in the layout of the GEMM tiles however few their columns.
    pub fn of_floats(batches: usize, batch_stride: usize, depth: Extent, columns: Extent) -> Self {
        let element = Element { dtype: DType::F32, zero_point: 0 };
        Panels {
            batch_stride,
            few_columns: false,
            ..Panels::matrices(element, Arithmetic::Float, batches, depth, columns)
        }
    }

    /// Consecutive columns of 32-bit words, whose bits are only moved.
    pub fn of_words(columns: usize, words: usize) -> Self {
        Panels::of_floats(1, 0, Extent { len: words, stride: 1 }, Extent { len: columns, stride: words })
    }

    /// Whether so few `columns` are better multiplied along the rows. Every run must be a multiple of `channels`.
    pub fn has_few_columns(arithmetic: Arithmetic, channels: usize, columns: usize) -> bool {
        arithmetic == Arithmetic::Float && columns <= FEW_COLUMNS && channels.is_multiple_of(4)
    }

    fn run_bytes(&self) -> usize {
        run_bytes(self.arithmetic, self.depth.len)
    }

    pub fn panel_bytes(&self) -> usize {
        let sums = if self.arithmetic == Arithmetic::Float { 0 } else { SUMS_BYTES };
        self.runs.len.saturating_mul(self.run_bytes()).saturating_add(sums)
    }

    pub fn batch_bytes(&self) -> usize {
        self.columns.len.div_ceil(PANEL).saturating_mul(self.panel_bytes())
    }

    /// One matrix of `packed`, from a column that starts a panel.
    pub fn weights<'a>(&self, packed: &'a [u8], matrix: usize, first_column: usize) -> Weights<'a> {
        let (panel_bytes, count) = (self.panel_bytes(), self.columns.len.div_ceil(PANEL));
        Weights {
            arithmetic: self.arithmetic,
            panels: &packed[(matrix * count + first_column / PANEL) * panel_bytes..],
            panel_bytes,
            zero_point: self.element.packed_zero_point(),
            few_columns: self.few_columns,
            short_sums: match self.arithmetic {
                Arithmetic::Shorts => ShortSums::read(&packed[self.batch_bytes()..], count, first_column / PANEL),
                _ => ShortSums::default(),
            },
        }
    }

    /// Writes the sum of each column of each matrix in `packed`, which holds integers.
    pub fn column_sums(&self, packed: &[u8], sums: &mut [i32]) {
        let wanted = sums.chunks_mut(self.columns.len).take(self.batches).flat_map(|batch| batch.chunks_mut(PANEL));
        for (to, panel) in wanted.zip(packed.chunks_exact(self.panel_bytes())) {
            copy_bytes(&panel[panel.len() - SUMS_BYTES..][..size_of_val(to)], cast_slice_mut(to));
        }
    }

    pub fn fill(&self, weight: &[u8], packed: &mut [u8]) {
        let panel_bytes = self.panel_bytes();
        let per_batch = self.columns.len.div_ceil(PANEL);
        pool::for_rows(packed, panel_bytes, panel_bytes / 4, &|first, panels| {
            for (index, panel) in (first..).zip(panels.chunks_exact_mut(panel_bytes)) {
                let column = index % per_batch * PANEL;
                let start = index / per_batch * self.batch_stride + column * self.columns.stride;
                self.fill_panel(weight, start, PANEL.min(self.columns.len - column), panel);
            }
        });
    }

    fn fill_panel(&self, weight: &[u8], start: usize, columns: usize, panel: &mut [u8]) {
        let is_float = self.arithmetic == Arithmetic::Float;
        let (steps, sums) = panel.split_at_mut(self.runs.len * self.run_bytes());
        if columns < PANEL || !is_float {
            let zero = if self.arithmetic == Arithmetic::Pairs { self.element.packed_zero_point() } else { 0 };
            fill_bytes(&[zero as u8], steps);
            fill_bytes(&[0], sums);
        }
        for (run, to) in steps.chunks_exact_mut(self.run_bytes().max(1)).enumerate() {
            let start = start + run * self.runs.stride;
            if is_float {
                self.fill_floats(weight, start, columns, cast_slice_mut(to));
            } else {
                self.fill_integers(weight, start, to, &mut cast_slice_mut(sums)[..columns]);
            }
        }
    }

    fn fill_floats(&self, weight: &[u8], start: usize, columns: usize, steps: &mut [[i32; PANEL]]) {
        let (depth_stride, column_stride) = (self.depth.stride, self.columns.stride);
        let mut done = 0;
        if self.element.dtype == DType::F32 && columns == PANEL {
            let words = &cast_slice::<u8, i32>(weight)[start..];
            if column_stride == 1 {
                for (step, to) in steps.iter_mut().enumerate() {
                    let from: &[i32; PANEL] = words[step * depth_stride..].first_chunk().unwrap();
                    I32x4::load_at(from, 0).store_at(to, 0);
                    I32x4::load_at(from, 4).store_at(to, 4);
                }
                return;
            } else if depth_stride == 1 {
                done = transpose_steps(cast_slice(words), 4 * column_stride, 0, steps);
            }
        }
        for step in done..steps.len() {
            for column in 0..columns {
                let at =
                    if self.few_columns { (step & !3) * PANEL + 4 * column + step % 4 } else { step * PANEL + column };
                steps.as_flattened_mut()[at] =
                    self.element.float(weight, start + step * depth_stride + column * column_stride).to_bits() as i32;
            }
        }
    }

    fn fill_integers(&self, weight: &[u8], start: usize, steps: &mut [u8], sums: &mut [i32]) {
        let Extent { len, stride: depth_stride } = self.depth;
        let column_stride = self.columns.stride;
        let flip = self.element.flip();
        let per_step = self.arithmetic.values_per_step();
        let mut done = 0;
        if depth_stride == 1 && sums.len() == PANEL {
            let blocks = &mut cast_slice_mut(&mut steps[..len / 4 * 4 * PANEL]);
            done = 4 * transpose_steps(&weight[start..], column_stride, flip, blocks);
            if per_step == 2 {
                blocks[..done / 4].iter_mut().for_each(split_quads);
            }
        }
        for (column, sum) in sums.iter_mut().enumerate() {
            let from = &weight[start + column * column_stride..];
            *sum = sum.wrapping_add(sum_bytes(&from[..done], flip ^ 0x80).wrapping_sub(128 * done as i32));
            for at in done..len {
                let byte = from[at * depth_stride] ^ flip;
                steps[(at & !(per_step - 1)) * PANEL + column * per_step + (at & (per_step - 1))] = byte;
                *sum = sum.wrapping_add(i32::from(byte as i8));
            }
        }
    }
}

/// Fills steps, four at a time, from eight columns of four-byte words that are `column_stride` bytes apart.
/// It gives how many.
fn transpose_steps(from: &[u8], column_stride: usize, flip: u8, steps: &mut [[i32; PANEL]]) -> usize {
    let flip = I32x4::splat(i32::from_ne_bytes([flip; 4]));
    let blocks = steps.as_chunks_mut::<4>().0;
    for half in [0, 4] {
        let column = |index: usize| from[(half + index) * column_stride..].as_chunks::<16>().0;
        let words = |bytes: &[u8; 16]| I32x4::from_array(bytemuck::cast(*bytes)) ^ flip;
        for ((((to, a), b), c), d) in blocks.iter_mut().zip(column(0)).zip(column(1)).zip(column(2)).zip(column(3)) {
            let [a, b, c, d] = I32x4::transpose([words(a), words(b), words(c), words(d)]);
            a.store_at(&mut to[0], half);
            b.store_at(&mut to[1], half);
            c.store_at(&mut to[2], half);
            d.store_at(&mut to[3], half);
        }
    }
    4 * blocks.len()
}

/// Turns a step of four bytes from each column into two steps of two.
fn split_quads(step: &mut [i32; PANEL]) {
    let (left, right) = (I32x4::load_at(step, 0), I32x4::load_at(step, 4));
    let low = |words: I32x4| words.shift_left(16).shift_right(16);
    *step = bytemuck::cast([
        low(left).narrow(low(right)).to_array(),
        left.shift_right(16).narrow(right.shift_right(16)).to_array(),
    ]);
}
