//! Walks a program through the passes of one call.
#![allow(unsafe_code)]

use kanga_lower::{Fold, Operand, Program};

use super::{Routine, tiling::Pass};
use crate::{
    Error,
    kernel::{Kernel, Source, Work},
    transport::Transport,
};

pub(super) struct Walker<T> {
    pub transport: T,
    position: usize,
    ranks: u32,
    /// Has room for the widest fold, so that calls allocate nothing.
    sources: Vec<Source>,
}

// SAFETY: the pointers in `sources` are written afresh before each use.
unsafe impl<T: Send> Send for Walker<T> {}

/// Where the pieces of a call lie in the caller's buffers.
pub(super) trait Layout {
    /// The bytes of the piece that `fold`, number `index` of its program, works on.
    fn length(&self, index: usize, fold: &Fold) -> usize;

    fn input(&self, block: u32, piece: u32) -> *const u8;

    fn output(&self, block: u32, piece: u32) -> *mut u8;

    /// Sees the first operand of each fold that has anything to do.
    ///
    /// # Safety
    /// The operand can be read for this pass's tile.
    unsafe fn observe(&mut self, _index: usize, _operand: *const u8) {}
}

impl<T: Transport> Walker<T> {
    pub fn new(transport: T, routine: &Routine) -> Walker<T> {
        let folds = routine.bands.iter().flat_map(|band| &band.programs.get(true).folds);
        let sources = Vec::with_capacity(folds.map(|fold| fold.from.len()).max().unwrap_or(0));
        Walker { transport, position: routine.seat.position, ranks: routine.seat.size as u32, sources }
    }

    /// # Safety
    /// `program` and `passes` are of one band of the routine that this was made with, and every peer with the same
    /// signature walks its own program of that band with the same strides. Each piece of `layout` can be read, or
    /// written if it is output, for its length, and pieces overlap only as `program` was told.
    #[inline]
    pub unsafe fn walk(
        &mut self,
        program: &Program,
        passes: impl ExactSizeIterator<Item = Pass>,
        kernel: Kernel,
        layout: &mut impl Layout,
    ) -> Result<(), Error> {
        let count = passes.len();
        for pass in passes {
            if let Some(tick) = pass.end_of_predecessor() {
                program.readers.iter().try_for_each(|&peer| self.transport.wait(peer as usize, tick))?;
            }
            for (index, fold) in program.folds.iter().enumerate() {
                fold.waits.iter().try_for_each(|wait| self.transport.wait(wait.peer as usize, pass.tick(wait.step)))?;
                // SAFETY: the waits are over, and the caller vouches for the rest.
                unsafe { self.fold(index, fold, pass, kernel, layout) };
                if fold.signals {
                    self.transport.signal(pass.tick(fold.step));
                }
            }
            if count > 1 {
                self.transport.signal(pass.end());
            }
        }
        Ok(())
    }

    #[inline]
    unsafe fn fold(&mut self, index: usize, fold: &Fold, pass: Pass, kernel: Kernel, layout: &mut impl Layout) {
        let done = pass.number * pass.stride;
        let bytes = layout.length(index, fold).saturating_sub(done).min(pass.stride);
        if bytes == 0 {
            return;
        }
        let address = |owner, slot| self.transport.memory(owner).wrapping_add(pass.offset(slot));
        self.sources.clear();
        self.sources.extend(fold.from.iter().map(|&operand| match operand {
            Operand::Input { block } => {
                Source { start: layout.input(block, fold.piece).wrapping_add(done), is_input: true }
            }
            Operand::Slot { owner, slot } => Source { start: address(owner as usize, slot), is_input: false },
        }));
        let slot = fold.slot.map(|slot| address(self.position, slot));
        let output = fold.output.map(|block| layout.output(block, fold.piece).wrapping_add(done));
        // SAFETY: the tile lies within its piece, and within one stride of a slot. Lowering's waits order every write
        // of a slot with every other access to it, and it never folds a slot into itself.
        unsafe {
            layout.observe(index, self.sources[0].start);
            kernel.run(&Work { sources: &self.sources, slot, output, bytes, ranks: self.ranks });
        }
    }
}
