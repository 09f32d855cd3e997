//! What a rank can see of the slots of its peers on other hosts.
//!
//! A slot is read in the very message that brought it. A message is therefore kept until newer ones
//! have replaced all of its slots, and its buffer then takes another message.

use std::{mem, ops::Range, sync::Arc};

use rustc_hash::FxHashMap;

/// The buffers that wait to be used again have at most this many bytes between them.
const MAX_SPARE_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Mirror {
    /// The slots of the current call, by their owner and their offset.
    slots: FxHashMap<(usize, usize), ArrivedSlot>,
    /// The last of these is the most likely to be in the cache.
    spare_buffers: Vec<Vec<u8>>,
    spare_bytes: usize,
}

struct ArrivedSlot {
    message: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl Mirror {
    /// From now on, this `range` of the message is what `owner` has at `offset`.
    pub fn show(
        &mut self,
        owner: usize,
        offset: usize,
        message: &Arc<Vec<u8>>,
        range: Range<usize>,
    ) {
        let message = message.clone();
        let slot = ArrivedSlot { message, range };
        if let Some(replaced) = self.slots.insert((owner, offset), slot) {
            self.release(replaced.message);
        }
    }

    /// # Panics
    /// If the slot has not arrived in this call.
    pub fn contents(&self, owner: usize, offset: usize) -> &[u8] {
        let slot = &self.slots[&(owner, offset)];
        &slot.message[slot.range.clone()]
    }

    /// Forgets the slots of a call that has ended.
    pub fn clear(&mut self) {
        let mut slots = mem::take(&mut self.slots);
        for (_, slot) in slots.drain() {
            self.release(slot.message);
        }
        self.slots = slots;
    }

    /// Gives up one hold on a message.
    pub fn release(&mut self, message: Arc<Vec<u8>>) {
        if let Some(buffer) = Arc::into_inner(message) {
            self.recycle(buffer);
        }
    }

    pub fn recycle(&mut self, buffer: Vec<u8>) {
        if self.spare_bytes + buffer.capacity() <= MAX_SPARE_BYTES {
            self.spare_bytes += buffer.capacity();
            self.spare_buffers.push(buffer);
        }
    }

    pub fn spare_buffer(&mut self) -> Vec<u8> {
        let buffer = self.spare_buffers.pop().unwrap_or_default();
        self.spare_bytes -= buffer.capacity();
        buffer
    }
}
