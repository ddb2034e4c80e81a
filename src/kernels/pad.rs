use super::runs::{Filler, copy_run, run_work};
use crate::pool;
use crate::tensor::MAX_RANK;

/// What lies beyond the input's edge.
pub enum Border {
    Constant(Filler),
    /// The input backwards, from the element `skip` places inside the edge.
    Mirror {
        skip: usize,
    },
}

#[derive(Clone, Copy)]
struct PaddedAxis {
    len: usize,
    before: usize,
    after: usize,
}

impl PaddedAxis {
    fn padded_len(&self) -> usize {
        self.before + self.len + self.after
    }

    /// The input's index for an index of the output.
    #[inline]
    fn source(&self, at: usize, border: &Border) -> Option<usize> {
        let inside = at.wrapping_sub(self.before);
        match border {
            _ if inside < self.len => Some(inside),
            Border::Constant(_) => None,
            Border::Mirror { skip } if at < self.before => Some(self.before - 1 - at + skip),
            Border::Mirror { skip } => Some(self.len - 1 - (inside - self.len) - skip),
        }
    }
}

/// Pads a tensor of `dims` whose elements are `width` bytes.
pub fn pad(from: &[u8], dims: &[usize], edges: &[[usize; 2]], width: usize, border: &Border, to: &mut [u8]) {
    // Unpadded neighbours become one axis, and those at the end become part of the element.
    let padded_rank = edges.iter().rposition(|edge| *edge != [0, 0]).map_or(0, |axis| axis + 1);
    let width = width * dims[padded_rank..].iter().product::<usize>();
    let (mut axes, mut rank) = ([PaddedAxis { len: 1, before: 0, after: 0 }; MAX_RANK + 2], 2);
    for (&len, &[before, after]) in dims.iter().zip(&edges[..padded_rank]) {
        let last = &mut axes[rank - 1];
        if before + after == 0 && last.before + last.after == 0 {
            last.len *= len;
        } else {
            (axes[rank], rank) = (PaddedAxis { len, before, after }, rank + 1);
        }
    }
    let (outer, rows, columns) = (&axes[..rank - 2], axes[rank - 2], axes[rank - 1]);
    let from_bytes = columns.len * width;
    let row_bytes = columns.padded_len() * width;
    pool::for_rows(to, row_bytes, run_work(row_bytes) + 8, &|first, to| {
        let (mut plane, mut row) = (first / rows.padded_len(), first % rows.padded_len());
        let mut source_plane = locate(outer, plane, border);
        for to in to.chunks_exact_mut(row_bytes) {
            if row == rows.padded_len() {
                (plane, row) = (plane + 1, 0);
                source_plane = locate(outer, plane, border);
            }
            let source = source_plane.zip(rows.source(row, border));
            let from = source.map(|(plane, row)| &from[(plane * rows.len + row) * from_bytes..][..from_bytes]);
            pad_row(from, &columns, width, border, to);
            row += 1;
        }
    });
}

/// The input's flat index for a flat index of the output.
fn locate(axes: &[PaddedAxis], mut at: usize, border: &Border) -> Option<usize> {
    let (mut source, mut stride) = (0, 1);
    for axis in axes.iter().rev() {
        source += axis.source(at % axis.padded_len(), border)? * stride;
        (at, stride) = (at / axis.padded_len(), stride * axis.len);
    }
    Some(source)
}

#[inline(always)]
fn pad_row(from: Option<&[u8]>, columns: &PaddedAxis, width: usize, border: &Border, to: &mut [u8]) {
    let start = columns.before * width;
    let end = (columns.before + columns.len) * width;
    match (from, border) {
        (None, Border::Constant(filler)) => return filler.fill(to),
        (_, Border::Constant(filler)) => {
            if start > 0 {
                filler.fill(&mut to[..start]);
            }
            filler.fill(&mut to[end..]);
        }
        (_, Border::Mirror { .. }) => {
            for column in (0..columns.before).chain(columns.before + columns.len..columns.padded_len()) {
                let source = columns.source(column, border).unwrap_or(0);
                copy_run(&from.unwrap_or_default()[source * width..], &mut to[column * width..][..width]);
            }
        }
    }
    copy_run(from.unwrap_or_default(), &mut to[start..end]);
}
