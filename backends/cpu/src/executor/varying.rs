//! Calls in which blocks have different lengths: all_to_all_v, and an all-gather of unequal inputs.
//!
//! A rank that relays a block is not told its length. So in the first pass, every piece travels with
//! an [`Announcement`]. Each rank gets a block of every member, and so learns from that one pass how
//! the call goes on. Most calls need no other.
#![allow(unsafe_code)]

use std::hash::BuildHasher;

use kanga_ir::Kind;
use kanga_lower::{dataflow::Pieces, pull::Fold};
use rustc_hash::FxBuildHasher;

use super::{
    rank_schedule::RankSchedule,
    tiling::Pass,
    walk::{Executor, Layout, Walk},
};
use crate::{
    error::Error,
    kernel::Kernel,
    operation::{Operation, Purpose},
    transport::{Completion, FINISHED, Transport},
};

/// The memory of an all_to_all_v. Each list has a count of elements for each member.
pub struct VaryingBuffers<'a> {
    pub input: &'a [u8],
    pub send_counts: &'a [usize],
    pub output: &'a mut [u8],
    pub receive_counts: &'a [usize],
}

/// One block of a call, anywhere in memory. Its length counts elements.
#[derive(Clone, Copy, Debug)]
pub struct RawBlock {
    pub start: *mut u8,
    pub length: usize,
}

/// What the member that sends a block says about it, and about its own call.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Announcement {
    /// The block's length. The top bit is set if any block of this member needs more than one pass.
    length_and_flag: u64,
    /// A hash of each count that it sends, less one of each that it expects. Over all members these
    /// add up to zero if all counts match, so every rank learns of a mismatch between two others.
    balance: u64,
}

const NEEDS_MORE_PASSES: u64 = 1 << 63;

/// These are kept between calls, so that calls allocate nothing.
#[derive(Default)]
pub(crate) struct VaryingTables {
    /// For each fold, the length of the block on which it works.
    block_lengths: Vec<usize>,
    sent: Vec<Announcement>,
    received: Vec<Announcement>,
}

impl VaryingTables {
    pub fn reserve_for(&mut self, schedule: &RankSchedule) {
        for band in &schedule.bands {
            let folds = band.program(false).program.folds.len();
            self.block_lengths.reserve(folds);
        }
        self.sent.reserve(schedule.rank.size);
        self.received.reserve(schedule.rank.size);
    }
}

impl<T: Transport> Executor<T> {
    /// # Safety
    /// `schedule` was made for this executor's transport. There is a block in `sent` for each of the
    /// rank's input, and one in `received` for each member. No block in `received` overlaps another,
    /// but the rank's own may be the very block that it sends to itself.
    pub unsafe fn run_varying(
        &mut self,
        schedule: &mut RankSchedule,
        mut operation: Operation,
        sent: &[RawBlock],
        received: &[RawBlock],
        tables: &mut VaryingTables,
    ) -> Result<(), Error> {
        let rank = schedule.rank;
        let element_bytes = operation.element.bytes();
        // In an all_to_all_v the ranks have different sizes, so all take the band that has no limit.
        let mut mean_length = None;
        if rank.kind == Kind::AllGather {
            let total: usize = received.iter().map(|block| block.length).sum();
            mean_length = Some(total / rank.size);
            operation.purpose = Purpose::UnevenAllGather;
        }
        let signature = schedule.signature(operation, mean_length, false);
        let band = &*schedule.band_for(mean_length.map_or(usize::MAX, |it| it * element_bytes));
        let mut passes = band.tiling.whole_passes(0);
        let mut first_pass = passes.next().expect("there is a first pass");
        let mut announcing = band
            .tiling
            .pass_beside_the_first(size_of::<Announcement>())?;

        self.transport.begin(signature, Completion::AgreedByData);
        let mut walk = Walk {
            band,
            program: band.program(false),
            kernel: Kernel::copy(),
            trades: self.begin_trades(band, 2),
            pass_count: 1,
        };
        if let Some(trades) = walk.trades {
            first_pass = trades.apply(first_pass, 0);
            announcing = trades.apply(announcing, 1);
        }
        let mut blocks = UnequalBlocks {
            sent,
            received,
            element_bytes,
            block_lengths: &mut tables.block_lengths,
            pieces: &band.pieces,
        };
        blocks.announce(rank.position, first_pass, &mut tables.sent);
        tables.received.resize(rank.size, Announcement::default());
        let mut announcements = Announcements {
            sent: &tables.sent,
            received: tables.received.as_mut_ptr(),
            latest: Announcement::default(),
        };

        blocks.block_lengths.clear();
        for (index, fold) in walk.program.program.folds.iter().enumerate() {
            self.wait_before(fold, first_pass)?;
            // SAFETY: the signature settles the band. A fold touches the caller's memory only with a
            // length that the caller has given.
            unsafe {
                self.fold(&walk, index, announcing, 1, &mut announcements);
                blocks.learn_length(fold, announcements.latest.length(), rank.position)?;
                self.fold(&walk, index, first_pass, 0, &mut blocks);
                self.signal_after(fold, band, &[first_pass, announcing])?;
            }
        }

        let balances = tables.received.iter().map(|it| it.balance);
        if balances.fold(0, u64::wrapping_add) != 0 {
            // The receiver of a wrong count has aborted the group, so a barrier fails with its reason.
            self.transport.end()?;
            self.transport.begin(signature, Completion::Barrier);
            self.transport.end()?;
            return Err(Error::Bug);
        }
        if tables.received.iter().any(Announcement::needs_more_passes) {
            // SAFETY: the first pass has checked every length.
            unsafe { self.walk_later_passes(&mut walk, first_pass, &mut blocks)? };
        }
        self.trade_history.change_sides();
        self.transport.end()
    }

