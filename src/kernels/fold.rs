//! Folds a window of taps into one value for each channel: the loop of both reduction and pooling.
//!
//! Many taps are folded in halves, so that the error of a sum grows with the logarithm of its length.

use super::binary::{Function, of_integers};
use super::runs::{copy_bytes, copy_run};
use super::{cast, double, integer};
use crate::pool;
use crate::simd::{F32x4, I16x8, I32x4, U8x16};
use crate::tensor::DType;
use bytemuck::{Pod, cast_slice_mut, pod_read_unaligned};

/// The taps that are folded in one loop. The sum of that many bytes fits 16 bits.
pub const MAX_FLAT_TAPS: usize = 128;
/// With fewer channels than this, neighbouring taps are taken as more channels, to fill the vectors.
const FEW_CHANNELS: usize = 8;
/// Room for 31 and then 7 partial results for each of so few channels.
const SPARE_WORDS: usize = 38 * FEW_CHANNELS;

/// Strides are in elements. The channels of a tap lie together.
#[derive(Clone, Copy)]
pub struct Taps {
    pub rows: usize,
    pub row_stride: usize,
    pub columns: usize,
    pub column_stride: usize,
}

impl Taps {
    pub fn line(columns: usize, column_stride: usize) -> Self {
        Taps { rows: 1, row_stride: 0, columns, column_stride }
    }
}

/// A `flip` is bits to invert before and after, which makes a minimum of a maximum, or signed bytes unsigned.
#[derive(Clone, Copy)]
pub enum Fold {
    Sum,
    SumOfSquares,
    Product,
    /// NaN wins.
    Max {
        flip: i32,
    },
    /// Passes over NaN.
    MaxOfNumbers,
    WordSum,
    WordProduct,
    WordMax {
        flip: i32,
    },
    HalfMax {
        flip: i16,
    },
    ByteMax {
        flip: u8,
    },
    /// Gives floats.
    ByteSum {
        flip: u8,
        zero_point: i32,
    },
    /// Gives 64 bits.
    Integers {
        function: Function,
        dtype: DType,
    },
}

/// Calls `task(pixel, first_channel, to, spare)` on runs of channels that cover `to`, on all threads.
pub fn for_channels(to: &mut [u8], channels: usize, width: usize, taps: usize, task: &ChannelTask) {
    let unit = if channels.is_multiple_of(16) { 16 } else { channels };
    pool::for_rows(to, unit * width, taps.max(1).saturating_mul(unit), &|first, mut to| {
        let (mut pixel, mut channel, mut spare) =
            (first * unit / channels, first * unit % channels, [0u64; SPARE_WORDS]);
        while !to.is_empty() {
            let (own, rest) = to.split_at_mut(to.len().min((channels - channel) * width));
            task(pixel, channel, own, cast_slice_mut(&mut spare));
            (pixel, channel, to) = (pixel + 1, 0, rest);
        }
    });
}

pub type ChannelTask<'a> = dyn Fn(usize, usize, &mut [u8], &mut [u8]) + Sync + 'a;

impl Fold {
    /// The bytes in an element that it reads, and in one that it writes.
    pub fn widths(self) -> [usize; 2] {
        match self {
            Fold::ByteMax { .. } => [1, 1],
            Fold::HalfMax { .. } => [2, 2],
            Fold::ByteSum { .. } => [1, 4],
            Fold::Integers { dtype, .. } => [dtype.size(), 8],
            _ => [4, 4],
        }
    }

    /// The fold that joins partial results of this one.
    pub fn of_partials(self) -> Fold {
        match self {
            Fold::SumOfSquares | Fold::ByteSum { .. } => Fold::Sum,
            Fold::Integers { function, dtype } if dtype.size() < 8 => Fold::Integers { function, dtype: DType::I64 },
            _ => self,
        }
    }

    /// `from` starts at the first channel of the first tap. `spare` comes from `for_channels`.
    pub fn run(self, from: &[u8], mut taps: Taps, to: &mut [u8], spare: &mut [u8]) {
        if taps.row_stride == taps.columns.wrapping_mul(taps.column_stride) {
            taps = Taps::line(taps.rows * taps.columns, taps.column_stride);
        }
        let [width, to_width] = self.widths();
        let channels = taps.column_stride;
        if taps.rows != 1 || taps.columns < 16 || channels >= FEW_CHANNELS || channels * to_width != to.len() {
            return self.fold(from, taps, to);
        }
        let group = if taps.columns < 64 { 4 } else { 16 };
        let (groups, left) = (taps.columns / group, taps.columns % group);
        let (partials, spare) = spare.split_at_mut((group + left) * to.len());
        let (grouped, single) = partials.split_at_mut(group * to.len());
        self.fold(from, Taps::line(groups, group * channels), grouped);
        self.fold(&from[groups * group * channels * width..], Taps::line(1, 0), single);
        self.of_partials().run(partials, Taps::line(group + left, channels), to, spare);
    }

