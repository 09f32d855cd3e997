//! Walks a program through the passes of one call.
#![allow(unsafe_code)]

use std::{ptr, slice};

use kanga_ir::Content;
use kanga_lower::pull::{Fold, Operand, OwnedSlot, Slot};
use smallvec::SmallVec;

use super::{
    rank_schedule::{RankBand, RankProgram, RankSchedule},
    tiling::Pass,
    trading::{TradeHistory, Trades},
};
use crate::{
    error::Error,
    kernel::{Kernel, Source, Work},
    transport::{SentSlot, Tick, Transport},
};

/// Its tables are sized when a schedule is loaded, so that calls allocate nothing.
pub(crate) struct Executor<T> {
    pub transport: T,
    position: u32,
    ranks: u32,
    /// The operands of the current fold.
    sources: Vec<Source>,
    /// What the latest fold of each slot has made. There is a table for each pass that shares a walk.
    results: [Vec<FoldResult>; 2],
    pub(super) trade_history: TradeHistory,
}

// SAFETY: the pointers in `sources` and `results` are written afresh before each use.
unsafe impl<T: Send> Send for Executor<T> {}

/// The memory that holds a slot's value. That is the slot itself, unless it was needless.
#[derive(Clone, Copy)]
struct FoldResult {
    start: *const u8,
    bytes: usize,
}

/// What stays the same in all passes of a call.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub band: &'a RankBand,
    pub program: &'a RankProgram,
    pub kernel: Kernel,
    pub trades: Option<Trades>,
    pub pass_count: usize,
}

/// Where the pieces of a call lie in the caller's buffers.
pub(super) trait Layout {
    /// Returns the bytes of the piece on which `fold`, number `index` of its program, works.
    fn length(&self, index: usize, fold: &Fold) -> usize;

    fn input(&self, block: u32, piece: u32) -> *const u8;

    fn output(&self, block: u32, piece: u32) -> *mut u8;

    /// Sees the first operand of each fold that has anything to do.
    ///
    /// # Safety
    /// The operand can be read for this pass's tile.
    unsafe fn observe(&mut self, _operand: *const u8) {}
}

impl<T: Transport> Executor<T> {
    pub fn new(transport: T, position: usize, ranks: usize) -> Executor<T> {
        Executor {
            transport,
            position: position as u32,
            ranks: ranks as u32,
            sources: vec![],
            results: Default::default(),
            trade_history: TradeHistory::default(),
        }
    }

    /// This must come before the first call with `schedule`.
    pub fn reserve_for(&mut self, schedule: &RankSchedule) {
        for band in &schedule.bands {
            // The in-place program has all that the other one has.
            let program = &band.program(true).program;
            let widest = program.folds.iter().map(|fold| fold.operands.len()).max();
            let unset = Source {
                start: ptr::null(),
                is_input: false,
                is_partial_sum: false,
            };
            grow(&mut self.sources, widest.unwrap_or(0), unset);
            for results in &mut self.results {
                grow(results, program.slots as usize, FoldResult::EMPTY);
            }
        }
    }

    /// Returns how an ordinary call of so many `passes` trades its twin slots, if it has any.
    #[inline]
    pub(super) fn begin_trades(&mut self, band: &RankBand, passes: usize) -> Option<Trades> {
        band.twins.as_ref()?;
        let bytes_to_end_of_log = self.transport.bytes_to_end_of_log();
        Some(self.trade_history.begin(passes, bytes_to_end_of_log))
    }

