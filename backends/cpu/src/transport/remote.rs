//! The protocol between hosts.
//!
//! A signal to a peer on another host is a message, and it brings the slots along. The receiver reads
//! them where they have arrived, through its [`Mirror`]. The waits that guard a slot guard its copy
//! there too, and so they also bound how much data is under way.
//!
//! ```text
//! | call | signature | tick | slots | offset, length | offset, length | bytes ... | bytes ... |
//! | call |     0     |  0   | abort notice ...
//! ```
//!
//! # Why no call can take another call's data
//!
//! Every message carries the number of its call and that call's signature. Its slots are used only
//! if both are the receiver's own. A message of a later call waits in the inbox, and one of an
//! earlier call is dropped.
//!
//! # Why every mismatch is found
//!
//! Ranks that disagree may send each other nothing, as two ranks do that each take the other for
//! the root. So the leaders of the hosts form a ring, and in every call each sends at least one
//! message to the next. Members of one host compare their calls in shared memory. If the ranks do
//! not all agree, then two members of a host or two neighbours on the ring must differ.

use std::{collections::VecDeque, io::IoSlice, sync::Arc, time::Duration};

use super::{
    abort::AbortNotice,
    interface::{ARRIVED, SentSlot, Tick},
    mirror::{self, ArrivedSlot, Mirror},
};
use crate::{error::Error, hosts::Hosts, network::Network, signature::Signature};

/// No signal has this tick, so it marks a message that holds an abort notice.
const ABORT: Tick = 0;

pub(super) struct Remote {
    /// Its errors must go through `root_cause`, so other modules only read it.
    network: Box<dyn Network>,
    position: usize,
    /// The positions on other hosts.
    peers: Vec<usize>,
    /// A leader's successor in the ring of hosts.
    next_leader: Option<usize>,
    pub mirror: Mirror,
    /// There is an inbox for each position.
    inboxes: Vec<Inbox>,
    call: u64,
    signature: Signature,
    /// The signatures of the eager calls right before this one. Peers may not have confirmed them.
    eager_calls: Vec<Signature>,
    has_told_next_leader: bool,
    has_unflushed_messages: bool,
    /// The buffer for all that comes before the contents of a message's slots.
    head: Vec<u8>,
}

#[derive(Clone, Default)]
struct Inbox {
    /// The messages that have arrived and have not been used.
    messages: VecDeque<Vec<u8>>,
    /// The call and the tick of the latest message that was used.
    reached: (u64, Tick),
}

struct MessageHeader {
    call: u64,
    signature: Signature,
    tick: Tick,
}

impl Remote {
    pub fn new(network: Box<dyn Network>, position: usize, hosts: &Hosts) -> Remote {
        let spans_hosts = hosts.count() > 1;
        let size = if spans_hosts {
            hosts.by_position().len()
        } else {
            0
        };
        let is_leader = hosts.leader_after(position, 0) == position;
        let next_leader = if is_leader && spans_hosts {
            Some(hosts.leader_after(position, 1))
        } else {
            None
        };
        Remote {
            network,
            position,
            peers: hosts.remote_from(position),
            next_leader,
            mirror: Mirror::default(),
            inboxes: vec![Inbox::default(); size],
            call: 0,
            signature: Signature::default(),
            eager_calls: vec![],
            has_told_next_leader: false,
            has_unflushed_messages: false,
            head: vec![],
        }
    }

    pub fn network(&self) -> &dyn Network {
        &*self.network
    }

    pub fn begin(&mut self, call: u64, signature: Signature) {
        self.call = call;
        self.signature = signature;
        self.has_told_next_leader = false;
    }

    pub fn send(&mut self, peer: usize, tick: Tick, slots: &[SentSlot]) -> Result<(), Error> {
        let header = MessageHeader {
            call: self.call,
            signature: self.signature,
            tick,
        };
        self.head.clear();
        header.write(&mut self.head);
        write_words(&mut self.head, [slots.len() as u64]);
        for slot in slots {
            let length = slot.contents.len();
            write_words(&mut self.head, [slot.offset as u64, length as u64]);
        }
        let mut parts = Vec::with_capacity(1 + slots.len());
        parts.push(IoSlice::new(&self.head));
        parts.extend(slots.iter().map(|slot| IoSlice::new(slot.contents)));
        self.has_unflushed_messages = true;
        self.has_told_next_leader |= self.next_leader == Some(peer);
        let sent = self.network.send(peer, &parts);
        sent.map_err(|error| self.root_cause(error))
    }

