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
use crate::{
    backoff::Polling,
    error::Error,
    network::{
        interface::Network,
        spare_buffers::{MAX_SHORT_BYTES, SpareBuffers},
    },
};

/// This holds all that a pass sends to one peer, unless its group has more than the default memory.
const SEGMENT_BYTES: usize = 576 << 10;
/// So many short sends may start before any is asked whether it is done.
const SENDS_BEFORE_POLLING: usize = 4;
const TRAILER_BYTES: usize = 1 + size_of::<u64>();

pub(super) struct MpiNetwork {
    world: &'static World,
    pub own: Mailbox,
    /// The mailbox of each position.
    pub peers: Vec<Mailbox>,
    /// Each send with the position of its receiver, the oldest first.
    pending: VecDeque<(usize, PendingSend)>,
    spare_buffers: SpareBuffers,
    /// A rank waits for one peer at a time, and this has the position of that peer.
    awaited: Option<(usize, PendingReceive)>,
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
            spare_buffers: SpareBuffers::default(),
            awaited: None,
            unfinished: FxHashMap::default(),
        })
    }

    /// Returns the next segment from `peer`, if one has arrived.
    fn receive_segment(&mut self, peer: usize) -> Result<Option<Vec<u8>>, Error> {
        if let Some((awaited, receive)) = &mut self.awaited
            && *awaited == peer
        {
            if !self.world.has_arrived(receive)? {
                return Ok(None);
            }
            return Ok(self.awaited.take().map(|(_, receive)| receive.buffer));
        }
        let source = self.peers[peer].world_rank;
        let mut segment = self.spare_buffers.take(SEGMENT_BYTES);
        if self.world.receive(source, self.own.tag, &mut segment)? {
            return Ok(Some(segment));
        }
        self.spare_buffers.put(segment);
        Ok(None)
    }

    /// Returns the message that this segment from `peer` completes, if it completes one.
    fn add_segment(&mut self, peer: usize, mut segment: Vec<u8>) -> Option<Vec<u8>> {
        let serial = self.own.serial.to_le_bytes();
        let [contents @ .., more_follow] = segment.strip_suffix(&serial)? else {
            return None;
        };
        let is_last = *more_follow == 0;
        let mut message = match self.unfinished.remove(&peer) {
            Some(start) => start,
            None if is_last && contents.len() > MAX_SHORT_BYTES => {
                segment.truncate(contents.len());
                return Some(segment);
            }
            // A short message is copied, so that it does not keep a long buffer from its next use.
            None => self.spare_buffers.take(contents.len()),
        };
        message.extend(contents);
        self.spare_buffers.put(segment);
        if is_last {
            return Some(message);
        }
        self.unfinished.insert(peer, message);
        None
    }
}

impl Network for MpiNetwork {
    fn send(&mut self, peer: usize, parts: &[IoSlice]) -> Result<(), Error> {
        let mailbox = self.peers[peer];
        let mut bytes_left: usize = parts.iter().map(|part| part.len()).sum();
        let mut parts = parts.iter();
        let mut part: &[u8] = &[];
        loop {
            let length = bytes_left.min(SEGMENT_BYTES);
            // This takes back the buffers of finished sends. A long call would otherwise keep them all.
            if length > MAX_SHORT_BYTES || self.pending.len() >= SENDS_BEFORE_POLLING {
                self.is_flushed()?;
            }
            // MPI may read a message even after its call has failed, so it cannot have the caller's memory.
            let mut segment = self.spare_buffers.take(length + TRAILER_BYTES);
            segment.reserve_exact(length + TRAILER_BYTES);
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
            let mut buffer = self.spare_buffers.take(SEGMENT_BYTES);
            buffer.reserve_exact(SEGMENT_BYTES + TRAILER_BYTES);
            let source = self.peers[peer].world_rank;
            let receive = self.world.start_receiving(source, self.own.tag, buffer)?;
            self.awaited = Some((peer, receive));
        }
        Ok(())
    }

    fn receive(&mut self, peer: usize, message: &mut Vec<u8>) -> Result<bool, Error> {
        while let Some(segment) = self.receive_segment(peer)? {
            if let Some(whole) = self.add_segment(peer, segment) {
                self.recycle(mem::replace(message, whole));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn recycle(&mut self, message: Vec<u8>) {
        self.spare_buffers.put(message);
    }

    fn is_flushed(&mut self) -> Result<bool, Error> {
        while let Some((_, send)) = self.pending.front_mut() {
            if !self.world.is_done(send)? {
                return Ok(false);
            }
            self.spare_buffers.put(mem::take(&mut send.message));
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
