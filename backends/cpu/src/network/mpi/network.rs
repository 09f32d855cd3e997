//! One group's [`Network`] on the communicator that all groups share.
//!
//! MPI is fastest if a receive is waiting when its message comes, and that needs a limit on the
//! message's length. So a long message goes in segments. Each ends with a trailer:
//!
//! ```text
//! | bytes ... | whether more segments follow | the serial number of the receiver's mailbox |
//! ```

use std::{collections::VecDeque, io::IoSlice, mem, thread, time::Duration};

use rustc_hash::FxHashMap;

use super::world::{Mailbox, PendingReceive, PendingSend, World};
use crate::{backoff::Polling, error::Error, network::interface::Network};

const MAX_SPARE_BUFFERS: usize = 4;
/// This holds all that a pass sends to one peer, unless its group has more than the default memory.
const SEGMENT_BYTES: usize = 576 << 10;
const TRAILER_BYTES: usize = 1 + size_of::<u64>();
/// A shorter segment is copied, so that it does not keep a whole buffer from its next use.
const MAX_COPIED_BYTES: usize = 16 << 10;

pub(super) struct MpiNetwork {
    world: &'static World,
    pub own: Mailbox,
    /// The mailbox of each position.
    pub peers: Vec<Mailbox>,
    /// Each send with the position of its receiver, the oldest first.
    pending: VecDeque<(usize, PendingSend)>,
    spare_buffers: Vec<Vec<u8>>,
    /// A rank waits for one peer at a time, and this has the position of that peer.
    awaited: Option<(usize, PendingReceive)>,
    /// The buffer for the next segment that arrives.
    segment: Vec<u8>,
    /// The segments that have come of messages which are not whole yet, by their sender.
    unfinished: FxHashMap<usize, Vec<u8>>,
}

impl MpiNetwork {
    /// It can send once its `peers` are filled in.
    pub fn new(world: &'static World) -> Result<MpiNetwork, Error> {
        Ok(MpiNetwork {
            world,
            own: world.open_mailbox()?,
            peers: vec![],
            pending: VecDeque::new(),
            spare_buffers: vec![],
            awaited: None,
            segment: vec![],
            unfinished: FxHashMap::default(),
        })
    }

    /// Replaces `self.segment` with the next one from `peer`, if one has arrived.
    fn receive_segment(&mut self, peer: usize) -> Result<bool, Error> {
        match &mut self.awaited {
            Some((awaited, receive)) if *awaited == peer => {
                if !self.world.has_arrived(receive)? {
                    return Ok(false);
                }
                self.segment = mem::take(&mut receive.buffer);
                self.awaited = None;
                Ok(true)
            }
            _ => {
                let source = self.peers[peer].world_rank;
                self.world.receive(source, self.own.tag, &mut self.segment)
            }
        }
    }
}

impl Network for MpiNetwork {
    fn send(&mut self, peer: usize, parts: &[IoSlice]) -> Result<(), Error> {
        let mailbox = self.peers[peer];
        let mut bytes_left: usize = parts.iter().map(|part| part.len()).sum();
        let mut parts = parts.iter();
        let mut part: &[u8] = &[];
        loop {
            // This takes back the buffers of finished sends. A long call would otherwise keep them all.
            if self.spare_buffers.is_empty() {
                self.is_flushed()?;
            }
            // MPI may read a message even after its call has failed, so it cannot have the caller's memory.
            let mut segment = self.spare_buffers.pop().unwrap_or_default();
            let length = bytes_left.min(SEGMENT_BYTES);
            segment.clear();
            segment.reserve(length + TRAILER_BYTES);
            while segment.len() < length {
                if part.is_empty() {
                    part = parts.next().expect("the parts have that many bytes");
                }
                let (taken, rest) = part.split_at(part.len().min(length - segment.len()));
                segment.extend_from_slice(taken);
                part = rest;
            }
            bytes_left -= length;
            segment.push(u8::from(bytes_left > 0));
            segment.extend(mailbox.serial.to_le_bytes());
            let send = self.world.send(mailbox, segment)?;
            self.pending.push_back((peer, send));
            if bytes_left == 0 {
                return Ok(());
            }
        }
    }

    fn expect(&mut self, peer: usize) -> Result<(), Error> {
        if self.awaited.is_none() {
            let mut buffer = mem::take(&mut self.segment);
            buffer.clear();
            buffer.reserve_exact(SEGMENT_BYTES + TRAILER_BYTES);
            let source = self.peers[peer].world_rank;
            let receive = self.world.start_receiving(source, self.own.tag, buffer)?;
            self.awaited = Some((peer, receive));
        }
        Ok(())
    }

    fn receive(&mut self, peer: usize, message: &mut Vec<u8>) -> Result<bool, Error> {
        while self.receive_segment(peer)? {
            let serial = self.own.serial.to_le_bytes();
            let Some([contents @ .., more_follow]) = self.segment.strip_suffix(&serial) else {
                continue;
            };
            if *more_follow != 0 {
                self.unfinished.entry(peer).or_default().extend(contents);
                continue;
            }
            if let Some(start) = self.unfinished.remove(&peer) {
                *message = start;
                message.extend(contents);
            } else if contents.len() <= MAX_COPIED_BYTES {
                message.clear();
                message.extend(contents);
            } else {
                self.segment.truncate(contents.len());
                mem::swap(message, &mut self.segment);
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn is_flushed(&mut self) -> Result<bool, Error> {
        while let Some((_, send)) = self.pending.front_mut() {
            if !self.world.is_done(send)? {
                return Ok(false);
            }
            if self.spare_buffers.len() < MAX_SPARE_BUFFERS {
                self.spare_buffers.push(mem::take(&mut send.message));
            }
            self.pending.pop_front();
        }
        Ok(true)
    }

    fn slowest_receiver(&self) -> Option<usize> {
        self.pending.front().map(|&(peer, _)| peer)
    }

    fn progress(&mut self) -> Result<(), Error> {
        self.world.progress()
    }

    fn moves_by_itself(&self) -> bool {
        false
    }

    fn polling(&self) -> Polling {
        Polling::ForTheWait
    }

    fn sleep(&mut self, _sender: Option<usize>, longest: Duration) -> Result<(), Error> {
        thread::sleep(longest);
        Ok(())
    }

    /// MPI delivers the rest during the program's later calls, or else when it is finalised.
    fn finish_sending(&mut self) {
        if let Some((_, receive)) = self.awaited.take() {
            self.world.cancel(receive);
        }
        let unfinished = self.pending.drain(..).map(|(_, send)| send);
        self.world.abandon(unfinished);
    }
}

impl Drop for MpiNetwork {
    fn drop(&mut self) {
        self.finish_sending();
        self.world.close_mailbox(self.own);
    }
}