    /// Makes sure that the next host in the ring hears of this call.
    pub fn tell_next_leader(&mut self) -> Result<(), Error> {
        match self.next_leader {
            Some(leader) if !self.has_told_next_leader => self.send(leader, ARRIVED, &[]),
            _ => Ok(()),
        }
    }

    /// Says whether `peer` has signalled `tick` or a later one in the current call.
    pub fn has_reached(&mut self, peer: usize, tick: Tick) -> Result<bool, Error> {
        while self.inboxes[peer].reached < (self.call, tick) {
            if self.inboxes[peer].messages.is_empty() {
                let received = self.network.expect(peer).and_then(|()| self.receive(peer));
                if !received.map_err(|error| self.root_cause(error))? {
                    return Ok(false);
                }
            }
            let header = self.check(peer, &self.inboxes[peer].messages[0])?;
            if header.call > self.call {
                // The peer made another call than this rank did, and the ring will say which.
                return Ok(false);
            }
            let inbox = &mut self.inboxes[peer];
            inbox.reached = (header.call, header.tick);
            let message = inbox.messages.pop_front().unwrap_or_default();
            if header.call == self.call {
                let shown = self.show_slots(peer, message);
                shown.ok_or(Error::Garbled { position: peer })?;
            } else {
                self.network.recycle(message);
            }
        }
        Ok(true)
    }

    /// Fails if any peer has aborted or disagrees, even one that this rank is not waiting for.
    pub fn check_all_peers(&mut self) -> Result<(), Error> {
        for index in 0..self.peers.len() {
            let peer = self.peers[index];
            // A peer may close its connection once it has done its part. If this rank still needs
            // it, the wait for it will get the same error.
            while let Ok(true) = self.receive(peer) {}
            for message in &self.inboxes[peer].messages {
                self.check(peer, message)?;
            }
        }
        Ok(())
    }

    /// Says whether all messages have left. The network may not move again until the next call.
    pub fn is_flushed(&mut self) -> Result<bool, Error> {
        if self.has_unflushed_messages {
            let is_flushed = self.network.is_flushed();
            self.has_unflushed_messages = !is_flushed.map_err(|error| self.root_cause(error))?;
        }
        Ok(!self.has_unflushed_messages)
    }

    pub fn progress(&mut self) -> Result<(), Error> {
        let progressed = self.network.progress();
        progressed.map_err(|error| self.root_cause(error))
    }

    pub fn sleep(&mut self, sender: Option<usize>, longest: Duration) -> Result<(), Error> {
        let slept = self.network.sleep(sender, longest);
        slept.map_err(|error| self.root_cause(error))
    }

    pub fn forget_slots_up_to(&mut self, tick: Tick) {
        self.mirror.forget_up_to(tick, &mut *self.network);
    }

    pub fn end(&mut self, is_eager: bool) {
        self.forget_slots_up_to(Tick::MAX);
        if is_eager {
            self.eager_calls.push(self.signature);
        } else {
            self.eager_calls.clear();
        }
    }

    pub fn abort(&mut self, notice: &AbortNotice) {
        let header = MessageHeader {
            call: notice.call,
            signature: Signature::default(),
            tick: ABORT,
        };
        let mut message = vec![];
        header.write(&mut message);
        message.extend(notice.encode());
        for &peer in &self.peers {
            // A peer that cannot be told is left to its timeout.
            let _ = self.network.send(peer, &[IoSlice::new(&message)]);
        }
        self.network.finish_sending();
    }

    /// Moves the next message from `peer` to its inbox, if one has arrived.
    fn receive(&mut self, peer: usize) -> Result<bool, Error> {
        let mut message = vec![];
        let has_arrived = self.network.receive(peer, &mut message)?;
        if has_arrived {
            self.inboxes[peer].messages.push_back(message);
        }
        Ok(has_arrived)
    }

    /// A connection often breaks because its peer has aborted, and then the peer's reason says more.
    fn root_cause(&mut self, network_error: Error) -> Error {
        self.check_all_peers().err().unwrap_or(network_error)
    }

    /// Returns the header of a message. It fails if that shows that the current call cannot succeed.
    fn check(&self, peer: usize, message: &[u8]) -> Result<MessageHeader, Error> {
        let garbled = || Error::Garbled { position: peer };
        let mut rest = message;
        let header = MessageHeader::read(&mut rest).ok_or_else(garbled)?;
        if header.tick == ABORT && header.call <= self.call {
            return Err(AbortNotice::decode(rest).ok_or_else(garbled)?.into_error());
        }
        if let Some(ours) = self.signature_of(header.call) {
            Error::check_same_call((self.position, ours), (peer, header.signature))?;
        }
        Ok(header)
    }

