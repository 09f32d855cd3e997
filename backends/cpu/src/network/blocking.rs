//! Messages for the time in which a group forms, when a rank has nothing else to do than wait for them.

use std::{io::IoSlice, time::Duration};

use super::interface::Network;
use crate::{backoff::Backoff, error::Error, interrupt};

pub(super) struct Blocking<'a> {
    pub network: &'a mut dyn Network,
    pub position: usize,
    pub timeout: Duration,
    /// A wait lasts this much longer than the timeout that its error quotes.
    pub grace: Duration,
}

impl Blocking<'_> {
    /// The message may not have left yet when this returns.
    pub fn send(&mut self, peer: usize, message: &[u8]) -> Result<(), Error> {
        self.network.send(peer, &[IoSlice::new(message)])
    }

    /// Replaces `message` with the next one from `peer`.
    pub fn receive(&mut self, peer: usize, message: &mut Vec<u8>) -> Result<(), Error> {
        self.wait(Some(peer), |network| network.receive(peer, message))
    }

    /// Waits until all messages have left.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.wait(None, |network| network.is_flushed())
    }

    fn wait(
        &mut self,
        sender: Option<usize>,
        mut is_done: impl FnMut(&mut dyn Network) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let mut backoff = Backoff::new(true, self.network.polling());
        while !is_done(self.network)? {
            if backoff.waited >= self.timeout.saturating_add(self.grace) {
                let peer = sender.or(self.network.slowest_receiver());
                return Err(Error::Silent {
                    position: peer.unwrap_or(self.position),
                    timeout: self.timeout,
                });
            }
            interrupt::check(self.position)?;
            backoff.pause(|longest| self.network.sleep(sender, longest))?;
        }
        Ok(())
    }
}
