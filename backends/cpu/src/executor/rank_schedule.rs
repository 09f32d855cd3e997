//! One rank's share of a collective: its programs for every band, and what it sends to other hosts.

use std::sync::Arc;

use kanga_ir::{Accumulate, units::Bytes};
use kanga_lower::{
    Aliasing,
    dataflow::Pieces,
    pull::{Program, Twins},
};

use super::{
    send_list::{SendList, find_needless_slots},
    tiling::Tiling,
};
use crate::{
    call::{Call, Portion},
    error::Error,
    group_rank::GroupRank,
    lowered::{Lowered, LoweredBand},
    operation::{Operation, Purpose},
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
    in_place: RankProgram,
    /// The program for buffers that lie apart is only kept if it differs.
    apart: Option<RankProgram>,
    is_one_way: bool,
    pub has_partial_sums: bool,
    pub send_list: SendList,
    pub pieces: Arc<Pieces>,
    pub tiling: Tiling,
    /// Slots trade places only in a group on one host.
    pub twins: Option<Arc<Twins>>,
    /// Where each piece starts in a block of the latest call, and at the end that block's length.
    pub edges: Vec<usize>,
    /// The length of the longest of those pieces.
    pub longest_piece: usize,
}

pub(super) struct RankProgram {
    pub program: Program,
    /// For each fold, whether it may leave its slot unwritten. On one host the list is empty.
    pub has_needless_slot: Vec<bool>,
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
            portion: self.rank.portion,
        }
    }

    #[inline]
    pub fn serves(&self, call: Call) -> bool {
        // Comparing the slices themselves would call `memcmp`, even though they are mostly empty.
        self.rank.kind == call.kind
            && self.rank.portion == call.portion
            && self.root == call.root
            && self.pairs.iter().eq(call.pairs)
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
        mut operation: Operation,
        count: Option<usize>,
        is_eager: bool,
    ) -> Signature {
        let root = self.root;
        match self.rank.portion {
            Portion::Whole => {}
            Portion::ToRoot => operation.purpose = Purpose::Gather { root },
            Portion::FromRoot => operation.purpose = Purpose::Scatter { root },
        }
        Signature::new(CallDescription {
            kind: self.rank.kind,
            operation,
            summation: self.summation,
            root,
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
        let is_remote = |peer: u32| hosts[peer as usize] != hosts[position];
        let spans_hosts = hosts.iter().any(|&host| host != hosts[0]);
        let messages = lowering.messages(position);
        let program_for = |aliasing| {
            let program = lowering.program(position, aliasing);
            let has_needless_slot = if spans_hosts {
                find_needless_slots(&program, position as u32, &messages, is_remote)
            } else {
                vec![]
            };
            RankProgram {
                program,
                has_needless_slot,
            }
        };
        let in_place = program_for(rank.in_place());
        let apart = if in_place.program.spills > 0 {
            Some(program_for(Aliasing::Apart))
        } else {
            None
        };
        Ok(RankBand {
            max_bytes: band.max_bytes,
            send_list: SendList::new(&in_place.program, &messages, is_remote),
            twins: if spans_hosts {
                None
            } else {
                band.twins.clone()
            },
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
    pub fn program(&self, is_in_place: bool) -> &RankProgram {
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
