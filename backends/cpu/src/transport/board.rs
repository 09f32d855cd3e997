//! The memory that one rank writes and its peers read. It holds no pointers, so processes could share it too.
//!
//! ```text
//!            |<------------ one cache line ------------>|
//! even calls | counter | signature | inline slots (40 B) | slots ...
//! odd calls  | counter | signature | inline slots (40 B) | slots ...
//! ```
//!
//! A rank ends a call only when all have begun it. So when it begins call n + 2, all are done with call n, and it
//! may reuse that side without asking.
#![allow(unsafe_code)]

use std::{
    ptr::NonNull,
    sync::atomic::{
        AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use super::{FINISHED, INLINE_BYTES, Tick};
use crate::{Error, Signature, error::zeros};

/// Processors fetch cache lines in pairs.
const ALIGNMENT: usize = 128;

pub(super) struct Board {
    allocation: NonNull<[u8]>,
    sides: [*mut u8; 2],
}

#[repr(C)]
struct Header {
    /// A tick, and in the top bit which of this side's calls it belongs to. A peer sees the one it is in, or the one
    /// before, so one bit tells them apart.
    counter: AtomicU64,
    signature: [AtomicU64; 2],
}

const _: () = assert!(size_of::<Header>() + INLINE_BYTES == 64);

// SAFETY: the board owns its allocation. Headers are atomic, and the rest is only handed out as raw pointers.
unsafe impl Send for Board {}
// SAFETY: as above.
unsafe impl Sync for Board {}

impl Board {
    /// With `bytes` of slots on each side.
    pub fn new(bytes: usize) -> Result<Board, Error> {
        let side = (size_of::<Header>() + bytes).next_multiple_of(ALIGNMENT);
        let allocation = NonNull::from(Box::leak(zeros::<u8>(2 * side + ALIGNMENT)?.into_boxed_slice()));
        let start = allocation.cast::<u8>().as_ptr();
        let first = start.map_addr(|address| address.next_multiple_of(ALIGNMENT));
        Ok(Board { allocation, sides: [first, first.wrapping_add(side)] })
    }

    #[inline]
    pub fn slots(&self, call: u64) -> *mut u8 {
        self.sides[call as usize % 2].wrapping_add(size_of::<Header>())
    }

    /// Peers may read it once they have seen a tick of this call.
    #[inline]
    pub fn sign(&self, call: u64, signature: Signature) {
        self.header(call).signature.iter().zip(signature.0).for_each(|(word, value)| word.store(value, Relaxed));
    }

    #[inline]
    pub fn signature(&self, call: u64) -> Signature {
        Signature(self.header(call).signature.each_ref().map(|word| word.load(Relaxed)))
    }

    #[inline]
    pub fn publish(&self, call: u64, tick: Tick) {
        self.header(call).counter.store(mark(call) | tick, Release);
    }

    /// The owner's latest tick in `call`, or 0 if it has not begun that.
    #[inline]
    pub fn tick(&self, call: u64) -> Tick {
        let tick = self.header(call).counter.load(Acquire) ^ mark(call);
        if tick <= FINISHED { tick } else { 0 }
    }

    #[inline]
    fn header(&self, call: u64) -> &Header {
        // SAFETY: each side starts with aligned room for a header, zeros are a valid one, and slots begin after it.
        unsafe { &*self.sides[call as usize % 2].cast() }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        // SAFETY: it was leaked from a box, and nobody who could use it is left.
        drop(unsafe { Box::from_raw(self.allocation.as_ptr()) });
    }
}

fn mark(call: u64) -> u64 {
    (call / 2 % 2) << 63
}
