//! Collects the distinct sets of chunks that the proof of a band will meet.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Band, Collective, Instruction, Run};

#[derive(Default)]
pub struct DistinctSets<'a> {
    /// Each set that an instruction names.
    pub named: Vec<NamedSet<'a>>,
    /// For each instruction of each step, the index of its set in `named`.
    pub of_instructions: Vec<Vec<u32>>,
    /// The members' inputs and outputs.
    pub of_buffers: FxHashSet<Run>,
    /// The number of chunks of the largest group.
    pub chunk_count: u64,
    index_of_set: FxHashMap<&'a [Run], u32>,
    /// The ranges of all the named sets.
    range_count: u64,
}

pub struct NamedSet<'a> {
    pub runs: &'a [Run],
    /// The sources of all instructions that name it.
    pub sources: u64,
}

impl<'a> DistinctSets<'a> {
    /// Returns `None` if the sets have more than `max_ranges` ranges together, or if the band is
    /// better left as it is written.
    pub fn find(
        collective: &Collective,
        band: &'a Band,
        max_ranges: u64,
    ) -> Option<DistinctSets<'a>> {
        let mut sets = DistinctSets::default();
        for members in &collective.groups {
            sets.add_buffers(collective, members.len(), band.chunks);
        }
        // Only an all-to-all has strided outputs. Each write to one is validated range by range,
        // which other numbers would not save.
        if sets.of_buffers.iter().any(|run| run.repeats > 1) {
            return None;
        }
        for step in &band.steps {
            let mut indices = Vec::with_capacity(step.len());
            for instruction in step.iter() {
                let index = match indices.last() {
                    Some(&last) if sets.named[last as usize].runs == instruction.chunks => last,
                    _ => sets.intern(instruction, max_ranges)?,
                };
                sets.named[index as usize].sources += instruction.from.len() as u64;
                indices.push(index);
            }
            sets.of_instructions.push(indices);
        }
        Some(sets)
    }

    fn add_buffers(&mut self, collective: &Collective, size: usize, chunks_per_block: u64) {
        let chunk_count = collective.kind.blocks(size) * chunks_per_block;
        self.chunk_count = self.chunk_count.max(chunk_count);
        for position in 0..size {
            let input = collective.input_blocks(size, position);
            let output = collective.output_blocks(size, position);
            self.of_buffers.insert(input.chunks(chunks_per_block));
            self.of_buffers.insert(output.chunks(chunks_per_block));
        }
    }

    fn intern(&mut self, instruction: Instruction<'a>, max_ranges: u64) -> Option<u32> {
        let runs = instruction.chunks;
        if let Some(&index) = self.index_of_set.get(runs) {
            return Some(index);
        }
        self.range_count = self.range_count.saturating_add(instruction.range_count());
        let exists = |run: &Run| run.end().is_some_and(|end| end <= self.chunk_count);
        if self.range_count > max_ranges || !runs.iter().all(exists) {
            return None;
        }
        let index = u32::try_from(self.named.len()).ok()?;
        self.named.push(NamedSet { runs, sources: 0 });
        self.index_of_set.insert(runs, index);
        Some(index)
    }

    /// Lists the runs of all sets.
    pub fn runs(&self) -> impl Iterator<Item = Run> + Clone {
        let named = self.named.iter().flat_map(|set| set.runs);
        named.chain(&self.of_buffers).copied()
    }

    /// Lists the named sets from the one with the most chunks down.
    pub fn largest_first(&self) -> Vec<&'a [Run]> {
        let mut sets = self.named.iter().map(|set| set.runs).collect_vec();
        sets.sort_by_cached_key(|set| Reverse(set.iter().map(|run| run.count()).sum::<u64>()));
        sets
    }
}
