//! How a rank reaches its peers.
//!
//! The executor sees only the [`Transport`] trait, which a [`Connection`] implements. Peers on the
//! same host read each other's slots and counters in a shared segment. Peers on other hosts get the
//! same slots and signals as messages on a [`Network`](crate::Network).

mod abort;
mod connection;
mod doorbell;
pub(crate) mod flags;
mod forming;
mod interface;
mod mirror;
mod remote;
mod segment;

pub use connection::Connection;
pub use forming::{JoinSettings, unique_name};
pub(crate) use interface::{
    ARRIVED, Completion, FINISHED, INLINE_BYTES, SentSlot, Tick, Transport,
};
pub use segment::MemorySize;
