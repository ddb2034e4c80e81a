//! The cache of plans, which drops the least recently used first.

/// How much a `Cache` may keep.
#[derive(Clone, Copy)]
pub struct Capacity {
    pub entries: usize,
    pub bytes: usize,
}

/// An entry is a plan with whatever its owner knows it by. There are few, so a search compares them in turn.
pub struct Cache<T> {
    /// Each with the bytes that it holds. The most recently used is last.
    entries: Vec<(T, usize)>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Cache { entries: Vec::new() }
    }
}

impl<T> Cache<T> {
    /// The most recently used entry that `matches`, which becomes the `latest`. Allocates nothing.
    pub fn find(&mut self, mut matches: impl FnMut(&T) -> bool) -> Option<&mut T> {
        let found = self.entries.iter().rposition(|(entry, _)| matches(entry))?;
        for index in found + 1..self.entries.len() {
            self.entries.swap(index - 1, index);
        }
        self.latest_mut()
    }

    /// Adds an entry that holds `bytes`, and drops older ones until all fit. The new one stays even if it is too large.
    pub fn insert(&mut self, entry: T, bytes: usize, capacity: Capacity) -> &mut T {
        self.shrink_to(Capacity {
            entries: capacity.entries.saturating_sub(1),
            bytes: capacity.bytes.saturating_sub(bytes),
        });
        self.entries.push((entry, bytes));
        self.latest_mut().expect("it was just added")
    }

    /// Drops the least recently used entries until the rest fit.
    pub fn shrink_to(&mut self, capacity: Capacity) {
        while self.entries.len() > capacity.entries || self.bytes() > capacity.bytes {
            self.entries.remove(0);
        }
    }

    /// The entry that was last found or inserted.
    pub fn latest(&self) -> Option<&T> {
        self.entries.last().map(|(entry, _)| entry)
    }

    pub fn latest_mut(&mut self) -> Option<&mut T> {
        self.entries.last_mut().map(|(entry, _)| entry)
    }

    /// From the most recently used to the least.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().rev().map(|(entry, _)| entry)
    }

    /// What the entries hold together.
    pub fn bytes(&self) -> usize {
        self.entries.iter().fold(0, |total, (_, bytes)| total.saturating_add(*bytes))
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
