//! Collects the distinct sets of chunks that the proof of a band will meet.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Band, Collective, Run, prove::group::Group};

pub struct DistinctSets<'a> {
    /// Each set that an instruction names, with the number of sources that are read on it.
    pub of_instructions: FxHashMap<&'a [Run], u64>,
    /// The members' inputs and outputs.
    pub of_buffers: FxHashSet<Run>,
}

impl<'a> DistinctSets<'a> {
    /// Returns `None` if the sets have more than `max_ranges` ranges together, or if the band is
    /// better left as it is written.
    pub fn find(
        collective: &Collective,
        band: &'a Band,
        max_ranges: u64,
    ) -> Option<DistinctSets<'a>> {
        let mut of_buffers = FxHashSet::default();
        let mut chunk_count = 0;
        for index in 0..collective.groups.len() {
            let group = Group::new(collective, band, index);
            chunk_count = chunk_count.max(group.chunk_count());
            for position in 0..group.size() {
                of_buffers.insert(group.input_chunks(position));
                of_buffers.insert(group.output_chunks(position));
            }
        }
        // Only an all-to-all has strided outputs. Each write to one is validated range by range,
        // which other numbers would not save.
        if of_buffers.iter().any(|run| run.repeats > 1) {
            return None;
        }

        let mut of_instructions: FxHashMap<&[Run], u64> = FxHashMap::default();
        let mut range_count = 0u64;
        for instruction in band.steps.iter().flat_map(|step| step.iter()) {
            let sources = instruction.from.len() as u64;
            if let Some(total) = of_instructions.get_mut(instruction.chunks) {
                *total += sources;
                continue;
            }
            range_count = range_count.saturating_add(instruction.range_count());
            let exists = |run: &Run| run.end().is_some_and(|end| end <= chunk_count);
            if range_count > max_ranges || !instruction.chunks.iter().all(exists) {
                return None;
            }
            of_instructions.insert(instruction.chunks, sources);
        }
        Some(DistinctSets {
            of_instructions,
            of_buffers,
        })
    }

    /// Lists the runs of all sets.
    pub fn runs(&self) -> impl Iterator<Item = Run> + Clone {
        let of_instructions = self.of_instructions.keys().copied().flatten();
        of_instructions.chain(&self.of_buffers).copied()
    }

    /// Lists the instructions' sets from the one with the most chunks down. Ties are broken by
    /// the runs, so that the order does not depend on a hash.
    pub fn largest_first(&self) -> Vec<&'a [Run]> {
        let mut sets = self.of_instructions.keys().copied().collect_vec();
        sets.sort_by_cached_key(|&set| {
            let counts = set.iter().map(|run| run.length.saturating_mul(run.repeats));
            (Reverse(counts.fold(0, u64::saturating_add)), set)
        });
        sets
    }
}
