//! Neighbouring chunks that no instruction separates, in any block, move together as one piece.
//!
//! ```text
//! chunks of a block      0 1 2 3 4 5 6 7
//! one instruction        ─────────
//! another instruction            ─────
//! pieces                 0       1 2   3
//! ```
//!
//! So the cost of lowering follows the number of instructions, and not the number of chunks.

use std::ops::Range;

use kanga_ir::{Run, chunk_start};
use rustc_hash::FxHashSet;

/// How every block of a band is cut.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pieces {
    /// The first chunk of each piece, followed by the number of chunks in a block.
    starts: Vec<u64>,
}

/// A piece of one of the collective's blocks. The pieces are numbered through all the blocks, as
/// the schedule's chunks are.
pub(super) type GlobalPiece = u64;

impl Pieces {
    /// `runs` are those of all the instructions, numbered through all blocks.
    pub(super) fn new(chunks_per_block: u64, runs: impl Iterator<Item = Run>) -> Pieces {
        let mut starts_piece = vec![false; chunks_per_block as usize];
        starts_piece[0] = true;
        let mut long_runs = FxHashSet::default();
        for mut run in runs {
            // Many ranks name the same long runs, and most of those cut each block alike.
            if run.stride.is_multiple_of(chunks_per_block) {
                run.repeats = 1;
            } else if !long_runs.insert(run) {
                continue;
            }
            for range in run.ranges() {
                starts_piece[(range.start % chunks_per_block) as usize] = true;
                starts_piece[(range.end % chunks_per_block) as usize] = true;
            }
        }
        let mut starts: Vec<u64> = (0..chunks_per_block)
            .filter(|&chunk| starts_piece[chunk as usize])
            .collect();
        starts.push(chunks_per_block);
        Pieces { starts }
    }

    pub fn per_block(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    pub fn chunks_per_block(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    pub fn chunks_in_widest(&self) -> u64 {
        let widths = self.starts.windows(2).map(|ends| ends[1] - ends[0]);
        widths.max().expect("a block has a piece")
    }

    /// Returns the chunks of a block that make up `piece`.
    #[inline]
    pub fn chunks(&self, piece: u32) -> Range<u64> {
        self.starts[piece as usize]..self.starts[piece as usize + 1]
    }

    /// Returns the elements of `piece`, in a block that has `count` of them.
    pub fn elements(&self, piece: u32, count: u64) -> Range<u64> {
        let chunks = self.chunks(piece);
        let first_element = |chunk| chunk_start(chunk, self.chunks_per_block(), count);
        first_element(chunks.start)..first_element(chunks.end)
    }

    /// Returns the pieces that make up one of the ranges that `new` was given.
    pub(super) fn covering(&self, chunks: Range<u64>) -> Range<GlobalPiece> {
        self.starting_before(chunks.start)..self.starting_before(chunks.end)
    }

    pub(super) fn block_of(&self, piece: GlobalPiece) -> u64 {
        piece / u64::from(self.per_block())
    }

    pub(super) fn within_block(&self, piece: GlobalPiece) -> u32 {
        (piece % u64::from(self.per_block())) as u32
    }

    pub(super) fn first_chunk(&self, piece: GlobalPiece) -> u64 {
        let within_block = self.chunks(self.within_block(piece));
        self.block_of(piece) * self.chunks_per_block() + within_block.start
    }

    /// Returns how many pieces start before `chunk`, in all blocks together.
    pub(super) fn starting_before(&self, chunk: u64) -> GlobalPiece {
        let block = chunk / self.chunks_per_block();
        let offset = chunk % self.chunks_per_block();
        let piece = self.starts.partition_point(|&start| start < offset);
        block * u64::from(self.per_block()) + piece as u64
    }
}
