//! The cache of plans.

use crate::support::test;
use whippet::cpu::{Cache, Capacity};

const CAPACITY: Capacity = Capacity { entries: 3, bytes: 100 };

fn contents(cache: &Cache<char>) -> String {
    cache.iter().collect()
}

#[test]
fn the_least_recently_used_goes_first() {
    let mut cache = Cache::default();
    for entry in "abc".chars() {
        cache.insert(entry, 1, CAPACITY);
    }
    assert_eq!(cache.find(|&entry| entry == 'a'), Some(&mut 'a'));
    assert_eq!(cache.find(|&entry| entry == 'z'), None);
    assert_eq!(contents(&cache), "acb");
    cache.insert('d', 1, CAPACITY);
    assert_eq!(contents(&cache), "dac");
}

#[test]
fn bytes_bound_all_but_the_newest_entry() {
    let mut cache = Cache::default();
    for (entry, bytes, expected) in [('a', 60, "a"), ('b', 40, "ba"), ('c', 1, "cb"), ('d', 500, "d"), ('e', 1, "e")] {
        cache.insert(entry, bytes, CAPACITY);
        assert_eq!(contents(&cache), expected);
    }
    assert_eq!(cache.bytes(), 1);
}
