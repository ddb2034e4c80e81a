//! What the tiles for `Arithmetic::Shorts` read besides the panels.

use super::PANEL;
use bytemuck::cast_slice;

/// The most steps in a span.
pub const MAX_SPAN: usize = 16;

/// A further step, with what did not fit in one of a panel's: the index of its run, its byte offset in that run of
/// the data, and its weights.
pub type Excess = [u32; 2 + PANEL];

/// The indices of a panel's first span and first excess.
pub type PanelStart = [u32; 2];

/// How to sum each panel so that nothing overflows 16 bits, whatever the data.
#[derive(Clone, Copy, Default)]
pub struct ShortSums<'a> {
    /// From the first panel to use, and for the end of the last.
    pub starts: &'a [PanelStart],
    /// A span is consecutive steps of one run, whose sums fit. These are their lengths, panel by panel.
    pub spans: &'a [u8],
    pub excesses: &'a [Excess],
}

impl<'a> ShortSums<'a> {
    /// From the bytes of the starts of so many `panels`, followed by the excesses and then the spans.
    pub fn read(bytes: &'a [u8], panels: usize, first_panel: usize) -> Self {
        let (starts, rest) = bytes.split_at((panels + 1) * size_of::<PanelStart>());
        let starts: &[PanelStart] = cast_slice(starts);
        let (excesses, spans) = rest.split_at(starts[panels][1] as usize * size_of::<Excess>());
        ShortSums { starts: &starts[first_panel..], spans, excesses: cast_slice(excesses) }
    }

    /// Asserts that the excesses of the first `panels` lie inside `runs` of `steps`.
    pub(super) fn check_excesses(&self, panels: usize, runs: usize, steps: usize) {
        for starts in self.starts[..=panels].windows(2) {
            for &[run, offset, ..] in &self.excesses[starts[0][1] as usize..starts[1][1] as usize] {
                assert!((run as usize) < runs && offset as usize <= 4 * (steps - 1));
            }
        }
    }

    /// Asserts that the spans of each of the first `panels` make up `runs` of `steps`, and gives the most that one has.
    pub(super) fn check_spans(&self, panels: usize, runs: usize, steps: usize) -> usize {
        let mut most = 0;
        for starts in self.starts[..=panels].windows(2) {
            let spans = &self.spans[starts[0][0] as usize..starts[1][0] as usize];
            let mut lengths = spans.iter().map(|&len| usize::from(len));
            for _ in 0..runs {
                let mut done = 0;
                while done < steps {
                    done += lengths.next().filter(|len| (1..=MAX_SPAN).contains(len)).expect("a span");
                }
                assert!(done == steps);
            }
            most = most.max(spans.len());
        }
        most
    }
}