    /// Each rank has as many passes as the longest block needs that it sends, receives or relays.
    unsafe fn walk_later_passes(
        &mut self,
        walk: &mut Walk,
        first_pass: Pass,
        blocks: &mut UnequalBlocks,
    ) -> Result<(), Error> {
        let program = &walk.program.program;
        let send_list = &walk.band.send_list;
        // The second pass overwrites the announcements.
        self.signal_also_to(&send_list.writers, first_pass.end())?;
        self.wait_for_all(&program.readers, first_pass.end())?;

        let folds = program.folds.iter().enumerate();
        let longest = folds.map(|(index, fold)| blocks.length(index, fold)).max();
        let passes = walk.band.tiling.whole_passes(longest.unwrap_or(0));
        walk.pass_count = passes.len();
        // SAFETY: every rank takes whole tiles, and the caller vouches for the blocks.
        unsafe { self.walk(walk, passes.skip(1), blocks)? };

        // A peer with more passes must not wait for this rank in them, or leave messages over.
        self.signal_also_to(&send_list.partners, FINISHED)?;
        self.wait_for_all(&send_list.partners, FINISHED)
    }
}

impl Announcement {
    fn length(self) -> usize {
        (self.length_and_flag & !NEEDS_MORE_PASSES) as usize
    }

    fn needs_more_passes(&self) -> bool {
        self.length_and_flag & NEEDS_MORE_PASSES != 0
    }
}

/// Every piece of a block carries that block's announcement.
struct Announcements<'a> {
    sent: &'a [Announcement],
    received: *mut Announcement,
    /// The one that the latest fold has copied.
    latest: Announcement,
}

impl Layout for Announcements<'_> {
    fn length(&self, _index: usize, _fold: &Fold) -> usize {
        size_of::<Announcement>()
    }

    fn input(&self, block: u32, _piece: u32) -> *const u8 {
        (&raw const self.sent[block as usize]).cast()
    }

    fn output(&self, block: u32, _piece: u32) -> *mut u8 {
        self.received.wrapping_add(block as usize).cast()
    }

    unsafe fn observe(&mut self, operand: *const u8) {
        // SAFETY: the operand can be read for `length` bytes, and any bits are an announcement.
        self.latest = unsafe { operand.cast::<Announcement>().read_unaligned() };
    }
}

struct UnequalBlocks<'a> {
    sent: &'a [RawBlock],
    received: &'a [RawBlock],
    element_bytes: usize,
    block_lengths: &'a mut Vec<usize>,
    pieces: &'a Pieces,
}

impl UnequalBlocks<'_> {
    /// Makes the announcement of each block that the rank at `position` sends.
    fn announce(&self, position: usize, pass: Pass, announcements: &mut Vec<Announcement>) {
        let hash = |sender: usize, receiver: usize, block: RawBlock| {
            // A plain hash is nearly linear, and two wrong counts could then cancel out.
            let plain = FxBuildHasher.hash_one((sender, receiver, block.length));
            FxBuildHasher.hash_one(plain.wrapping_mul(plain.rotate_left(32) | 1))
        };
        let mut balance = 0u64;
        // An all-gather sends its one block to every member.
        let pairs = self.sent.iter().cycle().zip(self.received);
        for (peer, (&sent, &received)) in pairs.enumerate() {
            balance = balance.wrapping_add(hash(position, peer, sent));
            balance = balance.wrapping_sub(hash(peer, position, received));
        }
        let fits = |block: &RawBlock| {
            let mut pieces = 0..self.pieces.per_block();
            pieces.all(|piece| self.piece_bytes(piece, block.length) <= pass.covered)
        };
        let flag = if self.sent.iter().all(fits) {
            0
        } else {
            NEEDS_MORE_PASSES
        };
        announcements.clear();
        announcements.extend(self.sent.iter().map(|block| Announcement {
            length_and_flag: block.length as u64 | flag,
            balance,
        }));
    }

    /// Notes the length that has been announced to the next fold, unless the output expects another.
    fn learn_length(&mut self, fold: &Fold, length: usize, position: usize) -> Result<(), Error> {
        if let Some(sender) = fold.output {
            let expected = self.received[sender as usize].length;
            if length != expected {
                return Err(Error::CountsDiffer {
                    sender: sender as usize,
                    sent: length,
                    receiver: position,
                    expected,
                });
            }
        }
        self.block_lengths.push(length);
        Ok(())
    }

    fn piece_bytes(&self, piece: u32, block_length: usize) -> usize {
        let elements = self.pieces.elements(piece, block_length as u64);
        (elements.end - elements.start) as usize * self.element_bytes
    }

    fn start_of(&self, block: RawBlock, piece: u32) -> *mut u8 {
        let first_element = self.pieces.elements(piece, block.length as u64).start as usize;
        block.start.wrapping_add(first_element * self.element_bytes)
    }
}

impl Layout for UnequalBlocks<'_> {
    fn length(&self, index: usize, fold: &Fold) -> usize {
        self.piece_bytes(fold.piece, self.block_lengths[index])
    }

    fn input(&self, block: u32, piece: u32) -> *const u8 {
        self.start_of(self.sent[block as usize], piece)
    }

    fn output(&self, block: u32, piece: u32) -> *mut u8 {
        self.start_of(self.received[block as usize], piece)
    }
}
