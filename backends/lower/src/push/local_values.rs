//! Finds a place for each value that a rank computes and later reads itself.

use rustc_hash::FxHashMap;

use super::stages::StagedFold;
use crate::{
    dataflow::{Dataflow, ValueId},
    linear_scan::LinearScan,
};

pub(super) struct LocalValues {
    /// The slot of each value that only its own kernel reads.
    pub slots: FxHashMap<ValueId, u32>,
    /// The number of the first slot after these.
    pub end_of_slots: u32,
    /// The stage of the last read of each other value. Those are kept in staging buffers.
    pub kept: FxHashMap<ValueId, usize>,
}

impl LocalValues {
    /// No peer touches these slots. So time counts folds and not steps, and a slot is free right
    /// after its last read.
    pub fn allocate(graph: &Dataflow, folds: &[StagedFold], first_slot: u32) -> LocalValues {
        let mut last_reads = FxHashMap::default();
        for (StagedFold { fold, .. }, index) in folds.iter().zip(0..) {
            for &operand in fold.operands(graph) {
                let is_local = graph[operand].owner == graph[fold.value].owner;
                if is_local && !graph[operand].is_input() {
                    last_reads.insert(operand, index);
                }
            }
        }
        let mut scan = LinearScan::default();
        let mut slots = FxHashMap::default();
        let mut kept = FxHashMap::default();
        for (&StagedFold { stage, fold }, index) in folds.iter().zip(0..) {
            let Some(&last_read) = last_reads.get(&fold.value) else {
                continue;
            };
            let last_stage = folds[last_read as usize].stage;
            if fold.is_forwarding {
                continue;
            } else if last_stage > stage {
                kept.insert(fold.value, last_stage);
            } else {
                let slot = first_slot + scan.allocate(index, last_read).index;
                slots.insert(fold.value, slot);
            }
        }
        LocalValues {
            slots,
            end_of_slots: first_slot + scan.place_count(),
            kept,
        }
    }
}
