//! The memory that the members of one host share.
//!
//! Each member has a region, which mostly it writes and the others read. The segment holds no pointers,
//! because every process maps it at another address. [`super::flags`] explains the sides.
//!
//! ```text
//!              |<------------ one cache line ------------>|
//! side 0       | counter | signature | inline slots (40 B) | slots ...
//! side 1       | counter | signature | inline slots (40 B) | slots ...
//! doorbell     | whether anybody sleeps until the member signals
//! abort notice | length | why the member has left ...
//! ```
#![allow(unsafe_code)]

use std::sync::{
    Arc,
    atomic::{
        AtomicU8, AtomicU32, AtomicU64, AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use memmap2::{MmapOptions, MmapRaw};

use super::{
    abort::{AbortNotice, MAX_NOTICE_BYTES},
    flags::{Header, Headers, RecordPlace},
    interface::INLINE_BYTES,
};
use crate::error::Error;

type SharedHeader = Header<AtomicU64>;

const CACHE_LINE: usize = 64;
/// Processors fetch cache lines in pairs, so records that start this far apart share no traffic.
const RECORD_ALIGNMENT: usize = 2 * CACHE_LINE;
const PAGE: usize = 4096;

const _: () = assert!(size_of::<SharedHeader>() + INLINE_BYTES == CACHE_LINE);

/// How much memory a rank has on each of its two sides. All ranks of a group must have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemorySize {
    /// The memory for the slots of one call.
    pub scratch_bytes: usize,
    /// The memory for the records of eager calls. Without any, no call is eager.
    pub log_bytes: usize,
}

impl MemorySize {
    /// This is enough unless a schedule is known to need more.
    pub const DEFAULT: MemorySize = MemorySize {
        scratch_bytes: 1 << 20,
        log_bytes: 0,
    };

    /// Returns the size of the record of a call whose slots take `slot_bytes`.
    #[inline]
    pub(super) fn record_bytes(slot_bytes: usize) -> usize {
        (CACHE_LINE + slot_bytes).next_multiple_of(RECORD_ALIGNMENT)
    }

    pub(super) fn region_bytes(self) -> usize {
        (2 * self.side_bytes() + RECORD_ALIGNMENT + size_of::<SharedNotice>())
            .next_multiple_of(PAGE)
    }

    /// Returns the offset at which the last record of a side starts at the latest.
    #[inline]
    pub(super) fn whole_log_bytes(self) -> usize {
        self.log_bytes.next_multiple_of(RECORD_ALIGNMENT)
    }

    fn side_bytes(self) -> usize {
        self.whole_log_bytes() + MemorySize::record_bytes(self.scratch_bytes)
    }
}

#[derive(Clone)]
pub(super) struct SharedSegment {
    _memory: Arc<MmapRaw>,
    /// The start of the memory is kept here to save a load in each poll.
    start: *mut u8,
    members: usize,
    region_bytes: usize,
    side_bytes: usize,
}

// SAFETY: `start` points into the mapping that the segment keeps alive. Everything but the slots is
// atomic, and the slots are only handed out as raw pointers.
unsafe impl Send for SharedSegment {}

#[repr(C)]
struct SharedNotice {
    length: AtomicUsize,
    /// The notice's call is repeated here, so that it can be read without decoding.
    call: AtomicU64,
    bytes: [AtomicU8; MAX_NOTICE_BYTES],
}

impl SharedSegment {
    /// `memory` must start as zeros.
    pub fn new(memory: MmapRaw, size: MemorySize) -> SharedSegment {
        SharedSegment {
            start: memory.as_mut_ptr(),
            members: memory.len() / size.region_bytes(),
            region_bytes: size.region_bytes(),
            side_bytes: size.side_bytes(),
            _memory: Arc::new(memory),
        }
    }

    /// Returns the start of the slots in one of `member`'s records.
    #[inline]
    pub fn slots(&self, member: usize, place: RecordPlace) -> *mut u8 {
        self.record(member, place)
            .wrapping_add(size_of::<SharedHeader>())
    }

    /// Only a member's first notice counts.
    pub fn publish_abort(&self, member: usize, notice: &AbortNotice) {
        let shared = self.shared_notice(member);
        if shared.length.load(Relaxed) > 0 {
            return;
        }
        let bytes = notice.encode();
        for (place, &byte) in shared.bytes.iter().zip(&bytes) {
            place.store(byte, Relaxed);
        }
        shared.call.store(notice.call, Relaxed);
        shared.length.store(bytes.len(), Release);
    }

    /// Returns the first call that `member` has not completed, if it has left the group.
    pub fn left_at_call(&self, member: usize) -> Option<u64> {
        let shared = self.shared_notice(member);
        if shared.length.load(Acquire) == 0 {
            return None;
        }
        Some(shared.call.load(Relaxed))
    }

    /// Returns the notice of a member that will signal no more.
    pub fn abort_notice(&self, member: usize) -> Option<AbortNotice> {
        let shared = self.shared_notice(member);
        let length = shared.length.load(Acquire);
        let bytes = shared.bytes.iter().take(length);
        let bytes: Vec<u8> = bytes.map(|byte| byte.load(Relaxed)).collect();
        AbortNotice::decode(&bytes)
    }

    /// Returns the word on which peers sleep until `member` signals. It has a cache line to itself.
    #[inline]
    pub fn doorbell(&self, member: usize) -> &AtomicU32 {
        let place = self.region(member).wrapping_add(2 * self.side_bytes);
        // SAFETY: each region has aligned room for a doorbell after its sides, and zeros are valid.
        unsafe { &*place.cast() }
    }

    fn shared_notice(&self, member: usize) -> &SharedNotice {
        let offset = 2 * self.side_bytes + RECORD_ALIGNMENT;
        let place = self.region(member).wrapping_add(offset);
        // SAFETY: each region has aligned room for a notice at its end, and zeros are valid.
        unsafe { &*place.cast() }
    }

    #[inline]
    fn record(&self, member: usize, place: RecordPlace) -> *mut u8 {
        debug_assert!(place.side < 2 && place.offset + CACHE_LINE <= self.side_bytes);
        self.region(member)
            .wrapping_add(place.side * self.side_bytes + place.offset)
    }

    #[inline]
    fn region(&self, member: usize) -> *mut u8 {
        assert!(member < self.members);
        self.start.wrapping_add(member * self.region_bytes)
    }
}

impl Headers for SharedSegment {
    type Word = AtomicU64;

    #[inline]
    fn header(&self, member: usize, place: RecordPlace) -> &SharedHeader {
        // SAFETY: a record starts at an aligned place within its side, and any bits are a valid
        // header. The protocol keeps slots and headers of one use of the side apart.
        unsafe { &*self.record(member, place).cast() }
    }
}

/// Returns zeros that belong to this process alone, and cost memory only once they are touched.
pub(super) fn private_memory(bytes: usize) -> Result<MmapRaw, Error> {
    let memory = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
    memory.map(MmapRaw::from).map_err(|_| Error::Allocation {
        bytes: bytes as u64,
    })
}
