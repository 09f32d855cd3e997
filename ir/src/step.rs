//! The one instruction of a schedule, and the steps that hold instructions.

use std::{fmt, hash::BuildHasher, ops::Range};

use fixedbitset::FixedBitSet;
use hashbrown::HashTable;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::{Place, Run};

/// Computes `to = from[0] + from[1] + ...` on each of `chunks`, folding from left to right.
///
/// With one source it is a copy. A chunk has the same index in every buffer, so there are no
/// offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction<'a> {
    pub chunks: &'a [Run],
    pub to: Place,
    pub from: &'a [Place],
    /// Whether a switch does the sum, in an order of its own, or multicasts the copy. A back end
    /// without such a switch runs it as any other instruction.
    pub in_switch: bool,
}

impl<'a> Instruction<'a> {
    pub fn chunk_count(&self) -> u64 {
        self.chunks.iter().map(|run| run.count()).sum()
    }

    /// Lists the ranges of neighbouring chunks that its runs name.
    #[inline]
    pub fn chunk_ranges(self) -> impl Iterator<Item = Range<u64>> + use<'a> {
        self.chunks.iter().flat_map(|run| run.ranges())
    }

    /// Counts those ranges without listing them. A damaged file may name more than a `u64` can
    /// count.
    #[inline]
    pub fn range_count(&self) -> u64 {
        let repeats = self.chunks.iter().map(|run| run.repeats);
        repeats.fold(0, u64::saturating_add)
    }

    /// Returns the sources that lie on another rank than the destination.
    #[inline]
    pub fn remote_sources(self) -> impl Iterator<Item = Place> + use<'a> {
        let sources = self.from.iter().copied();
        sources.filter(move |source| source.rank != self.to.rank)
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sources = self.from.iter().format(" + ");
        let chunks = self.chunks.iter().format(", ");
        if self.in_switch {
            write!(f, "{} = switch({sources})  @ {chunks}", self.to)
        } else {
            write!(f, "{} = {sources}  @ {chunks}", self.to)
        }
    }
}

/// Instructions that all read the buffers as they were before the step.
///
/// A step can have millions of instructions, so their parts lie in three flat arrays, as in a
/// compressed sparse row matrix. Instructions on the same chunks mostly share their runs.
#[derive(Clone, Debug, Default)]
pub struct Step {
    entries: Vec<Entry>,
    runs: Vec<Run>,
    sources: Vec<Place>,
    /// The indices of the instructions that a switch carries out.
    in_switch: FixedBitSet,
    /// Finds the sets of several runs, so that each is stored once.
    long_sets: HashTable<StoredSet>,
}

/// One instruction. Its sources begin where those of the one before it end.
#[derive(Clone, Copy, Debug)]
struct Entry {
    to: Place,
    chunks: StoredSet,
    sources_end: u32,
}

/// Says where a set of chunks lies among the runs of a step.
#[derive(Clone, Copy, Debug)]
struct StoredSet {
    start: u32,
    end: u32,
}

impl StoredSet {
    fn append(chunks: &[Run], runs: &mut Vec<Run>) -> StoredSet {
        let start = end_of(runs);
        runs.extend_from_slice(chunks);
        let end = end_of(runs);
        StoredSet { start, end }
    }

    #[inline]
    fn among(self, runs: &[Run]) -> &[Run] {
        &runs[self.start as usize..self.end as usize]
    }
}

fn end_of<T>(array: &[T]) -> u32 {
    u32::try_from(array.len()).expect("a step is smaller than 32 GiB")
}

impl Step {
    pub fn push(&mut self, chunks: &[Run], to: Place, from: impl IntoIterator<Item = Place>) {
        let chunks = self.store(chunks);
        self.sources.extend(from);
        self.entries.push(Entry {
            to,
            chunks,
            sources_end: end_of(&self.sources),
        });
    }

    fn store(&mut self, chunks: &[Run]) -> StoredSet {
        let runs = &mut self.runs;
        if let Some(previous) = self.entries.last()
            && previous.chunks.among(runs) == chunks
        {
            return previous.chunks;
        }
        // The single runs of a ring all differ, so a table of them would only cost time.
        if chunks.len() == 1 {
            return StoredSet::append(chunks, runs);
        }
        let hash = FxBuildHasher.hash_one(chunks);
        if let Some(&stored) = self.long_sets.find(hash, |set| set.among(runs) == chunks) {
            return stored;
        }
        let stored = StoredSet::append(chunks, runs);
        let hash_of = |set: &StoredSet| FxBuildHasher.hash_one(set.among(runs));
        self.long_sets.insert_unique(hash, stored, hash_of);
        stored
    }

    /// Leaves the instruction that was pushed last to a switch.
    pub fn mark_last_in_switch(&mut self) {
        self.in_switch.grow_and_insert(self.entries.len() - 1);
    }

    /// Returns the instructions that a switch carries out.
    pub fn in_switch(&self) -> impl Iterator<Item = Instruction<'_>> {
        self.indices_in_switch().map(|index| self.get(index))
    }

    pub(crate) fn indices_in_switch(&self) -> impl Iterator<Item = usize> {
        self.in_switch.ones()
    }

    /// Adds all the instructions of `other` to this step.
    pub fn append(&mut self, other: &Step) {
        self.extend(other.iter());
    }

    #[inline]
    pub fn get(&self, index: usize) -> Instruction<'_> {
        let entry = self.entries[index];
        let mut sources = 0..entry.sources_end as usize;
        if index > 0 {
            sources.start = self.entries[index - 1].sources_end as usize;
        }
        Instruction {
            chunks: entry.chunks.among(&self.runs),
            to: entry.to,
            from: &self.sources[sources],
            in_switch: self.in_switch.contains(index),
        }
    }

    pub fn iter(
        &self,
    ) -> impl ExactSizeIterator<Item = Instruction<'_>> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Returns how many sources the instructions before the one at `index` have.
    #[inline]
    pub fn first_source(&self, index: usize) -> usize {
        match index {
            0 => 0,
            _ => self.entries[index - 1].sources_end as usize,
        }
    }

    /// Returns the number of instructions.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Returns the number of sources of all instructions together.
    pub fn source_count(&self) -> usize {
        self.sources.len()
    }
}

impl PartialEq for Step {
    fn eq(&self, other: &Step) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Step {}

impl<'a> Extend<Instruction<'a>> for Step {
    fn extend<I: IntoIterator<Item = Instruction<'a>>>(&mut self, instructions: I) {
        for instruction in instructions {
            let sources = instruction.from.iter().copied();
            self.push(instruction.chunks, instruction.to, sources);
            if instruction.in_switch {
                self.mark_last_in_switch();
            }
        }
    }
}
