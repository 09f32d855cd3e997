//! Gives each value of a recorded algorithm a buffer, and gathers the values into instructions.
//!
//! The first finished value that a rank holds of a chunk goes to its output. Every other value gets
//! a temporary that its rank has not yet used for those chunks. So nothing is ever overwritten, and
//! the steps need to respect only the flow of data. The lowering gives memory to live values alone.

use std::{cmp::Reverse, ops::Range};

use itertools::Itertools;
use kanga_ir::{Buffer, ChunkSet, Place, Rank, Step, chunk_map::ChunkMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{
    data::{Holder, Part},
    group::Group,
    mistake::SourceLine,
};

/// A recorded algorithm whose values have their buffers. Its ranks are the group's positions.
pub struct Placement {
    pub group: Group,
    /// They are sorted by step, destination and sources.
    writes: Vec<Write>,
}

/// What one instruction does to one range of chunks, all in the same block.
struct Write {
    step: u32,
    to: Place,
    from: SmallVec<[Place; 2]>,
    chunks: Range<u64>,
    /// This is the index of the value that it stems from, unless it only keeps a rank's own input.
    value: Option<u32>,
}

/// The chunks of every block that one channel of one slice may use.
#[derive(Clone, Copy)]
pub struct Window {
    pub chunks_per_block: u64,
    pub start: u64,
    /// This is a multiple of the chunks that the algorithm cuts a block into.
    pub length: u64,
}

impl Placement {
    pub fn new(group: Group) -> Placement {
        let mut placer = Placer {
            group: &group,
            outputs: vec![ChunkMap::EMPTY; group.size()],
            temporaries_used: vec![ChunkMap::EMPTY; group.size()],
            buffers: Vec::with_capacity(group.values.len()),
            writes: Vec::with_capacity(group.values.len()),
        };
        if placer.is_finished(1) {
            placer.keep_own_inputs();
        }
        for index in 0..group.values.len() as u32 {
            placer.place(index);
        }
        placer.join_inputs_to_messages();
        placer.fill_gaps_in_outputs();

        let mut writes = placer.writes;
        writes.sort_unstable_by(|a, b| a.instruction().cmp(&b.instruction()));
        Placement { group, writes }
    }

    /// Adds its instructions to `steps`. `members` has the rank of each position.
    ///
    /// All that one rank takes from the same places in one step becomes one instruction, and so one
    /// message.
    pub fn emit(&self, members: &[Rank], window: Window, steps: &mut Vec<Step>) {
        let own_chunks = self.group.chunks_per_block;
        let scale = window.length / own_chunks;
        let in_window = |write: &Write| {
            let Range { start, end } = write.chunks;
            let block_start = start / own_chunks * window.chunks_per_block;
            let offset = window.start + start % own_chunks * scale;
            ChunkSet::range(block_start + offset, (end - start) * scale)
        };
        let on_machine = |place: &Place| members[place.rank.0 as usize].at(place.buffer);

        for alike in self
            .writes
            .chunk_by(|a, b| a.instruction() == b.instruction())
        {
            let chunks = match alike {
                [only] => in_window(only),
                _ => ChunkSet::union(&alike.iter().map(in_window).collect_vec()),
            };
            let Write { step, to, from, .. } = &alike[0];
            let step = *step as usize;
            if steps.len() <= step {
                steps.resize_with(step + 1, Step::default);
            }
            steps[step].push(&chunks, on_machine(to), from.iter().map(on_machine));
        }
    }

    /// Counts the sources of all writes, each of which a proof may have to visit.
    pub fn reads(&self) -> usize {
        self.writes.iter().map(|write| write.from.len()).sum()
    }

    /// Returns the line whose value was written to this chunk of `place`, which happens at most once.
    pub fn line_of(&self, place: Place, chunk: u64) -> Option<&SourceLine> {
        let mut writes = self.writes.iter();
        let write = writes.find(|it| it.to == place && it.chunks.contains(&chunk))?;
        Some(&self.group.values[write.value? as usize].line)
    }
}

impl Write {
    fn instruction(&self) -> (u32, Place, &[Place]) {
        (self.step, self.to, &self.from)
    }

    /// Returns its source, if it is a copy from another rank.
    fn sent_from(&self) -> Option<Place> {
        match self.from[..] {
            [source] if source.rank != self.to.rank => Some(source),
            _ => None,
        }
    }
}

struct Placer<'a> {
    group: &'a Group,
    /// For each rank, this says which chunks of its output have been written.
    outputs: Vec<ChunkMap<bool>>,
    /// For each rank and chunk, this is the number of the first temporary that is still free.
    temporaries_used: Vec<ChunkMap<u32>>,
    /// This has the buffer of each value that has been placed.
    buffers: Vec<Buffer>,
    writes: Vec<Write>,
}

