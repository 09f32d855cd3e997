//! Walks a program through the passes of one call.
#![allow(unsafe_code)]

use std::{iter, ptr};

use kanga_ir::{Content, Kind};
use kanga_lower::pull::{Fold, Operand, Program};

use super::{
    rank_schedule::{RankSchedule, SendList},
    tiling::Pass,
};
use crate::{
    error::Error,
    kernel::{Kernel, Source, Work},
    transport::{FINISHED, Tick, Transport},
};

/// Its tables are sized when a schedule is loaded, so that calls allocate nothing.
pub(crate) struct Executor<T> {
    pub transport: T,
    ranks: u32,
    /// The operands of the current fold.
    sources: Vec<Source>,
    /// How many bytes of each slot its latest fold wrote.
    filled_bytes: Vec<usize>,
    pub(super) length_tables: LengthTables,
}

// SAFETY: the pointers in `sources` are written afresh before each use.
unsafe impl<T: Send> Send for Executor<T> {}

/// The tables of an all_to_all_v. They count elements.
#[derive(Default)]
pub(super) struct LengthTables {
    /// For each fold, the length of the block on which it works.
    pub block_lengths: Vec<usize>,
    /// For each peer, the length of the block that it sends here.
    pub announced: Vec<usize>,
    pub input_starts: Vec<usize>,
    pub output_starts: Vec<usize>,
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
    unsafe fn observe(&mut self, _index: usize, _operand: *const u8) {}
}

impl<T: Transport> Executor<T> {
    pub fn new(transport: T, ranks: usize) -> Executor<T> {
        Executor {
            transport,
            ranks: ranks as u32,
            sources: vec![],
            filled_bytes: vec![],
            length_tables: LengthTables::default(),
        }
    }

    /// This must come before the first call with `schedule`.
    pub fn reserve_for(&mut self, schedule: &RankSchedule) {
        for band in &schedule.bands {
            // The in-place program has all that the other one has.
            let program = band.program(true);
            let widest = program.folds.iter().map(|fold| fold.operands.len()).max();
            let unset = Source {
                start: ptr::null(),
                is_input: false,
                is_partial_sum: false,
            };
            grow(&mut self.sources, widest.unwrap_or(0), unset);
            grow(&mut self.filled_bytes, program.slots as usize, 0);
            if schedule.rank.kind == Kind::AllToAllV {
                let tables = &mut self.length_tables;
                grow(&mut tables.block_lengths, program.folds.len(), 0);
                grow(&mut tables.announced, schedule.rank.size, 0);
                grow(&mut tables.input_starts, schedule.rank.size, 0);
                grow(&mut tables.output_starts, schedule.rank.size, 0);
            }
        }
    }

    /// # Safety
    /// `program`, `send_list` and `passes` belong to one band of a schedule for this transport. Every
    /// peer with the same signature walks its own program of that band with the same strides. Each
    /// piece of `layout` can be read for its length, or written if it is output, and pieces overlap
    /// only as `program` was told.
    #[inline]
    pub(super) unsafe fn walk(
        &mut self,
        program: &Program,
        send_list: &SendList,
        passes: impl ExactSizeIterator<Item = Pass>,
        kernel: Kernel,
        layout: &mut impl Layout,
    ) -> Result<(), Error> {
        let pass_count = passes.len();
        for pass in passes {
            if let Some(tick) = pass.end_of_predecessor() {
                self.wait_for_all(&program.readers, tick)?;
            }
            for (index, fold) in program.folds.iter().enumerate() {
                for wait in &fold.waits {
                    let tick = pass.tick(wait.step);
                    self.transport.wait(wait.peer as usize, tick)?;
                }
                // SAFETY: the waits are over, and the caller vouches for the rest.
                unsafe { self.fold(index, fold, pass, kernel, layout) };
                if fold.signals {
                    self.transport.signal(pass.tick(fold.step));
                    if !send_list.messages.is_empty() {
                        self.send_step(send_list, pass, fold.step)?;
                    }
                }
            }
            // The writers only need to know if a later pass reuses this half of their memory.
            if pass.number + 2 < pass_count {
                self.signal_also_to(&send_list.writers, pass.end())?;
            }
        }
        Ok(())
    }

    /// Ends a walk in which peers may have had more passes or fewer. A peer with more must not wait
    /// for this rank in them, and none of its messages may be left over.
    pub(super) fn finish_uneven_walk(&mut self, send_list: &SendList) -> Result<(), Error> {
        self.signal_also_to(&send_list.partners, FINISHED)?;
        self.wait_for_all(&send_list.partners, FINISHED)
    }

    /// Signals to this host, and to some peers on others.
    fn signal_also_to(&mut self, remote_peers: &[u32], tick: Tick) -> Result<(), Error> {
        self.transport.signal(tick);
        for &peer in remote_peers {
            self.transport.send(peer as usize, tick, iter::empty())?;
        }
        Ok(())
    }

    fn wait_for_all(&mut self, peers: &[u32], tick: Tick) -> Result<(), Error> {
        for &peer in peers {
            self.transport.wait(peer as usize, tick)?;
        }
        Ok(())
    }

    /// Sends one message to each peer on another host that waits for `step`.
    #[inline(never)]
    fn send_step(&mut self, send_list: &SendList, pass: Pass, step: u32) -> Result<(), Error> {
        for messages in send_list.of_step(step).chunk_by(|a, b| a.peer == b.peer) {
            let peer = messages[0].peer as usize;
            let slots = messages.iter().filter_map(|message| message.slot);
            let slots = slots.map(|slot| (pass.offset(slot), self.filled_bytes[slot.0 as usize]));
            self.transport.send(peer, pass.tick(step), slots)?;
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn fold(
        &mut self,
        index: usize,
        fold: &Fold,
        pass: Pass,
        kernel: Kernel,
        layout: &mut impl Layout,
    ) {
        let tile_start = pass.number * pass.covered;
        let rest = layout.length(index, fold).saturating_sub(tile_start);
        let bytes = rest.min(pass.covered);
        let makes_partial_sum = fold.content == Content::PartialSum;
        if let Some(slot) = fold.slot {
            let shift = if makes_partial_sum {
                kernel.width_shift()
            } else {
                0
            };
            self.filled_bytes[slot.0 as usize] = bytes << shift;
        }
        if bytes == 0 {
            return;
        }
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
                } => Source {
                    start: self.transport.readable(owner as usize, pass.offset(slot)),
                    is_input: false,
                    is_partial_sum: content == Content::PartialSum,
                },
            };
        }
        let slot_start = |slot| self.transport.writable(pass.offset(slot));
        let output_start = |block| layout.output(block, fold.piece).wrapping_add(tile_start);
        let work = Work {
            sources,
            slot: fold.slot.map(slot_start),
            output: fold.output.map(output_start),
            bytes,
            ranks: self.ranks,
            makes_partial_sum,
        };
        // SAFETY: the tile lies within its piece, and within one stride of a slot. The waits order
        // every write of a slot with every other access to it, and no slot is folded into itself.
        unsafe {
            layout.observe(index, work.sources[0].start);
            kernel.run(&work);
        }
    }
}

fn grow<T: Clone>(table: &mut Vec<T>, length: usize, filler: T) {
    if table.len() < length {
        table.resize(length, filler);
    }
}
