//! Takes the pairwise sum of many sources with a loop that adds two.
//!
//! It goes through the data in blocks, so the sums between the additions stay in the nearest cache.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use kanga_ir::left_of_pairwise_sum;

use super::work::{FoldFunction, Source, Work};

/// A block has this many bytes of partial sums.
const BLOCK_BYTES: usize = 4096;

#[repr(align(64))]
struct Block(MaybeUninit<[u8; BLOCK_BYTES]>);

pub(super) struct PairwiseSum {
    pub fold: FoldFunction,
    /// A partial sum has 2 to this power times the bytes of an element.
    pub width_shift: u32,
}

impl PairwiseSum {
    /// # Safety
    /// The same must hold as for `Kernel::run`, and there are at least two sources.
    #[inline(never)]
    pub unsafe fn run(&self, work: &Work) {
        let block_bytes = BLOCK_BYTES >> self.width_shift;
        for start in (0..work.bytes).step_by(block_bytes) {
            let slot_start = self.offset(start, work.makes_partial_sum);
            let block = Work {
                slot: work.slot.map(|slot| slot.wrapping_add(slot_start)),
                output: work.output.map(|output| output.wrapping_add(start)),
                bytes: block_bytes.min(work.bytes - start),
                ..*work
            };
            // SAFETY: the block lies within the work. Its last addition is the only one to write a
            // destination, so an output that is also a source has been read by then.
            unsafe { self.sum_block(&block, start) }
        }
    }

    /// The destinations of `block` have been moved on to `start` already, but not its sources.
    unsafe fn sum_block(&self, block: &Work, start: usize) {
        let halves = block
            .sources
            .split_at(left_of_pairwise_sum(block.sources.len()));
        let mut left = Block(MaybeUninit::uninit());
        let mut right = Block(MaybeUninit::uninit());
        // SAFETY: the caller vouches for the block, and both operands then hold all of it.
        unsafe {
            let sources = &[
                self.operand(halves.0, block, start, &mut left),
                self.operand(halves.1, block, start, &mut right),
            ];
            (self.fold)(&Work { sources, ..*block });
        }
    }

    /// Returns where the sum of `sources` lies. If there are several, it is written to `room`.
    #[inline]
    unsafe fn operand(
        &self,
        sources: &[Source],
        block: &Work,
        start: usize,
        room: &mut Block,
    ) -> Source {
        if let [only] = *sources {
            let offset = self.offset(start, only.is_partial_sum);
            return Source {
                start: only.start.wrapping_add(offset),
                ..only
            };
        }
        let room = room.0.as_mut_ptr().cast();
        let part = Work {
            sources,
            slot: Some(room),
            output: None,
            makes_partial_sum: true,
            ..*block
        };
        // SAFETY: the room holds a whole block of partial sums.
        unsafe { self.sum_block(&part, start) };
        Source {
            start: room,
            is_input: false,
            is_partial_sum: true,
        }
    }

    #[inline]
    fn offset(&self, element_bytes: usize, is_partial_sum: bool) -> usize {
        if is_partial_sum {
            element_bytes << self.width_shift
        } else {
            element_bytes
        }
    }
}
