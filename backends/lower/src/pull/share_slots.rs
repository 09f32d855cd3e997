//! Allocates one rank's slots from the lifetimes of its values alone.
//!
//! A rank must know the slots that it reads at its peers. It works them out here as each peer does,
//! and needs no graph of the peer for that.

use itertools::Itertools;

use super::program::Slot;
use crate::{dataflow::Lifetime, linear_scan::LinearScan};

pub(super) struct RankSlots {
    /// The slot of each of the rank's values, in the order of the lifetimes.
    slots: Vec<Option<Slot>>,
    /// For each slot, the last value that takes it.
    last_occupants: Vec<usize>,
}

pub(super) struct TakenSlot {
    pub slot: Slot,
    /// Whether a later value takes the same slot.
    pub is_overwritten: bool,
}

impl RankSlots {
    /// Time counts steps. So a slot is free only in the step after its last read, and a wait for
    /// its readers names an earlier step than the waiter's own.
    pub fn allocate(lifetimes: &[Lifetime]) -> RankSlots {
        let value_count = lifetimes.last().map_or(0, |last| last.ordinals.end);
        let mut slots = vec![None; value_count];
        let mut last_occupants = vec![];
        let mut scan = LinearScan::default();
        for lifetime in lifetimes.iter().sorted_by_key(|lifetime| lifetime.written) {
            let Some(last_read) = lifetime.last_read else {
                continue;
            };
            for ordinal in lifetime.ordinals.clone() {
                let slot = scan.allocate(lifetime.written, last_read).index;
                slots[ordinal] = Some(Slot(slot));
                last_occupants.resize(scan.place_count() as usize, 0);
                last_occupants[slot as usize] = ordinal;
            }
        }
        RankSlots {
            slots,
            last_occupants,
        }
    }

    pub fn count(&self) -> u32 {
        self.last_occupants.len() as u32
    }

    /// Returns `None` for a value that is never read from a slot.
    pub fn of(&self, ordinal: usize) -> Option<TakenSlot> {
        let slot = self.slots[ordinal]?;
        Some(TakenSlot {
            slot,
            is_overwritten: self.last_occupants[slot.0 as usize] != ordinal,
        })
    }
}
