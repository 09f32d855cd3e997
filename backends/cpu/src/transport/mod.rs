//! How a rank reaches its peers. The executor knows no more of them than this.

mod board;
mod patience;
mod threads;

use std::time::Duration;

pub(crate) use threads::Threads;

use crate::{Error, Signature};

/// The first bytes of a rank's memory, which arrive with its signals at no further cost. The rest is aligned to a
/// cache line.
pub(crate) const INLINE_BYTES: usize = 40;

/// How far a rank has come in a call. Ticks rise, and lie between [`ARRIVED`] and [`FINISHED`].
pub(crate) type Tick = u64;
pub(crate) const ARRIVED: Tick = 1;
pub(crate) const FINISHED: Tick = Tick::MAX >> 1;

/// A call is `begin`, any number of signals and waits, then `end`. After an error, only `leave` follows.
///
/// # Safety
/// Each rank's `memory` has as many bytes as the transport was made with, and lives as long as it. What a rank did
/// there before a signal happens before whatever follows a wait that the signal ends, and only ranks with the same
/// signature end each other's waits. No rank is still using that memory for another call.
#[allow(unsafe_code)]
pub(crate) unsafe trait Transport: Send {
    fn begin(&mut self, signature: Signature);

    /// Where `owner` keeps its slots during this call.
    fn memory(&self, owner: usize) -> *mut u8;

    fn signal(&mut self, tick: Tick);

    /// Until `peer` has signalled `tick` or a later one.
    fn wait(&mut self, peer: usize, tick: Tick) -> Result<(), Error>;

    /// Until every peer has begun this call, with the same signature.
    fn end(&mut self) -> Result<(), Error>;

    /// Gives up for good. Peers that then wait for this rank fail with `reason`.
    fn leave(&mut self, reason: &Error);

    /// The longest that one wait may last.
    fn set_timeout(&mut self, timeout: Duration);
}
