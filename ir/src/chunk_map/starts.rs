//! The sparse form of a chunk map, which stores only where each interval starts.

use std::{collections::BTreeMap, ops::Range};

/// Up to this many starts, moving the rest of an array is quicker than changing a B-tree.
const MAX_STARTS_IN_ARRAY: usize = if cfg!(test) { 6 } else { 512 };

/// Each start begins an interval that lasts until the next. Chunks before the first start have
/// the default value, and neighbouring intervals have different values.
#[derive(Clone)]
pub enum Starts<V> {
    /// The starts are in rising order.
    Array(Vec<(u64, V)>),
    Tree(BTreeMap<u64, V>),
}

impl<V: Copy + Default + PartialEq> Starts<V> {
    pub const EMPTY: Starts<V> = Starts::Array(Vec::new());

    pub fn count(&self) -> usize {
        match self {
            Starts::Array(starts) => starts.len(),
            Starts::Tree(starts) => starts.len(),
        }
    }

    /// Returns the value of the first of `chunks`, and the end of those that share it.
    #[inline]
    pub fn first_value(&self, chunks: Range<u64>) -> (V, u64) {
        let Range { start, mut end } = chunks;
        match self {
            Starts::Array(starts) => {
                let next = starts.partition_point(|&(other, _)| other <= start);
                if let Some(&(next_start, _)) = starts.get(next) {
                    end = end.min(next_start);
                }
                (value_after(starts[..next].last().copied()), end)
            }
            Starts::Tree(starts) => {
                // Most reads are of one chunk, and those need no second search.
                if end - start > 1
                    && let Some((&next_start, _)) = starts.range(start + 1..end).next()
                {
                    end = next_start;
                }
                (value_before_in_tree(starts, start + 1), end)
            }
        }
    }

    pub fn set(&mut self, chunks: Range<u64>, value: V) {
        match self {
            Starts::Array(starts) => {
                set_in_array(starts, chunks, value);
                if starts.len() > MAX_STARTS_IN_ARRAY {
                    *self = Starts::Tree(starts.iter().copied().collect());
                }
            }
            Starts::Tree(starts) => set_in_tree(starts, chunks, value),
        }
    }
}

fn value_after<V: Copy + Default>(start: Option<(u64, V)>) -> V {
    start.map_or(V::default(), |(_, value)| value)
}

fn set_in_array<V: Copy + Default + PartialEq>(
    starts: &mut Vec<(u64, V)>,
    chunks: Range<u64>,
    value: V,
) {
    let first = starts.partition_point(|&(start, _)| start < chunks.start);
    let is_overwritten = |&&(start, _): &&(u64, V)| start <= chunks.end;
    let end = first + starts[first..].iter().take_while(is_overwritten).count();
    let before = value_after(starts[..first].last().copied());
    let after = value_after(starts[..end].last().copied());

    let both = [(chunks.start, value), (chunks.end, after)];
    let needed = usize::from(before == value)..1 + usize::from(after != value);
    starts.splice(first..end, both[needed].iter().copied());
}

/// Returns the value of the last chunk before `chunk`.
fn value_before_in_tree<V: Copy + Default>(starts: &BTreeMap<u64, V>, chunk: u64) -> V {
    let last_start = starts.range(..chunk).next_back();
    last_start.map_or(V::default(), |(_, &value)| value)
}

fn set_in_tree<V: Copy + Default + PartialEq>(
    starts: &mut BTreeMap<u64, V>,
    chunks: Range<u64>,
    value: V,
) {
    let before = value_before_in_tree(starts, chunks.start);
    let overwritten = starts.extract_if(chunks.start..=chunks.end, |_, _| true);
    // The iterator removes only the keys that it has yielded, so it has to be run to its end.
    let after = overwritten.last().map_or(before, |(_, value)| value);
    if before != value {
        starts.insert(chunks.start, value);
    }
    if after != value {
        starts.insert(chunks.end, after);
    }
}
