//! Calls in which every block has the same length.
#![allow(unsafe_code)]

use kanga_ir::Kind;
use kanga_lower::pull::Fold;

use super::{
    rank_schedule::RankSchedule,
    walk::{Executor, Layout, Walk},
};
use crate::{
    buffers::RawBuffers,
    call::Portion,
    error::Error,
    group_rank::GroupRank,
    kernel::Kernel,
    operation::Operation,
    transport::{Completion, Transport},
};

impl<T: Transport> Executor<T> {
    /// # Safety
    /// `schedule` was made for this executor's transport, and `buffers` are valid for the whole call.
    ///
    /// # Panics
    /// If the call is to be eager and cannot be. One with wide partial sums cannot.
    #[inline]
    pub unsafe fn run(
        &mut self,
        schedule: &mut RankSchedule,
        operation: Operation,
        buffers: RawBuffers,
        is_eager: bool,
    ) -> Result<(), Error> {
        let element = operation.element;
        let kernel = kernel_for(schedule, operation)?;
        let buffers = buffers.check(&schedule.rank, element.bytes())?;
        let block_bytes = buffers.count * element.bytes();
        let completion = if is_eager {
            assert_eq!(kernel.width_shift(), 0, "the log has no room for wide sums");
            let slot_bytes = schedule.eager_slot_bytes(block_bytes);
            let slot_bytes = slot_bytes.expect("the caller has asked whether it can be eager");
            Completion::Eager { slot_bytes }
        } else if block_bytes > 0 && all_hear_from_all(&schedule.rank) {
            Completion::AgreedByData
        } else {
            Completion::Barrier
        };
        let signature = schedule.signature(operation, Some(buffers.count), is_eager);
        self.transport.begin(signature, completion);

        let number_shift = element.dtype().bytes().ilog2();
        let band = schedule.band_for(block_bytes);
        band.cut(block_bytes >> number_shift);
        let longest = band.longest_piece << number_shift;
        let mut tiling = band.tiling.for_pieces_of(longest);
        if kernel.width_shift() > 0 && band.has_partial_sums {
            tiling = tiling.widened(1 << number_shift, kernel.width_shift())?;
        }
        let passes = tiling.passes(longest);
        let trades = if is_eager || tiling.is_inline(longest) {
            None
        } else {
            self.begin_trades(band, passes.len())
        };
        let walk = Walk {
            band,
            program: band.program(buffers.is_in_place),
            kernel,
            trades,
            pass_count: passes.len(),
        };
        let mut layout = EqualBlocks {
            input: buffers.input,
            output: buffers.output,
            block_bytes,
            number_shift,
            edges: &band.edges,
        };
        // SAFETY: the signature settles the band and its passes. The buffers hold all of the rank's
        // blocks, and they alias as the program was told.
        unsafe { self.walk(&walk, passes, &mut layout)? };
        if !is_eager {
            self.trade_history.change_sides();
        }
        self.transport.end()
    }
}

#[inline]
fn kernel_for(schedule: &RankSchedule, operation: Operation) -> Result<Kernel, Error> {
    let rank = &schedule.rank;
    let Operation {
        element, operator, ..
    } = operation;
    if !rank.kind.reduces() {
        return Ok(Kernel::copy());
    }
    match element.kernel_operator(operator) {
        Some(operator)
            if schedule.needs_exact_arithmetic && operator.order_matters(element.dtype()) =>
        {
            Err(Error::OrdersDiffer { operator, element })
        }
        Some(operator) => Ok(Kernel::new(element.dtype(), operator, schedule.summation)),
        None => Err(Error::NoSuchReduction {
            position: rank.position,
            operator,
            element,
        }),
    }
}

/// Says whether every rank's output depends on every rank's input.
#[inline]
fn all_hear_from_all(rank: &GroupRank) -> bool {
    match rank.kind {
        Kind::AllReduce
        | Kind::ReduceScatter
        | Kind::AllGather
        | Kind::AllToAll
        | Kind::AllToAllV => rank.portion == Portion::Whole,
        Kind::Broadcast | Kind::Reduce | Kind::Permute => false,
    }
}

struct EqualBlocks<'a> {
    input: *const u8,
    output: *mut u8,
    block_bytes: usize,
    /// The shift that turns numbers into bytes.
    number_shift: u32,
    /// Where each piece starts in its block, in numbers.
    edges: &'a [usize],
}

impl EqualBlocks<'_> {
    #[inline]
    fn offset(&self, block: u32, piece: u32) -> usize {
        block as usize * self.block_bytes + (self.edges[piece as usize] << self.number_shift)
    }
}

impl Layout for EqualBlocks<'_> {
    #[inline]
    fn length(&self, _index: usize, fold: &Fold) -> usize {
        let piece = fold.piece as usize;
        (self.edges[piece + 1] - self.edges[piece]) << self.number_shift
    }

    #[inline]
    fn input(&self, block: u32, piece: u32) -> *const u8 {
        self.input.wrapping_add(self.offset(block, piece))
    }

    #[inline]
    fn output(&self, block: u32, piece: u32) -> *mut u8 {
        self.output.wrapping_add(self.offset(block, piece))
    }
}