    fn fold(self, from: &[u8], taps: Taps, to: &mut [u8]) {
        if taps.rows * taps.columns <= MAX_FLAT_TAPS {
            self.fold_flat(from, taps, to)
        } else {
            self.fold_halves(from, taps, to)
        }
    }

    #[inline(never)]
    fn fold_halves(self, from: &[u8], taps: Taps, to: &mut [u8]) {
        /// Each level of the recursion keeps a block on the stack.
        const BLOCK_BYTES: usize = 512;
        let [width, to_width] = self.widths();
        let mut first = taps;
        let mut second = taps;
        let offset = if taps.rows > 1 {
            (first.rows, second.rows) = (taps.rows / 2, taps.rows.div_ceil(2));
            first.rows * taps.row_stride
        } else {
            (first.columns, second.columns) = (taps.columns / 2, taps.columns.div_ceil(2));
            first.columns * taps.column_stride
        };
        let mut halves = [0u64; 2 * BLOCK_BYTES / 8];
        let halves: &mut [u8] = cast_slice_mut(&mut halves);
        for (block, to) in to.chunks_mut(BLOCK_BYTES).enumerate() {
            let from = &from[block * (BLOCK_BYTES / to_width) * width..];
            self.fold(from, first, &mut halves[..to.len()]);
            self.fold(&from[offset * width..], second, &mut halves[BLOCK_BYTES..][..to.len()]);
            self.of_partials().fold_flat(halves, Taps::line(2, BLOCK_BYTES / to_width), to);
        }
    }

    fn fold_flat(self, from: &[u8], taps: Taps, to: &mut [u8]) {
        self.fold_windows(from, taps, [to.len().max(1), 0], to)
    }

    /// Folds a window of at most `MAX_FLAT_TAPS` taps for each pixel of `to`. `strides` are the bytes from one pixel to
    /// the next, in `to` and in `from`. Only a fold that keeps the element's width takes more than one pixel.
    pub fn fold_windows(self, from: &[u8], taps: Taps, strides: [usize; 2], to: &mut [u8]) {
        self.dispatch(from, taps, strides, false, to)
    }

    /// Whether `fold_rows` takes rows of this length.
    pub fn takes_rows(self, len: usize) -> bool {
        /// Beyond this, a sum of bytes could leave 31 bits.
        const MAX_BYTE_SUM: usize = 1 << 22;
        match self {
            Fold::Integers { .. } => true,
            Fold::ByteSum { .. } => (16..MAX_BYTE_SUM).contains(&len),
            _ => len * self.widths()[0] >= 16,
        }
    }

    /// Folds consecutive rows of `len` elements, one for each element of `to`. A float sum is not taken by halves.
    pub fn fold_rows(self, from: &[u8], len: usize, to: &mut [u8]) {
        let [width, to_width] = self.widths();
        self.dispatch(from, Taps::line(len, 1), [to_width, len * width], true, to)
    }

    fn dispatch(self, from: &[u8], taps: Taps, strides: [usize; 2], is_along_rows: bool, to: &mut [u8]) {
        let width = self.widths()[0];
        let flat = FlatFold {
            from,
            is_along_rows,
            strides,
            taps: Taps {
                row_stride: taps.row_stride.wrapping_mul(width),
                column_stride: taps.column_stride.wrapping_mul(width),
                ..taps
            },
        };
        let float = F32x4::from_bits;
        let bits = |value: f32| value.to_bits() as i32;
        match self {
            Fold::Sum => flat.words::<true>(0, 0, to, |sum, x| (float(sum) + float(x)).to_bits()),
            Fold::SumOfSquares => {
                flat.words::<false>(0, 0, to, |sum, x| float(x).mul_add(float(x), float(sum)).to_bits())
            }
            Fold::Product => flat.words::<false>(bits(1.0), 0, to, |product, x| (float(product) * float(x)).to_bits()),
            Fold::Max { flip } => {
                flat.words::<true>(bits(f32::NEG_INFINITY), flip, to, |max, x| float(max).maximum(float(x)).to_bits())
            }
            Fold::MaxOfNumbers => {
                flat.words::<true>(bits(f32::NEG_INFINITY), 0, to, |max, x| float(max).at_least(float(x)).to_bits())
            }
            Fold::WordSum => flat.words::<false>(0, 0, to, |sum, x| sum + x),
            Fold::WordProduct => flat.words::<false>(1, 0, to, |product, x| product * x),
            Fold::WordMax { flip } => flat.words::<false>(i32::MIN, flip, to, I32x4::max),
            Fold::HalfMax { flip } => {
                flat.words::<false>(bytemuck::cast([i16::MIN; 2]), bytemuck::cast([flip; 2]), to, |max, x| {
                    max.to_halves().max(x.to_halves()).to_words()
                })
            }
            Fold::ByteMax { flip } => flat.words::<true>(0, i32::from_ne_bytes([flip; 4]), to, |max, x| {
                max.to_bytes().max(x.to_bytes()).to_words()
            }),
            Fold::ByteSum { flip, zero_point } => flat.byte_sums(flip, zero_point, to),
            Fold::Integers { function, dtype } => flat.integers(function, dtype, to),
        }
    }
}

