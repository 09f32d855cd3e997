//! Finds what is live in every buffer, and until when, by walking the band from its last step to
//! its first. This is backward liveness analysis, on intervals of chunks.
//!
//! Each buffer has a map of what the later steps need of it. A write takes over the needs of its
//! chunks and clears them, and then passes them on to its sources.

use std::{mem, ops::Range};

use kanga_ir::{Buffer, Instruction, Kind, Place, chunk_map::ChunkMap};
use rustc_hash::FxHashMap;

use super::{
    extents::{Extent, Extents, Need},
    occupancy::Occupancy,
    view::BandView,
};
use crate::error::{MAX_SURVEYED_INTERVALS, TooLarge};

pub(super) struct Liveness {
    pub extents: Extents,
    /// For each member, its own operands and those that peers read from it.
    pub operands: Vec<u64>,
    pub most_slots: u64,
    pub has_partial_sums: bool,
}

/// Keeps the extents of only those members that are watched.
pub(super) fn find(view: &BandView, is_watched: &[bool]) -> Result<Liveness, TooLarge> {
    let mut walk = Walk {
        view,
        is_watched,
        needs: FxHashMap::default(),
        members: vec![Member::default(); view.size()],
        has_partial_sums: false,
        work: Work(0),
    };
    walk.need_outputs();
    let mut writes = vec![];
    for (step, instructions) in view.part.steps().rev() {
        // All reads of a step see the state before it, so its writes are all undone first.
        for (index, instruction) in instructions {
            walk.undo_write(step, index, instruction, &mut writes)?;
        }
        for write in &writes {
            walk.need_sources(step, write)?;
        }
        for write in writes.drain(..).filter(|write| write.need.is_output) {
            walk.note_output(step, write)?;
        }
    }
    Ok(walk.finish())
}

struct Walk<'a> {
    view: &'a BandView<'a>,
    is_watched: &'a [bool],
    /// The outputs and the temporaries are here.
    needs: FxHashMap<Place, ChunkMap<Need>>,
    members: Vec<Member>,
    has_partial_sums: bool,
    work: Work,
}

#[derive(Clone, Default)]
struct Member {
    input: ChunkMap<InputNeed>,
    extents: Vec<Extent>,
    slots: Occupancy,
    operands: u64,
    first_output_step: Option<u32>,
}

/// Each field is a step, or 0 if there is none.
#[derive(Clone, Copy, Default, PartialEq)]
struct InputNeed {
    first_remote_read: u32,
    last_remote_read: u32,
    /// A read by the very fold that writes this chunk of the output does not count.
    last_own_read: u32,
    /// When this chunk of the output is written, if the input is read then or later.
    output_step: u32,
}

/// Chunks that an instruction writes, and that are all needed in the same way.
struct LiveWrite<'a> {
    owner: usize,
    sources: &'a [Place],
    chunks: Range<u64>,
    need: Need,
}

impl<'a> Walk<'a> {
    fn need_outputs(&mut self) {
        let view = self.view;
        let need = Need {
            last_read: 0,
            is_output: true,
            is_result: true,
        };
        for (position, rank) in view.members.iter().enumerate() {
            let blocks = view.part.collective.output_blocks(view.size(), position);
            let needs = self.needs.entry(rank.at(Buffer::OUT)).or_default();
            let output = blocks.chunks(view.part.band.chunks);
            for chunks in view.numbering.buffer_ranges(&output) {
                needs.set(chunks, need, view.chunk_count);
            }
        }
    }

    /// Moves the needs of the written chunks from their buffer to `writes`.
    fn undo_write(
        &mut self,
        step: u32,
        index: u32,
        instruction: Instruction<'a>,
        writes: &mut Vec<LiveWrite<'a>>,
    ) -> Result<(), TooLarge> {
        let view = self.view;
        let owner = view.position(instruction.to.rank);
        let member = &mut self.members[owner];
        let needs = self.needs.entry(instruction.to).or_default();
        let mut all_pieces = 0;
        for range in view.ranges(step, index, instruction) {
            for interval in needs.intervals(range.clone()) {
                self.work.spend(1 + needs.scan_cost(interval.length()))?;
                let chunks = interval.chunks();
                let need = interval.value;
                let pieces = view.pieces_in(chunks.clone());
                all_pieces += pieces;
                if need == Need::default() {
                    continue;
                }
                if need.last_read > 0 {
                    member.slots.add(step, need.last_read, pieces);
                }
                if self.is_watched[owner] {
                    member.extents.push(Extent {
                        step,
                        instruction: index,
                        chunks: chunks.clone(),
                        written: step,
                        need,
                    });
                }
                self.has_partial_sums |= instruction.from.len() > 1 && !need.is_result;
                writes.push(LiveWrite {
                    owner,
                    sources: instruction.from,
                    chunks,
                    need,
                });
            }
            needs.set(range, Need::default(), view.chunk_count);
        }
        self.count_operands(owner, instruction, all_pieces);
        Ok(())
    }

