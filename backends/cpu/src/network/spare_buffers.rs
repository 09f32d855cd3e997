//! Keeps the buffers of finished messages for later ones.
//!
//! The buffer that was used last is taken first, since it is the most likely to be in the cache.
//! Long and short ones are kept apart, or a short message would push a long buffer out of its turn.

/// A buffer is long if it has room for more than this.
pub(super) const MAX_SHORT_BYTES: usize = 16 << 10;
/// All spare buffers have at most this many bytes between them.
const MAX_SPARE_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct SpareBuffers {
    short: Vec<Vec<u8>>,
    long: Vec<Vec<u8>>,
    bytes: usize,
}

impl SpareBuffers {
    /// Returns an empty buffer that suits a message of this `length`. It may still have to grow.
    pub fn take(&mut self, length: usize) -> Vec<u8> {
        let mut buffer = self.stack_for(length).pop().unwrap_or_default();
        self.bytes -= buffer.capacity();
        buffer.clear();
        buffer
    }

    pub fn put(&mut self, buffer: Vec<u8>) {
        let capacity = buffer.capacity();
        if capacity > 0 && self.bytes + capacity <= MAX_SPARE_BYTES {
            self.bytes += capacity;
            self.stack_for(capacity).push(buffer);
        }
    }

    fn stack_for(&mut self, length: usize) -> &mut Vec<Vec<u8>> {
        if length > MAX_SHORT_BYTES {
            &mut self.long
        } else {
            &mut self.short
        }
    }
}