/// Taps with strides in bytes.
struct FlatFold<'a> {
    from: &'a [u8],
    taps: Taps,
    strides: [usize; 2],
    /// Whether the taps are neighbouring elements, so that a vector's lanes are folded into one.
    is_along_rows: bool,
}

/// Runs the body with `$at` at each tap's place for the channel at `$first`.
macro_rules! for_taps {
    ($flat:ident, $first:expr, |$at:ident| $body:expr) => {
        let Taps { rows, row_stride, columns, column_stride } = $flat.taps;
        let mut row_start = $first;
        for _ in 0..rows {
            let mut $at: usize = row_start;
            for _ in 0..columns {
                $body;
                $at = $at.wrapping_add(column_stride);
            }
            row_start = row_start.wrapping_add(row_stride);
        }
    };
}

impl FlatFold<'_> {
    /// `WIDE` adds loops that take four vectors and two at once.
    #[inline(always)]
    fn words<const WIDE: bool>(&self, identity: i32, flip: i32, to: &mut [u8], step: impl Fn(I32x4, I32x4) -> I32x4) {
        let identity = I32x4::splat(identity);
        let flip = I32x4::splat(flip);
        if self.is_along_rows {
            return self.rows(identity, flip, to, step);
        }
        let mut first = 0usize;
        for to in to.chunks_mut(self.strides[0]) {
            let mut done = 0;
            while WIDE && let Some(to) = to[done..].first_chunk_mut::<64>() {
                let (mut a, mut b, mut c, mut d) = (identity, identity, identity, identity);
                for_taps!(self, first + done, |at| {
                    let tap: &[u8; 64] = self.from[at..].first_chunk().unwrap();
                    a = step(a, U8x16::load_at(tap, 0).to_words() ^ flip);
                    b = step(b, U8x16::load_at(tap, 16).to_words() ^ flip);
                    c = step(c, U8x16::load_at(tap, 32).to_words() ^ flip);
                    d = step(d, U8x16::load_at(tap, 48).to_words() ^ flip);
                });
                (a ^ flip).to_bytes().store_at(to, 0);
                (b ^ flip).to_bytes().store_at(to, 16);
                (c ^ flip).to_bytes().store_at(to, 32);
                (d ^ flip).to_bytes().store_at(to, 48);
                done += 64;
            }
            if WIDE && let Some(to) = to[done..].first_chunk_mut::<32>() {
                let (mut a, mut b) = (identity, identity);
                for_taps!(self, first + done, |at| {
                    let tap: &[u8; 32] = self.from[at..].first_chunk().unwrap();
                    a = step(a, U8x16::load_at(tap, 0).to_words() ^ flip);
                    b = step(b, U8x16::load_at(tap, 16).to_words() ^ flip);
                });
                (a ^ flip).to_bytes().store_at(to, 0);
                (b ^ flip).to_bytes().store_at(to, 16);
                done += 32;
            }
            while done < to.len() {
                let mut result = identity;
                for_taps!(self, first + done, |at| result =
                    step(result, U8x16::load_padded(self.from, at).to_words() ^ flip));
                store_first((result ^ flip).to_bytes(), &mut to[done..]);
                done += 16;
            }
            first = first.wrapping_add(self.strides[1]);
        }
    }

    #[inline(always)]
    fn rows(&self, identity: I32x4, flip: I32x4, to: &mut [u8], step: impl Fn(I32x4, I32x4) -> I32x4) {
        let [width, row_bytes] = self.strides;
        // The last vector overlaps its neighbour, in which these lanes are counted.
        let counted = U8x16::indices().min(U8x16::splat(15 - row_bytes as u8 % 16)).equal(U8x16::indices()).to_words();
        for (to, row) in to.chunks_exact_mut(width).zip(self.from.chunks_exact(row_bytes)) {
            let mut result = I32x4::select(counted, identity, U8x16::load_at(row, row_bytes - 16).to_words() ^ flip);
            for vector in row.as_chunks().0 {
                result = step(result, U8x16::load(vector).to_words() ^ flip);
            }
            // Each lane meets those that differ from it in one bit of the index.
            let mut bit = 8;
            while usize::from(bit) >= width {
                result = step(result, result.to_bytes().swizzle(U8x16::indices() ^ U8x16::splat(bit)).to_words());
                bit /= 2;
            }
            copy_run(&(result ^ flip).to_array()[0].to_le_bytes(), to);
        }
    }

    fn byte_sums(&self, flip: u8, zero_point: i32, to: &mut [u8]) {
        if self.is_along_rows {
            let zeros = self.taps.columns as i32 * (zero_point + i32::from(flip));
            let rows = cast_slice_mut::<u8, f32>(to).iter_mut().zip(self.from.chunks_exact(self.strides[1]));
            return rows.for_each(|(to, row)| *to = (integer::sum_bytes(row, flip) - zeros) as f32);
        }
        let zeros = I32x4::splat((self.taps.rows * self.taps.columns) as i32 * (zero_point + i32::from(flip)));
        let real = |[low, high]: [I32x4; 2]| [(low - zeros).to_f32().to_bits(), (high - zeros).to_f32().to_bits()];
        let flip = U8x16::splat(flip);
        for (block, to) in to.chunks_mut(64).enumerate() {
            let (mut low, mut high) = (I16x8::splat(0), I16x8::splat(0));
            for_taps!(self, 16 * block, |at| {
                let halves = (U8x16::load_padded(self.from, at) ^ flip).widen();
                (low, high) = (low + halves[0], high + halves[1]);
            });
            let mut sums = [0; 16];
            cast::store_words(real(low.widen()), real(high.widen()), &mut sums);
            copy_bytes(&bytemuck::cast_slice(&sums)[..to.len()], to);
        }
    }

    fn integers(&self, function: Function, dtype: DType, to: &mut [u8]) {
        let identity = match function {
            Function::Maximum if dtype == DType::F64 => double::to_bits(f64::NEG_INFINITY),
            Function::Minimum if dtype == DType::F64 => double::to_bits(f64::INFINITY),
            Function::Mul if dtype == DType::F64 => double::to_bits(1.0),
            Function::Maximum => integer::range(dtype)[0],
            Function::Minimum => integer::range(dtype)[1],
            _ => (function == Function::Mul).into(),
        };
        match (dtype, function) {
            (DType::I32, Function::Add) => self.singly(identity, to, |sum, x: i32| sum + i64::from(x)),
            (DType::I64, Function::Add) => self.singly(identity, to, i64::wrapping_add),
            (DType::I64, Function::Maximum) => self.singly(identity, to, i64::max),
            (DType::I64, Function::Minimum) => self.singly(identity, to, i64::min),
            (DType::I64, Function::Mul) => self.singly(identity, to, i64::wrapping_mul),
            _ => {
                let stride = if self.is_along_rows { self.strides[1] } else { dtype.size() };
                integer::fill(DType::I64, to, &|index| {
                    let mut result = identity;
                    for_taps!(self, index * stride, |at| {
                        result = of_integers(function, dtype, result, integer::read(dtype, &self.from[at..], 0))
                    });
                    result
                })
            }
        }
    }

    #[inline(always)]
    fn singly<T: Pod>(&self, identity: i64, to: &mut [u8], step: impl Fn(i64, T) -> i64) {
        let stride = if self.is_along_rows { self.strides[1] } else { size_of::<T>() };
        for (index, to) in to.as_chunks_mut().0.iter_mut().enumerate() {
            let mut result = identity;
            for_taps!(self, index * stride, |at| result =
                step(result, pod_read_unaligned(&self.from[at..][..size_of::<T>()])));
            *to = result.to_le_bytes();
        }
    }
}

/// Stores as much of the vector as fits.
#[inline(never)]
fn store_first(vector: U8x16, to: &mut [u8]) {
    if let Some(to) = to.first_chunk_mut() {
        vector.store(to);
    } else if let Ok(to) = <&mut [u8; 4]>::try_from(&mut *to) {
        *to = vector.to_words().to_array()[0].to_le_bytes();
    } else {
        copy_bytes(&vector.to_array()[..to.len()], to);
    }
}
