//! What the runtime needs from a network.

use std::{io::IoSlice, time::Duration};

use crate::{backoff::Polling, error::Error};

/// Point-to-point messages among the members of a group. Those between one pair keep their order.
/// Only [`Network::sleep`] and [`Network::finish_sending`] may wait.
pub trait Network: Send {
    /// Starts to send a message of under 2 GiB, which consists of these `parts`. What cannot leave at
    /// once is copied.
    fn send(&mut self, peer: usize, parts: &[IoSlice]) -> Result<(), Error>;

    /// Says that this rank will wait for the next message from `peer`, so that it can be made room for.
    fn expect(&mut self, _peer: usize) -> Result<(), Error> {
        Ok(())
    }

    /// Replaces `message` with the next one from `peer`, if one has arrived. If the connection is
    /// lost, this call and every later one for that peer fail.
    fn receive(&mut self, peer: usize, message: &mut Vec<u8>) -> Result<bool, Error>;

    /// Takes back a message that has been read, so that its buffer can hold another.
    fn recycle(&mut self, _message: Vec<u8>) {}

    /// Says whether all that was sent has left, so that it needs no more help from this rank.
    fn is_flushed(&mut self) -> Result<bool, Error>;

    /// Returns a peer whose message has not left yet.
    fn slowest_receiver(&self) -> Option<usize>;

    /// Lets the network do its work, for its other users too. Every long wait calls this.
    fn progress(&mut self) -> Result<(), Error>;

    /// Says whether data moves while nobody polls, so that a waiting rank may sleep.
    fn moves_by_itself(&self) -> bool;

    /// Says whether a rank that waits for this network must poll, or is woken from [`Network::sleep`].
    fn polling(&self) -> Polling;

    /// Gives up the core until data comes from `sender` or more can be sent, and at most for `longest`.
    fn sleep(&mut self, sender: Option<usize>, longest: Duration) -> Result<(), Error>;

    /// Tries, for a bounded time, to deliver what has been sent. Nothing is sent after this.
    fn finish_sending(&mut self);
}