    /// # Safety
    /// `walk` and `passes` belong to one band of a schedule for this transport. Every peer with the
    /// same signature walks its own program of that band with the same strides and trades. Each piece
    /// of `layout` can be read for its length, or written if it is output, and pieces overlap only as
    /// the program was told.
    #[inline]
    pub(super) unsafe fn walk(
        &mut self,
        walk: &Walk,
        passes: impl Iterator<Item = Pass>,
        layout: &mut impl Layout,
    ) -> Result<(), Error> {
        let program = &walk.program.program;
        for mut pass in passes {
            if let Some(trades) = walk.trades {
                pass = trades.apply(pass, pass.number);
            }
            if let Some(tick) = pass.end_of_predecessor() {
                self.wait_for_all(&program.readers, tick)?;
            }
            for (index, fold) in program.folds.iter().enumerate() {
                self.wait_before(fold, pass)?;
                // SAFETY: the waits are over, and the caller vouches for the rest.
                unsafe {
                    self.fold(walk, index, pass, 0, layout);
                    self.signal_after(fold, walk.band, &[pass])?;
                }
            }
            if pass.number + 1 < walk.pass_count {
                self.transport.has_read_up_to(pass.end());
            }
            // The writers only need to know if a later pass reuses this half of their memory.
            if pass.number + 2 < walk.pass_count {
                self.signal_also_to(&walk.band.send_list.writers, pass.end())?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn wait_before(&mut self, fold: &Fold, pass: Pass) -> Result<(), Error> {
        for wait in &fold.waits {
            let tick = pass.tick(wait.step);
            self.transport.wait(wait.peer as usize, tick)?;
        }
        Ok(())
    }

    /// Ends the fold's step if peers wait for it. The first of the `passes` gives the tick.
    ///
    /// # Safety
    /// Each of the passes has made the step's folds, with its index in the list as their `share`.
    #[inline(always)]
    pub(super) unsafe fn signal_after(
        &mut self,
        fold: &Fold,
        band: &RankBand,
        passes: &[Pass],
    ) -> Result<(), Error> {
        if !fold.signals {
            return Ok(());
        }
        self.transport.signal(passes[0].tick(fold.step));
        if band.send_list.messages.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller vouches for the folds.
        unsafe { self.send_step(band, passes, fold.step) }
    }

    /// Signals to this host, and to some peers on others.
    pub(super) fn signal_also_to(&mut self, remote_peers: &[u32], tick: Tick) -> Result<(), Error> {
        self.transport.signal(tick);
        for &peer in remote_peers {
            self.transport.send(peer as usize, tick, &[])?;
        }
        Ok(())
    }

    pub(super) fn wait_for_all(&mut self, peers: &[u32], tick: Tick) -> Result<(), Error> {
        for &peer in peers {
            self.transport.wait(peer as usize, tick)?;
        }
        Ok(())
    }

    /// Sends one message to each peer on another host that waits for `step`.
    #[inline(never)]
    unsafe fn send_step(
        &mut self,
        band: &RankBand,
        passes: &[Pass],
        step: u32,
    ) -> Result<(), Error> {
        let messages = band.send_list.of_step(step);
        for messages in messages.chunk_by(|a, b| a.peer == b.peer) {
            let mut slots = SmallVec::<[SentSlot; 4]>::new();
            for slot in messages.iter().filter_map(|message| message.slot) {
                for (pass, results) in passes.iter().zip(&self.results) {
                    let FoldResult { start, bytes } = results[slot.0 as usize];
                    slots.push(SentSlot {
                        offset: pass.offset(slot),
                        // SAFETY: a fold of this step has made the result, and nothing has written it since.
                        contents: unsafe { slice::from_raw_parts(start, bytes) },
                    });
                }
            }
            let peer = messages[0].peer as usize;
            self.transport.send(peer, passes[0].tick(step), &slots)?;
        }
        Ok(())
    }

    /// Makes fold number `index` on the tile of `pass`. Two passes that share a walk have the shares 0
    /// and 1.
    ///
    /// # Safety
    /// The fold's waits are over, and all else is as for [`Executor::walk`].
    #[inline(always)]
    pub(super) unsafe fn fold(
        &mut self,
        walk: &Walk,
        index: usize,
        pass: Pass,
        share: usize,
        layout: &mut impl Layout,
    ) {
        let fold = &walk.program.program.folds[index];
        let tile_start = pass.number * pass.covered;
        let rest = layout.length(index, fold).saturating_sub(tile_start);
        let bytes = rest.min(pass.covered);
        if bytes == 0 {
            if let Some(slot) = fold.slot {
                self.results[share][slot.0 as usize] = FoldResult::EMPTY;
            }
            return;
        }
        let bytes_of = |content| match content {
            Content::PartialSum => bytes << walk.kernel.width_shift(),
            _ => bytes,
        };

        let sources = &mut self.sources[..fold.operands.len()];
        for (source, &operand) in sources.iter_mut().zip(&fold.operands) {
            *source = match operand {
                Operand::Input { block } => Source {
                    start: layout.input(block, fold.piece).wrapping_add(tile_start),
                    is_input: true,
                    is_partial_sum: false,
                },
                Operand::Slot {
                    owner,
                    slot,
                    content,
                } => {
                    let (owner, offset) = walk.place_of(owner, slot, pass);
                    Source {
                        start: self.transport.readable(owner, offset, bytes_of(content)),
                        is_input: false,
                        is_partial_sum: content == Content::PartialSum,
                    }
                }
            };
        }
        let output_start = |block| layout.output(block, fold.piece).wrapping_add(tile_start);
        let mut work = Work {
            sources,
            slot: None,
            output: fold.output.map(output_start),
            bytes,
            ranks: self.ranks,
            makes_partial_sum: fold.content == Content::PartialSum,
        };
        if let Some(slot) = fold.slot {
            let start = if walk.may_skip_slot(index) {
                work.output
                    .map_or(work.sources[0].start, <*mut u8>::cast_const)
            } else {
                let (owner, offset) = walk.place_of(self.position, slot, pass);
                *work.slot.insert(self.transport.writable(owner, offset))
            };
            let bytes = bytes_of(fold.content);
            self.results[share][slot.0 as usize] = FoldResult { start, bytes };
        }
        // SAFETY: the tile lies within its piece, and within one stride of a slot. The waits order
        // every write of a slot with every other access to it, and no slot is folded into itself.
        unsafe {
            layout.observe(work.sources[0].start);
            walk.kernel.run(&work);
        }
    }
}

impl Walk<'_> {
    /// Returns the rank in whose memory a slot lies in this pass, and its offset there.
    #[inline(always)]
    fn place_of(&self, owner: u32, slot: Slot, pass: Pass) -> (usize, usize) {
        let mut place = OwnedSlot { owner, slot };
        if pass.is_traded
            && let Some(twins) = &self.band.twins
        {
            place = twins.of(place);
        }
        (place.owner as usize, pass.offset(place.slot))
    }

    /// In an average, a slot has other bits than the caller's buffers have.
    #[inline(always)]
    fn may_skip_slot(&self, index: usize) -> bool {
        self.program.has_needless_slot.get(index) == Some(&true) && !self.kernel.scales_copies()
    }
}

impl FoldResult {
    const EMPTY: FoldResult = FoldResult {
        start: ptr::dangling(),
        bytes: 0,
    };
}

fn grow<T: Clone>(table: &mut Vec<T>, length: usize, filler: T) {
    if table.len() < length {
        table.resize(length, filler);
    }
}
