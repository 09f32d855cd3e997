//! One group's part of a band, with its chunks in the numbers under which it has the fewest ranges.

use std::{ops::Range, slice};

use kanga_ir::{Collective, Instruction, Rank, numbering::Numbering};

use crate::dataflow::{
    part::Part,
    pieces::{GlobalPiece, Pieces},
};

pub(super) struct BandView<'a> {
    pub part: Part<'a>,
    pub members: &'a [Rank],
    pub pieces: Pieces,
    pub numbering: Numbering,
    /// Every chunk has a lower number than this.
    pub chunk_count: u64,
    /// The spans that the numbering has moved, in their new order.
    spans: Vec<MovedSpan>,
}

struct MovedSpan {
    start: u64,
    original_start: u64,
    /// How many pieces start in the spans before it.
    pieces_before: u64,
}

impl<'a> BandView<'a> {
    pub fn new(collective: &'a Collective, group: usize, band: usize) -> BandView<'a> {
        let band = &collective.bands[band];
        let members = &collective.groups[group];
        let part = Part::split(collective, band, slice::from_ref(members)).remove(0);
        let pieces = part.pieces();
        let numbering = Numbering::choose(collective, band, u64::MAX);

        let mut spans = vec![];
        let mut start = 0;
        let mut pieces_before = 0;
        for original in numbering.moved_spans() {
            spans.push(MovedSpan {
                start,
                original_start: original.start,
                pieces_before,
            });
            start += original.end - original.start;
            let starting_here = pieces.covering(original);
            pieces_before += starting_here.end - starting_here.start;
        }
        BandView {
            chunk_count: numbering.chunk_count(collective.kind.blocks(members.len()) * band.chunks),
            part,
            members,
            pieces,
            numbering,
            spans,
        }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    #[inline]
    pub fn position(&self, rank: Rank) -> usize {
        self.part.positions[&rank] as usize
    }

    /// Lists the ranges of an instruction. `step` is counted from 1.
    #[inline]
    pub fn ranges<'b>(
        &'b self,
        step: u32,
        index: u32,
        instruction: Instruction<'b>,
    ) -> impl Iterator<Item = Range<u64>> {
        self.numbering.ranges(step - 1, index, instruction)
    }

    /// Returns the chunk that stands for a piece, which is its first. No instruction of the group
    /// treats the others differently.
    #[inline]
    pub fn chunk_of(&self, piece: GlobalPiece) -> u64 {
        self.numbering.number_of(self.pieces.first_chunk(piece))
    }

    /// Returns how many pieces have their first chunk among these.
    #[inline]
    pub fn pieces_in(&self, chunks: Range<u64>) -> u64 {
        if u64::from(self.pieces.per_block()) == self.pieces.chunks_per_block() {
            return chunks.end - chunks.start;
        }
        self.pieces_before(chunks.end) - self.pieces_before(chunks.start)
    }

    fn pieces_before(&self, chunk: u64) -> u64 {
        let started = self.spans.partition_point(|span| span.start <= chunk);
        let Some(span) = self.spans[..started].last() else {
            return self.pieces.starting_before(chunk);
        };
        let original = span.original_start + (chunk - span.start);
        let in_span = self.pieces.covering(span.original_start..original);
        span.pieces_before + (in_span.end - in_span.start)
    }
}
