//! Places values in one block of memory, so that those which are never alive together share it.

use super::Graph;
use crate::ensure;
use crate::error::Result;
use crate::memory::MAX_BYTES;
use std::ops::Range;

/// For each value, the index of the last node that reads or writes it; `usize::MAX` for an output of the graph.
pub fn last_uses(graph: &Graph) -> Vec<usize> {
    let mut last = vec![0; graph.values.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        node.inputs.iter().chain(&node.outputs).for_each(|tensor| last[tensor.id] = index);
    }
    graph.outputs.iter().for_each(|output| last[output.id] = usize::MAX);
    last
}

/// Hands out ranges in the order of execution. It takes the lowest gap that fits, which is the likeliest to be in cache.
pub struct Arena {
    alignment: usize,
    size: usize,
    /// Sorted, and never adjacent.
    gaps: Vec<Range<usize>>,
}

impl Arena {
    pub fn new(alignment: usize) -> Self {
        Arena { alignment, size: 0, gaps: Vec::new() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn take(&mut self, len: usize) -> Result<Range<usize>> {
        if len == 0 {
            return Ok(0..0);
        }
        let padded = len.min(MAX_BYTES).next_multiple_of(self.alignment);
        let fitting = self.gaps.iter().position(|gap| gap.len() >= padded || gap.end == self.size);
        let start = fitting.map_or(self.size, |index| self.gaps[index].start);
        let total = start as u64 + len.max(padded) as u64;
        ensure!(
            total <= MAX_BYTES as u64,
            LimitExceeded,
            "{total} bytes of working memory are above the limit of 2 GiB"
        );
        if let Some(index) = fitting {
            self.gaps[index].start += padded;
            if self.gaps[index].is_empty() {
                self.gaps.remove(index);
            }
        }
        self.size = self.size.max(start + padded);
        Ok(start..start + len)
    }

    pub fn give_back(&mut self, range: &Range<usize>) {
        if range.is_empty() {
            return;
        }
        let mut gap = range.start..range.end.next_multiple_of(self.alignment);
        let index = self.gaps.partition_point(|other| other.start < gap.start);
        if self.gaps.get(index).is_some_and(|next| next.start == gap.end) {
            gap.end = self.gaps.remove(index).end;
        }
        match self.gaps[..index].last_mut() {
            Some(previous) if previous.end == gap.start => previous.end = gap.end,
            _ => self.gaps.insert(index, gap),
        }
    }
}
