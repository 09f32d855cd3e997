//! One rank's share of a collective: its programs for every band, and what it sends to other hosts.

use std::sync::Arc;

use kanga_ir::{Accumulate, units::Bytes};
use kanga_lower::{
    Aliasing,
    dataflow::Pieces,
    pull::{Message, Operand, Program},
};

use super::tiling::Tiling;
use crate::{
    call::Call,
    error::Error,
    group_rank::GroupRank,
    lowered::{Lowered, LoweredBand},
    operation::Operation,
    signature::{CallDescription, Signature},
    summation::Summation,
};

pub(crate) struct RankSchedule {
    pub rank: GroupRank,
    /// Its order is the one that was proved. Any schedule can be run with an accumulator.
    pub summation: Summation,
    /// If the caller has loaded it, this is the accumulator that its file asks for.
    pub loaded_as: Option<Accumulate>,
    /// Whether it must refuse the floats whose bits depend on the order of a sum.
    pub(super) needs_exact_arithmetic: bool,
    root: usize,
    pairs: Vec<(usize, usize)>,
    fingerprint: u32,
    /// As in the schedule, the last band has no limit.
    pub(super) bands: Vec<RankBand>,
}

pub(super) struct RankBand {
    max_bytes: Option<Bytes>,
    in_place: Program,
    /// The program for buffers that lie apart is only kept if it differs.
    apart: Option<Program>,
    is_one_way: bool,
    pub has_partial_sums: bool,
    pub send_list: SendList,
    pub pieces: Arc<Pieces>,
    pub tiling: Tiling,
    /// Where each piece starts in a block of the latest call, and at the end that block's length.
    pub edges: Vec<usize>,
    /// The length of the longest of those pieces.
    pub longest_piece: usize,
}

/// A rank's dealings with other hosts.
pub(super) struct SendList {
    /// What it owes them, in the order of the steps.
    pub messages: Vec<Message>,
    /// The peers whose slots it reads.
    pub writers: Vec<u32>,
    /// The peers whose slots it reads, and those that read its own.
    pub partners: Vec<u32>,
}

impl RankSchedule {
    /// Takes the share of the member at `position`, in a group that lies on these `hosts`.
    pub fn new(
        lowered: &Lowered,
        position: usize,
        hosts: &[usize],
        scratch_bytes: usize,
    ) -> Result<RankSchedule, Error> {
        if lowered.size() != hosts.len() {
            return Err(Error::WrongSize {
                ranks: lowered.size(),
                actual: hosts.len(),
            });
        }
        let rank = lowered.ranks[position];
        let mut bands = vec![];
        for band in &lowered.bands {
            bands.push(RankBand::new(band, rank, hosts, scratch_bytes)?);
        }
        Ok(RankSchedule {
            rank,
            summation: lowered.summation,
            loaded_as: None,
            needs_exact_arithmetic: lowered.needs_exact_arithmetic,
            root: lowered.root,
            pairs: lowered.pairs.clone(),
            fingerprint: lowered.fingerprint,
            bands,
        })
    }

    /// A schedule whose file asks for an accumulator keeps it, whatever the communicator asks.
    pub fn ask_to_accumulate(&mut self, asked: Accumulate) {
        self.summation.accumulate = asked.max(self.loaded_as.unwrap_or_default());
    }

