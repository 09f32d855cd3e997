//! Protects the input of a call in place.
//!
//! If a fold's output would overwrite a piece of input that a later fold reads, the piece is first
//! spilled: it is copied to a slot, and is read from there afterwards. Spills have slots of their
//! own, which no peer touches, so each rank can decide alone whether it calls in place.

use rustc_hash::FxHashMap;

use crate::{
    aliasing::Aliasing,
    dataflow::{Dataflow, Role, ValueId},
    fold_order::OrderedFold,
    linear_scan::LinearScan,
};

/// The spills of one rank. A fold is named by its index in the rank's order.
#[derive(Default)]
pub(crate) struct Spills {
    by_fold: FxHashMap<usize, Spill>,
    /// For each input that is spilled, the fold before which that happens.
    fold_of_input: FxHashMap<ValueId, usize>,
    slots: LinearScan,
}

#[derive(Clone, Copy)]
pub(crate) struct Spill {
    /// The block of the input. The piece is that of the fold which follows.
    pub block: u32,
    /// Spill slots are counted from 0, and a pass puts them after its other slots.
    pub slot: u32,
}

struct LastRead {
    input: ValueId,
    fold: usize,
}

impl Spills {
    pub fn find(graph: &Dataflow, folds: &[OrderedFold], aliasing: Aliasing) -> Spills {
        let mut spills = Spills::default();
        if aliasing == Aliasing::Apart {
            return spills;
        }
        let last_reads = last_reads_of_input(graph, folds);
        for (index, fold) in folds.iter().enumerate() {
            let value = &graph[fold.value];
            // A fold reads all its operands before it writes, so its own reads do no harm.
            if !fold.is_forwarding
                && let Some(output_block) = value.output_block()
                && let Some(block) = aliasing.input_under(output_block)
                && let Some(last_read) = last_reads.get(&(block, value.piece))
                && last_read.fold > index
            {
                let allocation = spills.slots.allocate(index as u32, last_read.fold as u32);
                let slot = allocation.index;
                spills.by_fold.insert(index, Spill { block, slot });
                spills.fold_of_input.insert(last_read.input, index);
            }
        }
        spills
    }

    /// Returns the spill that must come just before a fold.
    pub fn before(&self, fold: usize) -> Option<Spill> {
        self.by_fold.get(&fold).copied()
    }

    /// Returns the slot in which a fold finds `input`, if it has been spilled by then.
    pub fn slot_of(&self, input: ValueId, fold: usize) -> Option<u32> {
        match self.fold_of_input.get(&input) {
            Some(spilled_before) if *spilled_before <= fold => {
                Some(self.by_fold[spilled_before].slot)
            }
            _ => None,
        }
    }

    pub fn count(&self) -> u32 {
        self.by_fold.len() as u32
    }

    pub fn slot_count(&self) -> u32 {
        self.slots.place_count()
    }
}

/// Returns the last read of the rank's own input, by block and piece.
fn last_reads_of_input(graph: &Dataflow, folds: &[OrderedFold]) -> FxHashMap<(u32, u32), LastRead> {
    let mut last_reads = FxHashMap::default();
    for (index, fold) in folds.iter().enumerate() {
        for &input in fold.operands(graph) {
            let operand = &graph[input];
            if let Role::Input { block } = operand.role
                && operand.owner == graph[fold.value].owner
            {
                last_reads.insert((block, operand.piece), LastRead { input, fold: index });
            }
        }
    }
    last_reads
}