impl Placer<'_> {
    fn place(&mut self, index: u32) {
        let value = &self.group.values[index as usize];
        let rank = value.rank as usize;
        let chunks = value.part.chunks(self.group.chunks_per_block);
        let is_output = self.is_finished(value.contributions) && self.is_owed(rank, value.part);

        let first_gap = self.outputs[rank].first_interval(chunks.clone());
        let is_all_new = !first_gap.value && first_gap.end == chunks.end;
        let buffer = if is_output && is_all_new {
            let chunk_count = self.chunk_count();
            self.outputs[rank].set(chunks.clone(), true, chunk_count);
            Buffer::OUT
        } else {
            self.take_temporary(rank, chunks.clone())
        };
        self.buffers.push(buffer);
        self.writes.push(Write {
            step: value.step,
            to: Rank(value.rank).at(buffer),
            from: value.operands.iter().map(|&it| self.place_of(it)).collect(),
            chunks,
            value: Some(index),
        });
        if is_output && !is_all_new {
            self.copy_value_to_gaps(index);
        }
    }

    fn take_temporary(&mut self, rank: usize, chunks: Range<u64>) -> Buffer {
        let chunk_count = self.chunk_count();
        let used = &mut self.temporaries_used[rank];
        let counts = used.intervals(chunks.clone()).map(|it| it.value);
        let number = counts.max().unwrap_or(0);
        used.set(chunks, number + 1, chunk_count);
        Buffer::temp(number)
    }

    /// A rank may pass some of its input on together with data that it has received. An instruction
    /// reads one buffer, so that would take two messages, unless the input is first put beside the rest.
    fn join_inputs_to_messages(&mut self) {
        let sends_input =
            |write: &Write| write.sent_from().is_some_and(|it| it.buffer == Buffer::IN);
        let is_late_input = |write: &Write| write.step > 0 && sends_input(write);
        let late_inputs = self.writes.iter().positions(is_late_input).collect_vec();
        if late_inputs.is_empty() {
            return;
        }
        let mut other_sources = FxHashMap::default();
        for write in self.writes.iter().filter(|it| !sends_input(it)) {
            if let Some(source) = write.sent_from() {
                other_sources.insert((write.step, write.to, source.rank), source);
            }
        }
        let mut staged = FxHashMap::default();
        for index in late_inputs {
            let write = &self.writes[index];
            let Some(&source) = other_sources.get(&(write.step, write.to, write.from[0].rank))
            else {
                continue;
            };
            let chunks = write.chunks.clone();
            let entry = staged.entry((source, chunks.clone()));
            if *entry.or_insert_with(|| self.stage_input(source, chunks)) {
                self.writes[index].from[0] = source;
            }
        }
    }

    /// Has `place` hold these chunks of its rank's input after the first step, or returns `false`.
    fn stage_input(&mut self, place: Place, chunks: Range<u64>) -> bool {
        let rank = place.rank.0 as usize;
        let Some(number) = place.buffer.temp_number() else {
            let block = chunks.start / self.group.chunks_per_block;
            return self.is_finished(1) && self.is_owed(rank, Part::whole(block));
        };
        let chunk_count = self.chunk_count();
        let used = &mut self.temporaries_used[rank];
        if used.intervals(chunks.clone()).any(|it| it.value > number) {
            return false;
        }
        used.set(chunks.clone(), number + 1, chunk_count);
        self.writes.push(Write {
            step: 0,
            to: place,
            from: smallvec![place.rank.at(Buffer::IN)],
            chunks,
            value: None,
        });
        true
    }

    /// Copies to each rank's output what the collective wants there of its own input.
    fn keep_own_inputs(&mut self) {
        let size = self.group.size();
        for rank in 0..size {
            let holder = Holder {
                rank: rank as u32,
                value: None,
            };
            for block in self.group.collective.input_blocks(size, rank).iter() {
                self.copy_to_gaps(holder, Part::whole(block), 0);
            }
        }
    }

    /// Only a wrong algorithm leaves gaps. They get the best sums that their ranks have, so that the
    /// prover names a contribution that those really lack.
    fn fill_gaps_in_outputs(&mut self) {
        let has_gaps = |rank: usize| {
            let blocks = self.group.collective.output_blocks(self.group.size(), rank);
            let ranges = blocks.chunks(self.group.chunks_per_block).ranges();
            let mut intervals = ranges.flat_map(|it| self.outputs[rank].intervals(it));
            intervals.any(|interval| !interval.value)
        };
        if !(0..self.group.size()).any(has_gaps) {
            return;
        }
        let values = &self.group.values;
        let best_first = (0..values.len()).sorted_by_key(|&it| Reverse(values[it].contributions));
        for index in best_first {
            self.copy_value_to_gaps(index as u32);
        }
        self.keep_own_inputs();
    }

    fn copy_value_to_gaps(&mut self, index: u32) {
        let value = &self.group.values[index as usize];
        let holder = Holder {
            rank: value.rank,
            value: Some(index),
        };
        self.copy_to_gaps(holder, value.part, value.step + 1);
    }

    /// Copies those chunks of `part` that the holder's output needs and does not have yet.
    fn copy_to_gaps(&mut self, holder: Holder, part: Part, step: u32) {
        let rank = holder.rank as usize;
        if !self.is_owed(rank, part) {
            return;
        }
        let chunks = part.chunks(self.group.chunks_per_block);
        for interval in self.outputs[rank].intervals(chunks.clone()) {
            if !interval.value {
                self.writes.push(Write {
                    step,
                    to: Rank(holder.rank).at(Buffer::OUT),
                    from: smallvec![self.place_of(holder)],
                    chunks: interval.chunks(),
                    value: holder.value,
                });
            }
        }
        let chunk_count = self.chunk_count();
        self.outputs[rank].set(chunks, true, chunk_count);
    }

    fn place_of(&self, holder: Holder) -> Place {
        Rank(holder.rank).at(match holder.value {
            Some(index) => self.buffers[index as usize],
            None => Buffer::IN,
        })
    }

    fn is_finished(&self, contributions: u32) -> bool {
        !self.group.collective.kind.reduces() || contributions as usize >= self.group.size()
    }

    fn is_owed(&self, rank: usize, part: Part) -> bool {
        let blocks = self.group.collective.output_blocks(self.group.size(), rank);
        blocks.position(part.block).is_some()
    }

    fn chunk_count(&self) -> u64 {
        self.group.collective.kind.blocks(self.group.size()) * self.group.chunks_per_block
    }
}
