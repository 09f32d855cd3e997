//! Ranks that are threads of one process.

use std::{
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use super::{ARRIVED, Tick, Transport, board::Board, patience::Patience};
use crate::{Error, Signature};

pub(crate) struct Threads {
    members: Arc<[Member]>,
    position: usize,
    /// How many calls have ended.
    call: u64,
    signature: Signature,
    /// The latest tick seen of each rank in this call. Above 0, its signature has been checked.
    seen: Vec<Tick>,
    patience: Patience,
}

struct Member {
    board: Board,
    /// Why it will signal no more.
    departure: OnceLock<Error>,
}

impl Threads {
    /// One for each of `size` ranks, each with `bytes` of memory.
    pub fn group(size: usize, bytes: usize) -> Result<Vec<Threads>, Error> {
        let member = |_| Ok(Member { board: Board::new(bytes)?, departure: OnceLock::new() });
        let members: Arc<[Member]> = (0..size).map(member).collect::<Result<_, Error>>()?;
        let (signature, patience) = (Signature::default(), Patience::new(size));
        let rank = |position| Threads {
            members: members.clone(),
            position,
            call: 0,
            signature,
            seen: vec![0; size],
            patience,
        };
        Ok((0..size).map(rank).collect())
    }

    fn board(&self) -> &Board {
        &self.members[self.position].board
    }

    fn watch(&mut self, peer: usize, tick: Tick) -> Result<(), Error> {
        let Member { board, departure } = &self.members[peer];
        // A peer that disagrees may never reach `tick`, so its signature is checked as soon as it arrives.
        while self.seen[peer] < tick {
            let enough = if self.seen[peer] == 0 { ARRIVED } else { tick };
            let outcome = self.patience.until(|| {
                // In this order, a signal sent just before leaving is not missed.
                let (reason, now) = (departure.get(), board.tick(self.call));
                if now >= enough { Some(Ok(now)) } else { reason.map(Err) }
            });
            let now = outcome.ok_or_else(|| self.blame(peer))?.map_err(Error::clone)?;
            if board.signature(self.call) != self.signature {
                let (ours, theirs) = ((self.position, self.signature), (peer, board.signature(self.call)));
                let (first, second) = if self.position < peer { (ours, theirs) } else { (theirs, ours) };
                return Err(Error::Disagreement { first, second });
            }
            self.seen[peer] = now;
        }
        Ok(())
    }

    /// After a timeout. The awaited peer may itself be waiting for the one at fault.
    #[cold]
    fn blame(&self, awaited: usize) -> Error {
        let timeout = self.patience.timeout;
        match self.members.iter().position(|member| member.board.tick(self.call) == 0) {
            Some(position) => {
                self.members[position].departure.get().cloned().unwrap_or(Error::Absent { position, timeout })
            }
            None => Error::Stalled { position: awaited, timeout },
        }
    }
}

// SAFETY: every rank keeps all boards alive. Signals release and waits acquire, after a look at the signature.
// Consecutive calls use different sides of a board, and `end` keeps ranks within one call of each other.
#[allow(unsafe_code)]
unsafe impl Transport for Threads {
    #[inline]
    fn begin(&mut self, signature: Signature) {
        self.signature = signature;
        self.board().sign(self.call, signature);
        self.signal(ARRIVED);
    }

    #[inline]
    fn memory(&self, owner: usize) -> *mut u8 {
        self.members[owner].board.slots(self.call)
    }

    #[inline]
    fn signal(&mut self, tick: Tick) {
        self.board().publish(self.call, tick);
    }

    #[inline]
    fn wait(&mut self, peer: usize, tick: Tick) -> Result<(), Error> {
        if self.seen[peer] >= tick { Ok(()) } else { self.watch(peer, tick) }
    }

    fn end(&mut self) -> Result<(), Error> {
        self.seen[self.position] = ARRIVED;
        for peer in 0..self.members.len() {
            self.wait(peer, ARRIVED)?;
            self.seen[peer] = 0;
        }
        self.call += 1;
        Ok(())
    }

    fn leave(&mut self, reason: &Error) {
        self.members[self.position].departure.get_or_init(|| reason.clone());
    }

    fn set_timeout(&mut self, timeout: Duration) {
        self.patience.timeout = timeout;
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let position = self.position;
        self.leave(&if thread::panicking() { Error::Panicked { position } } else { Error::Dropped { position } });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_that_begins_a_call_and_then_stops_is_named() {
        let mut ranks = Threads::group(2, 0).unwrap();
        ranks.iter_mut().for_each(|rank| rank.begin(Signature::default()));
        ranks[1].signal(ARRIVED + 1);
        ranks[0].set_timeout(Duration::ZERO);
        assert_eq!(ranks[0].wait(1, ARRIVED + 1), Ok(()));
        assert_eq!(ranks[0].wait(1, ARRIVED + 2), Err(Error::Stalled { position: 1, timeout: Duration::ZERO }));
    }
}
