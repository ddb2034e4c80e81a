//! A binary heap of indices, under any order. It is also the engine's one sort, which needs no memory of its own.

/// Whether the first index comes strictly before the second.
pub type Order<'a> = dyn Fn(usize, usize) -> bool + 'a;

/// Arranges the items so that the last in the order is first.
pub fn build(items: &mut [u32], before: &Order) {
    (0..items.len() / 2).rev().for_each(|at| sift_down(items, at, before));
}

/// Restores the heap after the item at `at` has changed to one that comes earlier.
pub fn sift_down(items: &mut [u32], mut at: usize, before: &Order) {
    while let mut child = 2 * at + 1
        && child < items.len()
    {
        if child + 1 < items.len() && before(items[child] as usize, items[child + 1] as usize) {
            child += 1;
        }
        if !before(items[at] as usize, items[child] as usize) {
            return;
        }
        items.swap(at, child);
        at = child;
    }
}

/// Moves the heap's first item to its end, and gives the heap of the others.
pub fn pop<'a>(items: &'a mut [u32], before: &Order) -> &'a mut [u32] {
    let last = items.len() - 1;
    items.swap(0, last);
    sift_down(&mut items[..last], 0, before);
    &mut items[..last]
}

/// Turns a heap into a sorted list.
pub fn sort(mut items: &mut [u32], before: &Order) {
    while items.len() > 1 {
        items = pop(items, before);
    }
}

/// A bound on the comparisons that one item costs in a heap of `len`.
pub fn steps(len: usize) -> u64 {
    2 * u64::from(len.max(1).ilog2()) + 2
}
