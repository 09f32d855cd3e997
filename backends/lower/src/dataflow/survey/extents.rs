//! Extents, which are the graph's values in bulk: neighbouring chunks that one instruction writes,
//! and that the rest of the band treats alike.

use std::ops::Range;

#[derive(Clone)]
pub(super) struct Extent {
    /// The step and the instruction that make it. Both are 0 for input that is staged for peers.
    pub step: u32,
    pub instruction: u32,
    pub chunks: Range<u64>,
    /// The step of the fold that computes or stages it.
    pub written: u32,
    pub need: Need,
}

/// What the later steps want of a chunk. A chunk of which they want nothing is dead.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Need {
    /// The last step that reads it from a slot, or 0 if none does.
    pub last_read: u32,
    pub is_output: bool,
    /// Whether it reaches an output by copies alone, and so holds every contribution.
    pub is_result: bool,
}

/// The live extents of each member, sorted by step, instruction and chunk. The lists of members
/// that the survey does not watch are empty.
pub(super) struct Extents(Vec<Vec<Extent>>);

impl Extents {
    pub fn new(mut of_members: Vec<Vec<Extent>>) -> Extents {
        for extents in &mut of_members {
            extents.sort_unstable_by_key(Extent::key);
        }
        Extents(of_members)
    }

    pub fn of(&self, position: usize) -> &[Extent] {
        &self.0[position]
    }

    /// Returns the index, among those of its owner, of the extent in which an instruction writes
    /// `chunk`. It is `None` if that write is dead.
    pub fn find(&self, owner: usize, step: u32, instruction: u32, chunk: u64) -> Option<usize> {
        let extents = &self.0[owner];
        let started = extents.partition_point(|extent| extent.key() <= (step, instruction, chunk));
        let extent = extents[..started].last()?;
        if extent.step == step && extent.instruction == instruction && chunk < extent.chunks.end {
            Some(started - 1)
        } else {
            None
        }
    }
}

impl Extent {
    fn key(&self) -> (u32, u32, u64) {
        (self.step, self.instruction, self.chunks.start)
    }
}
