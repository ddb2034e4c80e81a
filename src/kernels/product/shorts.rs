//! 8-bit products that are summed in 16 bits, on x86 without VNNI.
//!
//! Its dot product of bytes takes twice as many values as that of pairs, but gives 16-bit sums. Trained weights are
//! mostly far below their largest, so a lane can add several steps before any data could overflow it. A pack that is
//! kept is cut into such spans. It takes this form only if they are long enough to gain, and the sums stay exact.
//!
//! The pack has the panels, in the layout of quads and less their zero point, and then what `ShortSums::read` takes.

use super::conversion::Conversion;
use super::panels::{Panels, SUMS_BYTES, run_bytes};
use crate::error::Result;
use crate::memory::Buffer;
use crate::simd::{I16x8, U8x16};
use crate::ukernel::{Arithmetic, Dot, Excess, MAX_SPAN, Machine, PANEL, PanelStart};
use bytemuck::{cast, cast_slice, cast_slice_mut};

/// The most that a lane's positive weights may add up to, or its negative ones. It fits in a signed byte, and 255
/// times it in 16 bits.
const MAX_MASS: u8 = 127;

/// What each costs the tiles, and what a step must cost at most, all told, to be a tenth quicker than in pairs.
const STEP_COST: usize = 10;
const SPAN_COST: usize = 15;
const EXCESS_COST: usize = 30;
const BREAK_EVEN: usize = 18;
/// A matrix is given up once it is behind by the allowance of so many panels, which spares reading the rest.
const PATIENCE: usize = 4;

/// Whether a matrix of weights in this arithmetic may gain.
pub fn may_gain(arithmetic: Arithmetic) -> bool {
    arithmetic == Arithmetic::Pairs && Machine::get().dot == Dot::Saturating
}

fn as_shorts(panels: &Panels) -> Panels {
    Panels { arithmetic: Arithmetic::Shorts, ..*panels }
}

/// What the kernel works on, if the weights have this `pack`. One for shorts is the longer.
pub fn as_packed(conversion: Conversion, panels: Panels, pack: Option<&[u8]>) -> (Conversion, Panels) {
    match pack {
        Some(pack) if panels.may_be_shorts && pack.len() > panels.batch_bytes() => {
            (conversion.to(Arithmetic::Shorts), as_shorts(&panels))
        }
        _ => (conversion, panels),
    }
}

/// The pack for shorts that is made from one for pairs, or else that one.
pub fn if_quicker(panels: &Panels, pairs: Buffer) -> Result<Buffer> {
    let Some([spans, excesses]) = panels.may_be_shorts.then(|| count(panels, &pairs)).flatten() else {
        return Ok(pairs);
    };
    let shorts = as_shorts(panels);
    let starts_bytes = (panels.columns.len.div_ceil(PANEL) + 1) * size_of::<PanelStart>();
    let excess_bytes = excesses * size_of::<Excess>();
    let mut pack = Buffer::new(shorts.batch_bytes() + starts_bytes + excess_bytes + spans)?;
    let (to_panels, rest) = pack.split_at_mut(shorts.batch_bytes());
    let (starts, rest) = rest.split_at_mut(starts_bytes);
    let (excesses, spans) = rest.split_at_mut(excess_bytes);
    let starts: &mut [PanelStart] = cast_slice_mut(starts);
    let mut writer = Writer { spans, excesses: cast_slice_mut(excesses), counts: [0; 2] };
    starts[0] = [0; 2];
    let both = pairs.chunks_exact(panels.panel_bytes()).zip(to_panels.chunks_exact_mut(shorts.panel_bytes()));
    for ((from, to), end) in both.zip(&mut starts[1..]) {
        let (steps, sums) = to.split_at_mut(to.len() - SUMS_BYTES);
        sums.copy_from_slice(&from[from.len() - SUMS_BYTES..]);
        writer.add_panel(panels, from, cast_slice_mut(steps));
        *end = writer.counts.map(|count| count as u32);
    }
    Ok(pack)
}

/// The spans and the excesses, if they are few enough.
fn count(panels: &Panels, pairs: &[u8]) -> Option<[usize; 2]> {
    let allowance = (BREAK_EVEN - STEP_COST) * panels.runs.len * panels.depth.len.div_ceil(4);
    let mut writer = Writer { spans: &mut [], excesses: &mut [], counts: [0; 2] };
    let mut left = 0;
    for panel in pairs.chunks_exact(panels.panel_bytes()) {
        let before = writer.cost();
        writer.add_panel(panels, panel, &mut []);
        left += allowance as i64 - (writer.cost() - before);
        if left < -((PATIENCE * allowance) as i64) {
            return None;
        }
    }
    (left > 0).then_some(writer.counts)
}

