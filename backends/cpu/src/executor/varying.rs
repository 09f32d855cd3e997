//! all_to_all_v, in which every pair of ranks has its own count.
//!
//! A rank that relays a block is not told its length. So the schedule runs twice: first with every
//! piece carrying the length of its block, and then with the data.
#![allow(unsafe_code)]

use std::mem;

use kanga_lower::{dataflow::Pieces, pull::Fold};

use super::{
    rank_schedule::{RankBand, RankSchedule},
    walk::{Executor, Layout, LengthTables},
};
use crate::{
    error::Error,
    kernel::Kernel,
    operation::Operation,
    signature::Signature,
    transport::{Completion, Transport},
};

/// The memory of an all_to_all_v. Each list has a count of elements for each member.
pub struct VaryingBuffers<'a> {
    pub input: &'a [u8],
    pub send_counts: &'a [usize],
    pub output: &'a mut [u8],
    pub receive_counts: &'a [usize],
}

impl<T: Transport> Executor<T> {
    /// # Safety
    /// `schedule` was made for this executor's transport.
    pub unsafe fn run_v(
        &mut self,
        schedule: &mut RankSchedule,
        operation: Operation,
        buffers: VaryingBuffers,
    ) -> Result<(), Error> {
        let rank = schedule.rank;
        let element_bytes = operation.element.bytes();
        rank.check_send_counts(buffers.input.len() / element_bytes, buffers.send_counts)?;
        rank.check_receive_counts(buffers.output.len() / element_bytes, buffers.receive_counts)?;
        let signature = schedule.signature(operation, None, false);
        // The ranks have different sizes, so all take the band that has no limit.
        let band = schedule.bands.last().expect("a schedule has a band");

        let mut tables = mem::take(&mut self.length_tables);
        // SAFETY: the caller vouches for the schedule, and there is a count for each member.
        unsafe { self.exchange_lengths(band, signature, buffers.send_counts, &mut tables)? };
        let announced = tables.announced.iter().zip(buffers.receive_counts);
        for (sender, (&sent, &expected)) in announced.enumerate() {
            if sent != expected {
                return Err(Error::CountsDiffer {
                    sender,
                    sent,
                    receiver: rank.position,
                    expected,
                });
            }
        }
        // SAFETY: the counts fill the buffers, and the peers send as much as they have announced.
        unsafe { self.exchange_data(band, signature, element_bytes, buffers, &mut tables)? };
        self.length_tables = tables;
        Ok(())
    }

    /// Fills in the announced counts, and the length of the block on which each fold works.
    unsafe fn exchange_lengths(
        &mut self,
        band: &RankBand,
        signature: Signature,
        send_counts: &[usize],
        tables: &mut LengthTables,
    ) -> Result<(), Error> {
        let mut layout = Announcement {
            send_counts,
            announced: tables.announced.as_mut_ptr(),
            block_lengths: &mut tables.block_lengths,
        };
        let passes = band.tiling.passes(size_of::<usize>());
        let program = band.program(false);
        self.transport.begin(signature, Completion::AgreedByData);
        // SAFETY: every rank takes this band and this one pass. Both lists have a length per block.
        unsafe {
            self.walk(
                program,
                &band.send_list,
                passes,
                Kernel::copy(),
                &mut layout,
            )?
        };
        self.transport.end()
    }

    unsafe fn exchange_data(
        &mut self,
        band: &RankBand,
        signature: Signature,
        element_bytes: usize,
        buffers: VaryingBuffers,
        tables: &mut LengthTables,
    ) -> Result<(), Error> {
        let mut layout = UnequalBlocks {
            input: buffers.input.as_ptr(),
            output: buffers.output.as_mut_ptr(),
            sent: BlockList::new(buffers.send_counts, &mut tables.input_starts),
            received: BlockList::new(buffers.receive_counts, &mut tables.output_starts),
            element_bytes,
            block_lengths: &tables.block_lengths,
            pieces: &band.pieces,
        };
        let program = band.program(false);
        let folds = program.folds.iter().enumerate();
        let longest = folds.map(|(index, fold)| layout.length(index, fold)).max();
        let passes = band.tiling.whole_passes(longest.unwrap_or(0));
        // The exchange of the lengths has shown that all ranks make this call.
        self.transport.begin(signature, Completion::AgreedByData);
        // SAFETY: every rank takes this band and whole tiles. The buffers lie apart, and a fold that
        // touches one of them was told the count of that block.
        unsafe {
            self.walk(
                program,
                &band.send_list,
                passes,
                Kernel::copy(),
                &mut layout,
            )?
        };
        self.finish_uneven_walk(&band.send_list)?;
        self.transport.end()
    }
}

/// Every piece of a block carries that block's length.
struct Announcement<'a> {
    send_counts: &'a [usize],
    announced: *mut usize,
    block_lengths: &'a mut [usize],
}

impl Layout for Announcement<'_> {
    fn length(&self, _index: usize, _fold: &Fold) -> usize {
        size_of::<usize>()
    }

    fn input(&self, block: u32, _piece: u32) -> *const u8 {
        (&raw const self.send_counts[block as usize]).cast()
    }

    fn output(&self, block: u32, _piece: u32) -> *mut u8 {
        self.announced.wrapping_add(block as usize).cast()
    }

    unsafe fn observe(&mut self, index: usize, operand: *const u8) {
        // SAFETY: the operand can be read for `length` bytes.
        self.block_lengths[index] = unsafe { operand.cast::<usize>().read_unaligned() };
    }
}

struct UnequalBlocks<'a> {
    input: *const u8,
    output: *mut u8,
    sent: BlockList<'a>,
    received: BlockList<'a>,
    element_bytes: usize,
    block_lengths: &'a [usize],
    pieces: &'a Pieces,
}

/// The blocks of one buffer, in elements.
struct BlockList<'a> {
    counts: &'a [usize],
    starts: &'a [usize],
}

impl<'a> BlockList<'a> {
    fn new(counts: &'a [usize], starts: &'a mut [usize]) -> BlockList<'a> {
        for block in 1..counts.len() {
            starts[block] = starts[block - 1] + counts[block - 1];
        }
        BlockList { counts, starts }
    }

    fn start_of(&self, block: u32, piece: u32, pieces: &Pieces) -> usize {
        let count = self.counts[block as usize] as u64;
        self.starts[block as usize] + pieces.elements(piece, count).start as usize
    }
}

impl Layout for UnequalBlocks<'_> {
    fn length(&self, index: usize, fold: &Fold) -> usize {
        let count = self.block_lengths[index] as u64;
        let elements = self.pieces.elements(fold.piece, count);
        (elements.end - elements.start) as usize * self.element_bytes
    }

    fn input(&self, block: u32, piece: u32) -> *const u8 {
        let start = self.sent.start_of(block, piece, self.pieces);
        self.input.wrapping_add(start * self.element_bytes)
    }

    fn output(&self, block: u32, piece: u32) -> *mut u8 {
        let start = self.received.start_of(block, piece, self.pieces);
        self.output.wrapping_add(start * self.element_bytes)
    }
}
