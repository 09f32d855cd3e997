//! What a rank can see of the slots of its peers on other hosts.
//!
//! A slot is read in the very message that brought it. A message is therefore kept until all of its
//! slots have been read or replaced, and its buffer then goes back to the network.

use std::{ops::Range, sync::Arc};

use rustc_hash::FxHashMap;

use super::interface::Tick;
use crate::network::Network;

#[derive(Default)]
pub(super) struct Mirror {
    /// The slots of the current call, by their owner and their offset.
    slots: FxHashMap<(usize, usize), ArrivedSlot>,
}

pub(super) struct ArrivedSlot {
    pub message: Arc<Vec<u8>>,
    /// The slot's place in the message.
    pub range: Range<usize>,
    /// The tick that the message signals.
    pub tick: Tick,
}

impl Mirror {
    /// From now on, this is what `owner` has at `offset`.
    pub fn show(
        &mut self,
        owner: usize,
        offset: usize,
        slot: ArrivedSlot,
        network: &mut dyn Network,
    ) {
        if let Some(replaced) = self.slots.insert((owner, offset), slot) {
            release(replaced.message, network);
        }
    }

    /// # Panics
    /// If the slot has not arrived in this call, or has been forgotten.
    pub fn contents(&self, owner: usize, offset: usize) -> &[u8] {
        let slot = &self.slots[&(owner, offset)];
        &slot.message[slot.range.clone()]
    }

    /// Forgets the slots that came with this `tick` or an earlier one.
    pub fn forget_up_to(&mut self, tick: Tick, network: &mut dyn Network) {
        for (_, slot) in self.slots.extract_if(|_, slot| slot.tick <= tick) {
            release(slot.message, network);
        }
    }
}

/// Gives up one hold on a message.
pub(super) fn release(message: Arc<Vec<u8>>, network: &mut dyn Network) {
    if let Some(buffer) = Arc::into_inner(message) {
        network.recycle(buffer);
    }
}