/// Counts spans and excesses, and writes those that it has room for.
struct Writer<'a> {
    spans: &'a mut [u8],
    excesses: &'a mut [Excess],
    counts: [usize; 2],
}

impl Writer<'_> {
    fn cost(&self) -> i64 {
        self.counts[0] as i64 * SPAN_COST as i64 + self.counts[1] as i64 * EXCESS_COST as i64
    }

    fn add_panel(&mut self, panels: &Panels, pairs: &[u8], steps: &mut [[u32; PANEL]]) {
        let zero_point = panels.element.packed_zero_point() + 128;
        let bytes = run_bytes(Arithmetic::Pairs, panels.depth.len);
        let mut steps = steps.iter_mut();
        for (run, pairs) in pairs.chunks_exact(bytes.max(1)).take(panels.runs.len).enumerate() {
            let (mut span_mass, mut span) = (Mass::none(), 0);
            for (index, two) in cast_slice::<u8, [u8; 16]>(pairs).chunks(2).enumerate() {
                let mut step = Step::of_pairs(two, zero_point as u8);
                while !step.mass().fits() {
                    self.add_excess([run, 4 * index], step.take_part());
                }
                let mass = step.mass();
                if span == MAX_SPAN || !span_mass.plus(mass).fits() {
                    self.add_span(span);
                    (span_mass, span) = (Mass::none(), 0);
                }
                (span_mass, span) = (span_mass.plus(mass), span + 1);
                if let Some(to) = steps.next() {
                    *to = step.to_quads();
                }
            }
            self.add_span(span);
        }
    }

    fn add_span(&mut self, len: usize) {
        if let Some(to) = self.spans.get_mut(self.counts[0]) {
            *to = len as u8;
        }
        self.counts[0] += 1;
    }

    fn add_excess(&mut self, [run, offset]: [usize; 2], step: Step) {
        if let Some([to_run, to_offset, weights @ ..]) = self.excesses.get_mut(self.counts[1]) {
            (*to_run, *to_offset, *weights) = (run as u32, offset as u32, step.to_quads());
        }
        self.counts[1] += 1;
    }
}

/// The weights of one step, less their zero point: the sizes of the positive and of the negative ones among each
/// column's first two, and then among its last two.
#[derive(Clone, Copy)]
struct Step([U8x16; 4]);

impl Step {
    /// `pairs` has one or two steps of signed bytes, and `zero_point` is that of unsigned ones.
    #[inline(always)]
    fn of_pairs(pairs: &[[u8; 16]], zero_point: u8) -> Step {
        let zero = U8x16::splat(zero_point);
        let unsigned = |at: usize| pairs.get(at).map_or(zero, |bytes| U8x16::load(bytes) ^ U8x16::splat(0x80));
        let (first, last) = (unsigned(0), unsigned(1));
        Step([first.max(zero) - zero, zero - first.min(zero), last.max(zero) - zero, zero - last.min(zero)])
    }

    #[inline(always)]
    fn mass(self) -> Mass {
        let [a, b, c, d] = self.0;
        Mass([a.add_pairs(), b.add_pairs(), c.add_pairs(), d.add_pairs()])
    }

    /// Takes away a part that fits.
    fn take_part(&mut self) -> Step {
        let part = self.0.map(|sizes| sizes.min(U8x16::splat(MAX_MASS / 2)));
        self.0.iter_mut().zip(part).for_each(|(sizes, taken)| *sizes = *sizes - taken);
        Step(part)
    }

    #[inline(always)]
    fn to_quads(self) -> [u32; PANEL] {
        let [a, b, c, d] = self.0;
        let [low, high] = (a - b).to_words().to_halves().interleave((c - d).to_words().to_halves());
        cast([low.to_array(), high.to_array()])
    }
}

/// For each of a tile's sixteen 16-bit lanes, the sum of its positive weights and that of its negative ones' sizes.
#[derive(Clone, Copy)]
struct Mass([I16x8; 4]);

impl Mass {
    #[inline(always)]
    fn none() -> Mass {
        Mass([I16x8::splat(0); 4])
    }

    #[inline(always)]
    fn plus(self, other: Mass) -> Mass {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Mass([a + e, b + f, c + g, d + h])
    }

    #[inline(always)]
    fn fits(self) -> bool {
        let [a, b, c, d] = self.0;
        let most = I16x8::splat(MAX_MASS.into());
        !(a.max(b).max(c.max(d)).max(most) - most).to_words().any()
    }
}