    /// Returns `None` for a future call, and for one that all ranks have confirmed already.
    fn signature_of(&self, call: u64) -> Option<Signature> {
        match self.call.checked_sub(call)? as usize {
            0 => Some(self.signature),
            age => {
                let index = self.eager_calls.len().checked_sub(age)?;
                Some(self.eager_calls[index])
            }
        }
    }

    /// Hands a message's slots to the mirror. It returns `None` if the message is garbled.
    fn show_slots(&mut self, peer: usize, message: Vec<u8>) -> Option<()> {
        let message = Arc::new(message);
        let mut rest = &message[..];
        let tick = MessageHeader::read(&mut rest)?.tick;
        let [slots] = read_words(&mut rest)?;
        let mut table = rest.split_off(..(slots as usize).checked_mul(2 * size_of::<u64>())?)?;
        while let Some([offset, length]) = read_words(&mut table) {
            let start = message.len() - rest.len();
            let contents = rest.split_off(..length as usize)?;
            let slot = ArrivedSlot {
                message: message.clone(),
                range: start..start + contents.len(),
                tick,
            };
            self.mirror
                .show(peer, offset as usize, slot, &mut *self.network);
        }
        mirror::release(message, &mut *self.network);
        Some(())
    }
}

impl MessageHeader {
    fn write(&self, message: &mut Vec<u8>) {
        let Signature([first, second]) = self.signature;
        write_words(message, [self.call, first, second, self.tick]);
    }

    fn read(message: &mut &[u8]) -> Option<MessageHeader> {
        let [call, first, second, tick] = read_words(message)?;
        Some(MessageHeader {
            call,
            signature: Signature([first, second]),
            tick,
        })
    }
}

fn write_words<const N: usize>(message: &mut Vec<u8>, words: [u64; N]) {
    message.extend(words.map(u64::to_le_bytes).as_flattened());
}

fn read_words<const N: usize>(message: &mut &[u8]) -> Option<[u64; N]> {
    let bytes = message.split_off(..8 * N)?;
    let words: [[u8; 8]; N] = bytes.as_chunks().0.try_into().ok()?;
    Some(words.map(u64::from_le_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backoff::Polling;

    /// Position 1 has closed its connection, and its last message is still to be read.
    struct ClosedNetwork {
        last_message: Option<Vec<u8>>,
    }

    fn lost<T>() -> Result<T, Error> {
        let cause = "it was reset".into();
        Err(Error::ConnectionLost { position: 1, cause })
    }

    impl Network for ClosedNetwork {
        fn send(&mut self, _: usize, _: &[IoSlice]) -> Result<(), Error> {
            lost()
        }

        fn receive(&mut self, _: usize, message: &mut Vec<u8>) -> Result<bool, Error> {
            *message = self.last_message.take().map_or_else(lost, Ok)?;
            Ok(true)
        }

        fn is_flushed(&mut self) -> Result<bool, Error> {
            lost()
        }

        fn slowest_receiver(&self) -> Option<usize> {
            Some(1)
        }

        fn progress(&mut self) -> Result<(), Error> {
            lost()
        }

        fn moves_by_itself(&self) -> bool {
            false
        }

        fn polling(&self) -> Polling {
            Polling::Needless
        }

        fn sleep(&mut self, _: Option<usize>, _: Duration) -> Result<(), Error> {
            lost()
        }

        fn finish_sending(&mut self) {}
    }

    #[test]
    fn a_peer_that_left_with_a_reason_is_not_blamed_for_its_connection() {
        let reason = Error::Died { position: 2 };
        let header = MessageHeader {
            call: 0,
            signature: Signature::default(),
            tick: ABORT,
        };
        let mut notice = vec![];
        header.write(&mut notice);
        notice.extend(AbortNotice::new(0, &reason).encode());

        let hosts = Hosts::from_names(["a", "b", "b"].into_iter());
        let remote = || {
            let last_message = Some(notice.clone());
            Remote::new(Box::new(ClosedNetwork { last_message }), 0, &hosts)
        };
        let relayed = Err(Error::Relayed(reason.for_peers()));
        assert_eq!(remote().send(1, ARRIVED, &[]), relayed);
        assert_eq!(remote().progress(), relayed);
        assert_eq!(remote().sleep(None, Duration::ZERO), relayed);
    }
}