    pub fn call(&self) -> Call<'_> {
        Call {
            kind: self.rank.kind,
            root: self.root,
            pairs: &self.pairs,
        }
    }

    #[inline]
    pub fn serves(&self, call: Call) -> bool {
        // Comparing the slices themselves would call `memcmp`, even though they are mostly empty.
        self.rank.kind == call.kind && self.root == call.root && self.pairs.iter().eq(call.pairs)
    }

    /// Returns at most how much memory the slots of an eager call take, or `None` if a call with
    /// blocks of `block_bytes` would have to wait for more than its data.
    #[inline]
    pub fn eager_slot_bytes(&mut self, block_bytes: usize) -> Option<usize> {
        if block_bytes == 0 {
            return Some(0);
        }
        let band = self.band_for(block_bytes);
        if !band.is_one_way {
            return None;
        }
        // No piece is longer than its block.
        band.tiling.single_pass_bytes(block_bytes)
    }

    #[inline]
    pub(super) fn signature(
        &self,
        operation: Operation,
        count: Option<usize>,
        is_eager: bool,
    ) -> Signature {
        Signature::new(CallDescription {
            kind: self.rank.kind,
            operation,
            summation: self.summation,
            root: self.root,
            count,
            schedule: self.fingerprint,
            is_eager,
        })
    }

    #[inline]
    pub(super) fn band_for(&mut self, block_bytes: usize) -> &mut RankBand {
        let size = Bytes(block_bytes.saturating_mul(self.rank.larger_blocks()) as u64);
        let mut bands = self.bands.iter_mut();
        let band = bands.find(|band| band.max_bytes.is_none_or(|max_bytes| size <= max_bytes));
        band.expect("the last band has no limit")
    }
}

impl RankBand {
    fn new(
        band: &LoweredBand,
        rank: GroupRank,
        hosts: &[usize],
        scratch_bytes: usize,
    ) -> Result<RankBand, Error> {
        let lowering = &band.lowering;
        let position = rank.position;
        let in_place = lowering.program(position, Aliasing::in_place(rank.kind, position));
        let apart = if in_place.spills > 0 {
            Some(lowering.program(position, Aliasing::Apart))
        } else {
            None
        };
        let is_remote = |peer: u32| hosts[peer as usize] != hosts[position];
        let spans_hosts = hosts.iter().any(|&host| host != hosts[0]);
        Ok(RankBand {
            max_bytes: band.max_bytes,
            send_list: SendList::new(&in_place, lowering.messages(position), is_remote),
            in_place,
            apart,
            is_one_way: band.is_one_way,
            has_partial_sums: band.has_partial_sums,
            pieces: band.pieces.clone(),
            tiling: Tiling::new(
                band.slots,
                lowering.graph().last_step(),
                scratch_bytes,
                spans_hosts,
            )?,
            edges: vec![0; band.pieces.per_block() as usize + 1],
            longest_piece: 0,
        })
    }

    #[inline]
    pub fn program(&self, is_in_place: bool) -> &Program {
        match &self.apart {
            Some(apart) if !is_in_place => apart,
            _ => &self.in_place,
        }
    }

    /// Fits the edges to blocks of `count` numbers. Programs tend to repeat a size, and that then
    /// costs nothing.
    #[inline]
    pub fn cut(&mut self, count: usize) {
        match &mut self.edges[..] {
            [_, end] => {
                *end = count;
                self.longest_piece = count;
            }
            [.., end] if *end == count => {}
            edges => {
                self.longest_piece = 0;
                for (piece, end) in (0..).zip(&mut edges[1..]) {
                    let elements = self.pieces.elements(piece, count as u64);
                    let length = (elements.end - elements.start) as usize;
                    *end = elements.end as usize;
                    self.longest_piece = self.longest_piece.max(length);
                }
            }
        }
    }
}

impl SendList {
    fn new(
        program: &Program,
        mut messages: Vec<Message>,
        is_remote: impl Fn(u32) -> bool,
    ) -> SendList {
        let only_remote = |mut peers: Vec<u32>| {
            peers.retain(|&peer| is_remote(peer));
            peers.sort_unstable();
            peers.dedup();
            peers
        };
        let mut writers = vec![];
        for operand in program.folds.iter().flat_map(|fold| &fold.operands) {
            if let Operand::Slot { owner, .. } = *operand {
                writers.push(owner);
            }
        }
        let writers = only_remote(writers);
        messages.retain(|message| is_remote(message.peer));
        messages.shrink_to_fit();
        SendList {
            messages,
            partners: only_remote([&writers[..], &program.readers].concat()),
            writers,
        }
    }

    /// Returns the messages of one step, sorted by peer.
    pub fn of_step(&self, step: u32) -> &[Message] {
        let start = self.messages.partition_point(|message| message.step < step);
        let end = self
            .messages
            .partition_point(|message| message.step <= step);
        &self.messages[start..end]
    }
}
