//! The handle by which an algorithm names a block or a chunk at one rank.

use std::ops::Range;

use kanga_ir::limits::CHUNKS_PER_BLOCK;
use kanga_support::figures::grouped;

use super::mistake::Mistake;

/// A block, or a chunk of one, as one rank holds it. It never changes: a copy or a sum is new data.
#[derive(Clone, Copy, Debug)]
pub struct Data {
    /// This tells the data of one call of the algorithm from that of another.
    pub(super) recording: u32,
    pub(super) holder: Holder,
    pub(super) part: Part,
}

/// Where a rank has some data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Holder {
    pub rank: u32,
    /// The index of the copy or sum that made the data, or `None` for the rank's input.
    pub value: Option<u32>,
}

/// Number `index` of the `count` equal parts of a block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Part {
    /// The block has the number that the collective gives it.
    pub block: u64,
    pub index: u32,
    pub count: u32,
}

impl Data {
    /// Returns the rank that holds it.
    pub fn rank(self) -> usize {
        self.holder.rank as usize
    }

    /// Cuts it into `count` equal chunks, and returns the one at `index`. That moves nothing.
    #[track_caller]
    pub fn chunk(self, index: usize, count: usize) -> Result<Data, Mistake> {
        if index >= count {
            return Err(Mistake::new(format!(
                "there is no chunk {index} of {count}: chunks are numbered from 0"
            )));
        }
        let chunks_in_block = u64::from(self.part.count).saturating_mul(count as u64);
        if chunks_in_block > CHUNKS_PER_BLOCK {
            return Err(Mistake::new(too_many_chunks(chunks_in_block)));
        }
        let part = Part {
            block: self.part.block,
            index: self.part.index * count as u32 + index as u32,
            count: chunks_in_block as u32,
        };
        Ok(Data { part, ..self })
    }

    /// Cuts it into `count` equal chunks, and returns them all.
    #[track_caller]
    pub fn split(self, count: usize) -> Result<Vec<Data>, Mistake> {
        let mut chunks = vec![self.chunk(0, count)?];
        for index in 1..count {
            chunks.push(self.chunk(index, count)?);
        }
        Ok(chunks)
    }
}

impl Part {
    pub fn whole(block: u64) -> Part {
        Part {
            block,
            index: 0,
            count: 1,
        }
    }

    /// Returns its chunks, where a block has `chunks_per_block`. Its count must divide that.
    pub fn chunks(self, chunks_per_block: u64) -> Range<u64> {
        let length = chunks_per_block / u64::from(self.count);
        let start = self.block * chunks_per_block + u64::from(self.index) * length;
        start..start + length
    }
}

pub(super) fn too_many_chunks(chunks: u64) -> String {
    format!(
        "a block would need {} chunks, over the limit of {}",
        grouped(chunks),
        grouped(CHUNKS_PER_BLOCK)
    )
}
