//! All that the executor knows about its peers.

use crate::{error::Error, signature::Signature};

/// The first bytes of a call's memory. They share a cache line with the counter, so they arrive
/// with a signal at no further cost. The memory after them starts on a cache line.
pub(crate) const INLINE_BYTES: usize = 40;

/// How far a rank has come in a call. Ticks only rise, from [`ARRIVED`] to at most [`FINISHED`].
pub(crate) type Tick = u64;
pub(crate) const ARRIVED: Tick = 1;
pub(crate) const FINISHED: Tick = Tick::MAX >> 1;

/// What a rank must still wait for at the end of a call, once its output is complete.
///
/// Unless a call is eager, no rank returns from it before every rank has begun it with the same
/// signature. A mismatch therefore fails the very call in which it happens, on all ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Completion {
    /// Every rank's output depends on every rank's input, and each wait on the way has compared
    /// signatures. The data itself proves that all ranks agree.
    AgreedByData,
    /// Some ranks hear nothing from some others, so the call ends with a barrier.
    Barrier,
    /// The rank returns at once. Its slots stay in the log, where they take `slot_bytes`. The next
    /// call that is not eager compares the signatures of this one too.
    Eager { slot_bytes: usize },
}

/// What a peer on another host will find at an offset of this rank's memory.
pub(crate) struct SentSlot<'a> {
    pub offset: usize,
    pub contents: &'a [u8],
}

/// A call is `begin`, any number of signals and waits, and then `end`. After an error, only `abort`
/// follows.
///
/// # Safety
/// A rank's memory for a call has [`INLINE_BYTES`] and then the scratch size that the transport was
/// made with, or the `slot_bytes` of an eager call. It lives as long as the transport, and no rank
/// is still using it for another call. What a rank wrote there before a signal happens before
/// whatever follows a wait that the signal ends. Only ranks that are in the same call, with the
/// same signature, end each other's waits.
#[allow(unsafe_code)]
pub(crate) unsafe trait Transport {
    fn begin(&mut self, signature: Signature, completion: Completion);

    /// Returns the place `offset` bytes into `owner`'s memory for this call, of which the caller will
    /// read so many `bytes`.
    fn readable(&self, owner: usize, offset: usize, bytes: usize) -> *const u8;

    /// Returns the same place for writing. The owner is this rank or a peer on this host.
    fn writable(&self, owner: usize, offset: usize) -> *mut u8;

    /// Returns how far an ordinary call must move its slots to keep them out of any rank's log.
    ///
    /// A rank that writes to a peer's memory does so, because it cannot know yet that the peer makes
    /// the same call. The memory of the call is longer by this much.
    fn bytes_to_end_of_log(&self) -> usize;

    /// Tells all peers on this host that this rank has reached `tick`.
    fn signal(&mut self, tick: Tick);

    /// Tells one peer on another host, and sends it the slots that it will read. The peer must wait
    /// for this tick or a later one in this call.
    fn send(&mut self, peer: usize, tick: Tick, slots: &[SentSlot]) -> Result<(), Error>;

    /// Waits until `peer` has reached `tick` or a later one.
    fn wait(&mut self, peer: usize, tick: Tick) -> Result<(), Error>;

    /// Says that this rank will not read again what peers wrote up to `tick`. The buffers in which
    /// that came from other hosts can then take the next messages while they are still in the cache.
    fn has_read_up_to(&mut self, _tick: Tick) {}

    /// Waits for what the call's [`Completion`] asks, and until all messages have left.
    fn end(&mut self) -> Result<(), Error>;

    /// Gives up for good. Peers that need this rank for this call or a later one fail with `reason`.
    fn abort(&mut self, reason: &Error);
}