    fn count_operands(&mut self, owner: usize, instruction: Instruction, pieces: u64) {
        let mut count_at = |position: usize| {
            let operands = &mut self.members[position].operands;
            *operands = operands.saturating_add(pieces);
        };
        for source in instruction.from {
            count_at(owner);
            if source.rank != instruction.to.rank {
                count_at(self.view.position(source.rank));
            }
        }
    }

    fn need_sources(&mut self, step: u32, write: &LiveWrite) -> Result<(), TooLarge> {
        let copies_result = write.need.is_result && write.sources.len() == 1;
        for &source in write.sources {
            if source.buffer == Buffer::IN {
                self.need_input(step, self.view.position(source.rank), write)?;
                continue;
            }
            let needs = self.needs.entry(source).or_default();
            self.work.update(self.view, needs, &write.chunks, |need| {
                need.last_read = need.last_read.max(step);
                need.is_result |= copies_result;
            })?;
        }
        Ok(())
    }

    fn need_input(&mut self, step: u32, owner: usize, write: &LiveWrite) -> Result<(), TooLarge> {
        let input = &mut self.members[owner].input;
        self.work.update(self.view, input, &write.chunks, |need| {
            if owner != write.owner {
                need.first_remote_read = step;
                need.last_remote_read = need.last_remote_read.max(step);
            } else if !write.need.is_output {
                need.last_own_read = need.last_own_read.max(step);
            }
        })
    }

    fn note_output(&mut self, step: u32, write: LiveWrite) -> Result<(), TooLarge> {
        let member = &mut self.members[write.owner];
        member.first_output_step = Some(step);
        let input = &mut member.input;
        self.work.update(self.view, input, &write.chunks, |need| {
            if *need != InputNeed::default() {
                need.output_step = step;
            }
        })
    }

    fn finish(mut self) -> Liveness {
        let mut extents = vec![];
        let mut operands = vec![];
        let mut most_slots = 0;
        for (position, mut member) in mem::take(&mut self.members).into_iter().enumerate() {
            self.stage_input(&mut member, self.is_watched[position]);
            let spill_slots = self.spills(&member).peak();
            most_slots = most_slots.max(member.slots.peak() + spill_slots);
            extents.push(member.extents);
            operands.push(member.operands);
        }
        Liveness {
            extents: Extents::new(extents),
            operands,
            most_slots,
            has_partial_sums: self.has_partial_sums,
        }
    }

    /// Input that peers read takes a slot from the step before the first of them does.
    fn stage_input(&self, member: &mut Member, is_watched: bool) {
        for interval in member.input.intervals(0..self.view.chunk_count) {
            let Some(written) = interval.value.first_remote_read.checked_sub(1) else {
                continue;
            };
            let last_read = interval.value.last_remote_read;
            let pieces = self.view.pieces_in(interval.chunks());
            member.slots.add(written, last_read, pieces);
            if is_watched {
                member.extents.push(Extent {
                    step: 0,
                    instruction: 0,
                    chunks: interval.chunks(),
                    written,
                    need: Need {
                        last_read,
                        ..Need::default()
                    },
                });
            }
        }
    }

    /// Counts the input that a call in place may have to spill. It errs on the high side, because
    /// it does not know the order of the folds within a step.
    fn spills(&self, member: &Member) -> Occupancy {
        // In place, these kinds write a chunk of the output over another chunk of the input.
        let kind = self.view.part.collective.kind;
        let moves_blocks = matches!(kind, Kind::AllToAll | Kind::AllToAllV | Kind::Permute);
        let mut spills = Occupancy::default();
        for interval in member.input.intervals(0..self.view.chunk_count) {
            let need = interval.value;
            let overwritten = if moves_blocks {
                member.first_output_step.unwrap_or(0)
            } else {
                need.output_step
            };
            let staged = need.first_remote_read.saturating_sub(1);
            let last_read = need.last_own_read.max(staged);
            if (1..=last_read).contains(&overwritten) {
                let pieces = self.view.pieces_in(interval.chunks());
                spills.add(overwritten, last_read, pieces);
            }
        }
        spills
    }
}

/// The intervals that have been visited. Needs can cut a buffer where values did not, so the
/// proof's limit does not bound them.
struct Work(u64);

impl Work {
    #[inline]
    fn spend(&mut self, intervals: u64) -> Result<(), TooLarge> {
        self.0 += intervals;
        if self.0 > MAX_SURVEYED_INTERVALS {
            return Err(TooLarge::Intervals);
        }
        Ok(())
    }

    /// Applies `change` to the value of each of `chunks`.
    fn update<V: Copy + Default + PartialEq>(
        &mut self,
        view: &BandView,
        map: &mut ChunkMap<V>,
        chunks: &Range<u64>,
        change: impl Fn(&mut V),
    ) -> Result<(), TooLarge> {
        let mut remaining = chunks.clone();
        while !remaining.is_empty() {
            let interval = map.first_interval(remaining.clone());
            self.spend(1 + map.scan_cost(interval.length()))?;
            let mut value = interval.value;
            change(&mut value);
            if value != interval.value {
                map.set(interval.chunks(), value, view.chunk_count);
            }
            remaining.start = interval.end;
        }
        Ok(())
    }
}
