//! Pairs of slots that may trade their memory.
//!
//! A cache line that one core has written and another has read ends up in the reader's cache. If the
//! first core writes it again, it must fetch it back before that, so the line crosses between the
//! cores twice for each time that it carries data. If the reader writes it next, it crosses once.
//!
//! Two slots are twins if each is read by no peer but the owner of the other. Twins can swap places
//! whenever they are used again, so that each rank writes the memory that it has read last.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::{lowering::Lowering, program::Slot};

/// One slot of one rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnedSlot {
    pub owner: u32,
    pub slot: Slot,
}

pub struct Twins {
    slots_per_rank: usize,
    /// The twin of each slot of each rank. A slot without one stands for itself.
    twins: Vec<OwnedSlot>,
}

impl Twins {
    /// Returns `None` if no slot has a twin. `lowering` must be that of the whole group, and no rank
    /// may have more than `slots_per_rank` slots.
    pub fn find(lowering: &Lowering, slots_per_rank: usize) -> Option<Twins> {
        let size = lowering.graph().size() as u32;
        let mut twins = vec![];
        for owner in 0..size {
            let slots = (0..slots_per_rank).map(Slot::new);
            twins.extend(slots.map(|slot| OwnedSlot { owner, slot }));
        }
        let mut result = Twins {
            slots_per_rank,
            twins,
        };

        // The slots that have no twin yet, by their owner and their reader.
        let mut single: FxHashMap<(u32, u32), Vec<Slot>> = FxHashMap::default();
        let mut has_any = false;
        for owner in 0..size {
            for (slot, reader) in slots_with_one_reader(lowering, owner) {
                match single.get_mut(&(reader, owner)).and_then(Vec::pop) {
                    Some(readers_slot) => {
                        let twin = OwnedSlot {
                            owner: reader,
                            slot: readers_slot,
                        };
                        result.pair(OwnedSlot { owner, slot }, twin);
                        has_any = true;
                    }
                    None if reader > owner => single.entry((owner, reader)).or_default().push(slot),
                    None => {}
                }
            }
        }
        if has_any { Some(result) } else { None }
    }

    /// Returns the twin of a slot, or else that slot.
    #[inline]
    pub fn of(&self, slot: OwnedSlot) -> OwnedSlot {
        self.twins[self.index(slot)]
    }

    fn pair(&mut self, first: OwnedSlot, second: OwnedSlot) {
        for (slot, twin) in [(first, second), (second, first)] {
            let index = self.index(slot);
            self.twins[index] = twin;
        }
    }

    #[inline]
    fn index(&self, slot: OwnedSlot) -> usize {
        slot.owner as usize * self.slots_per_rank + slot.slot.index()
    }
}

/// Returns each slot of `owner` that exactly one peer reads, together with that peer.
fn slots_with_one_reader(lowering: &Lowering, owner: u32) -> Vec<(Slot, u32)> {
    let mut reads = vec![];
    for message in lowering.messages(owner as usize) {
        if let Some(slot) = message.slot {
            reads.push((slot, message.peer));
        }
    }
    reads.sort_unstable();
    reads.dedup();
    let by_slot = reads.chunk_by(|a, b| a.0 == b.0);
    let sole_reads = by_slot.filter(|reads| reads.len() == 1);
    sole_reads.map(|reads| reads[0]).collect()
}
