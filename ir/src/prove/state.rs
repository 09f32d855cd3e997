//! The symbolic state of one band: what each chunk of each buffer holds.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{
    group::Group,
    trees::{Trees, Value},
};
use crate::{
    Collective, Content, Place,
    chunk_map::{ChunkMap, Interval},
};

pub struct State {
    pub trees: Trees,
    /// The outputs and temporaries that have been written. Inputs never change, so they are not
    /// here.
    pub buffers: FxHashMap<Place, ChunkMap<Value>>,
    /// For each group, the tree that [`Value::RESULT`] stands for at each chunk. An entry is set
    /// once and never changes.
    pub results: Vec<ChunkMap<Value>>,
}

impl State {
    pub fn new(collective: &Collective) -> State {
        let largest_group = collective.groups.iter().map(Vec::len).max();
        State {
            trees: Trees::new(largest_group.unwrap_or(0)),
            buffers: FxHashMap::default(),
            results: vec![ChunkMap::EMPTY; collective.groups.len()],
        }
    }

    #[inline]
    pub fn buffer(&self, place: Place) -> &ChunkMap<Value> {
        static NEVER_WRITTEN: ChunkMap<Value> = ChunkMap::EMPTY;
        self.buffers.get(&place).unwrap_or(&NEVER_WRITTEN)
    }

    /// Whether `value` has a leaf for every member, provided that it has no leaf twice.
    #[inline]
    pub fn has_enough_leaves(&self, group: &Group, value: Value) -> bool {
        self.trees.leaf_count(value) as usize >= group.size()
    }

    /// `value` must have been written, and be of a collective that reduces.
    pub fn content(&self, group: &Group, value: Value) -> Content {
        match value {
            Value::RESULT => Content::Result,
            tree => Content::of(self.trees.leaf_count(tree) as usize, group.size()),
        }
    }

    /// Takes note of a tree that holds every contribution once, and returns what to store for the
    /// first interval of `chunks`.
    ///
    /// The first such tree of a chunk becomes its result, and is stored as [`Value::RESULT`]. In a
    /// ring every chunk has another tree, so without this the finished chunks could never merge
    /// into one interval. A later tree that differs from the result is stored as itself.
    #[inline]
    pub fn record_complete(
        &mut self,
        group: &Group,
        chunks: Range<u64>,
        tree: Value,
        chunk_count: u64,
    ) -> Interval<Value> {
        let results = &mut self.results[group.index];
        let mut interval = results.first_interval(chunks);
        if interval.value == Value::UNWRITTEN {
            results.set(interval.chunks(), tree, chunk_count);
            interval.value = Value::RESULT;
        } else if interval.value == tree {
            interval.value = Value::RESULT;
        } else {
            interval.value = tree;
        }
        interval
    }
}
