//! One rank's end of a connected group, and its waits.
#![allow(unsafe_code)]

use std::{hint, process, thread, time::Duration};

use super::{
    abort::AbortNotice,
    doorbell,
    flags::Flags,
    interface::{ARRIVED, Completion, FINISHED, SentSlot, Tick, Transport},
    remote::Remote,
    segment::{MemorySize, SharedSegment},
};
use crate::{
    backoff::{Backoff, DEFAULT_TIMEOUT, Polling, SpinBudget},
    error::Error,
    hosts::Hosts,
    interrupt,
    signature::Signature,
    system::Liveness,
};

/// A shorter wait holds nobody up, so it is not worth a call into the network's stack.
const PROGRESS_AFTER: Duration = Duration::from_micros(200);
/// A check of the whole group costs a system call for each peer, so only long waits make one.
const CHECK_GROUP_EVERY: Duration = Duration::from_millis(100);
/// Round k of the barrier between hosts has this tick plus k, which is later than every step.
const BARRIER: Tick = FINISHED - 64;
/// A poll of the network takes about as long as this many polls of shared memory.
const SPINS_PER_NETWORK_POLL: u32 = 32;
/// The number of a host's leader among the members of that host.
const LEADER: usize = 0;

/// One rank's end of a group. [`Connection::threads`], [`Connection::processes`] and
/// [`Connection::join`] make one.
pub struct Connection {
    flags: Flags<SharedSegment>,
    /// For each position, its number among the members of this host, if it is one of them.
    local_members: Vec<Option<usize>>,
    hosts: Hosts,
    remote: Option<Remote>,
    /// Threads need none, because a thread that ends drops its connection.
    liveness: Option<Liveness>,
    /// A forked copy of a connection must not speak for the original.
    process: u32,
    memory: MemorySize,
    spin_budget: SpinBudget,
    timeout: Duration,
    /// The number of the current call, which is how many calls have ended.
    call: u64,
    completion: Completion,
}

/// What the members of one host share.
pub(super) struct LocalGroup {
    pub segment: SharedSegment,
    pub liveness: Option<Liveness>,
    /// How many cores the members have between them.
    pub cores: usize,
}

/// What a rank waits for, with the position of the peer on which that depends.
#[derive(Clone, Copy)]
enum Awaited {
    Signal(usize),
    /// The peer has yet to take what this rank has sent.
    Delivery(usize),
}

impl Connection {
    /// `remote` is needed unless all positions are on one host.
    pub(super) fn new(
        position: usize,
        hosts: Hosts,
        local: LocalGroup,
        remote: Option<Remote>,
        memory: MemorySize,
    ) -> Connection {
        assert!(remote.is_some() || hosts.count() == 1);
        let local_positions = hosts.local_to(position);
        let local_members: Vec<Option<usize>> = (0..hosts.by_position().len())
            .map(|other| local_positions.binary_search(&other).ok())
            .collect();
        let me = local_members[position].expect("a rank is on its own host");
        Connection {
            spin_budget: SpinBudget::new(local_positions.len(), local.cores),
            flags: Flags::new(local.segment, me, local_positions),
            local_members,
            hosts,
            remote,
            liveness: local.liveness,
            process: process::id(),
            memory,
            timeout: DEFAULT_TIMEOUT,
            call: 0,
            completion: Completion::Barrier,
        }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.flags.positions[self.flags.me]
    }

    #[inline]
    pub fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        self.memory.scratch_bytes
    }

    /// Says whether the log can take an eager call whose slots need `slot_bytes`.
    #[inline]
    pub(crate) fn log_has_room(&self, slot_bytes: usize) -> bool {
        self.flags.place.offset + MemorySize::record_bytes(slot_bytes) <= self.memory.log_bytes
    }

    /// Sets the longest time that one wait may last.
    pub(crate) fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    #[inline]
    fn is_eager(&self) -> bool {
        matches!(self.completion, Completion::Eager { .. })
    }

    fn remote(&mut self) -> &mut Remote {
        let remote = self.remote.as_mut();
        remote.expect("a group on several hosts has a network")
    }

    #[inline(always)]
    fn wait_for_member(&mut self, member: usize, tick: Tick) -> Result<(), Error> {
        if self.flags.is_known_to_have_reached(member, tick) {
            return Ok(());
        }
        self.spin_for_member(member, tick)
    }

    fn spin_for_member(&mut self, member: usize, tick: Tick) -> Result<(), Error> {
        for _ in 0..=self.spin_budget.spins {
            if self.flags.has_reached(member, tick)? {
                return Ok(());
            }
            hint::spin_loop();
        }
        self.spin_budget.shrink();
        let position = self.flags.positions[member];
        let awaited = Awaited::Signal(position);
        self.slow_wait(awaited, |this| this.flags.has_reached(member, tick))
    }

    fn wait_for_remote(&mut self, peer: usize, tick: Tick) -> Result<(), Error> {
        for _ in 0..=self.spin_budget.spins / SPINS_PER_NETWORK_POLL {
            if self.remote().has_reached(peer, tick)? {
                return Ok(());
            }
        }
        self.spin_budget.shrink();
        let awaited = Awaited::Signal(peer);
        self.slow_wait(awaited, |this| this.remote().has_reached(peer, tick))
    }

    /// Tells the peers on this host that this rank is in the call, unless it has done so.
    #[inline]
    fn arrive(&mut self) {
        if !self.flags.has_arrived() {
            self.signal(ARRIVED);
        }
    }

    /// Waits for the other hosts as far as the call's completion asks, and then for the network.
    #[inline(never)]
    fn end_between_hosts(&mut self) -> Result<(), Error> {
        let position = self.position();
        let is_leader = self.flags.me == LEADER;
        match self.completion {
            Completion::Barrier if is_leader => self.lead_barrier()?,
            Completion::Barrier => self.wait_for_member(LEADER, FINISHED)?,
            Completion::AgreedByData if is_leader => {
                self.remote().tell_next_leader()?;
                self.wait_for_remote(self.hosts.leader_before(position, 1), ARRIVED)?;
            }
            Completion::AgreedByData => {}
            Completion::Eager { .. } => self.remote().tell_next_leader()?,
        }
        if !self.remote().is_flushed()? {
            let receiver = self.remote().network().slowest_receiver();
            let awaited = Awaited::Delivery(receiver.unwrap_or(position));
            self.slow_wait(awaited, |this| this.remote().is_flushed())?;
        }
        let is_eager = self.is_eager();
        self.remote().end(is_eager);
        Ok(())
    }

    /// Runs a dissemination barrier among the leaders, and then releases this host's members.
    ///
    /// In round k, each leader tells the one that is 2ᵏ hosts after it. After ⌈log₂ hosts⌉ rounds,
    /// every leader has heard of every other, through messages that all had its own signature.
    fn lead_barrier(&mut self) -> Result<(), Error> {
        let position = self.position();
        let rounds = self.hosts.count().next_power_of_two().ilog2();
        for round in 0..rounds {
            let tick = BARRIER + Tick::from(round);
            let receiver = self.hosts.leader_after(position, 1 << round);
            self.remote().send(receiver, tick, &[])?;
            self.wait_for_remote(self.hosts.leader_before(position, 1 << round), tick)?;
        }
        self.signal(FINISHED);
        Ok(())
    }

    /// Polls until `is_done`, or until it is clear that the awaited peer will not get there.
    #[inline(never)]
    fn slow_wait(
        &mut self,
        wait: Awaited,
        is_done: impl Fn(&mut Connection) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let (Awaited::Signal(awaited) | Awaited::Delivery(awaited)) = wait;
        let polling = match &self.remote {
            Some(remote) if self.local_members[awaited].is_none() => remote.network().polling(),
            Some(remote) if !remote.network().moves_by_itself() => Polling::ForOtherData,
            _ => Polling::Needless,
        };
        let mut backoff = Backoff::new(self.spin_budget.has_a_core_for_each_member(), polling);
        let mut next_group_check = CHECK_GROUP_EVERY;
        loop {
            backoff.pause(|longest| self.sleep(wait, longest, &is_done))?;
            let waited = backoff.waited;
            let is_late = waited >= self.timeout;
            let checks_group = is_late || waited >= next_group_check;

            // The peer may signal and then leave, so its departure is read before its counter.
            let departed = match self.local_members[awaited] {
                Some(member) if self.has_departed(member, checks_group) => Some(member),
                _ => None,
            };
            if is_done(self)? {
                return Ok(());
            }
            if let Some(member) = departed {
                return Err(self.reason_for_departure(member));
            }
            if checks_group {
                self.check_group()?;
                next_group_check = waited + CHECK_GROUP_EVERY;
            }
            if is_late {
                return Err(self.timeout_error(awaited));
            }
            interrupt::check(self.position())?;
            if waited >= PROGRESS_AFTER
                && let Some(remote) = &mut self.remote
            {
                remote.progress()?;
            }
        }
    }

    /// Gives up the core until there may be news of what is awaited, and at most for `longest`.
    fn sleep(
        &mut self,
        wait: Awaited,
        longest: Duration,
        is_done: impl Fn(&mut Connection) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let Awaited::Signal(peer) = wait else {
            return self.remote().sleep(None, longest);
        };
        let Some(member) = self.local_members[peer] else {
            return self.remote().sleep(Some(peer), longest);
        };
        doorbell::announce_sleep(self.flags.headers.doorbell(member));
        if !is_done(self)? {
            doorbell::sleep(self.flags.headers.doorbell(member), longest);
        }
        Ok(())
    }

    /// Says whether `member` will signal no more.
    fn has_departed(&self, member: usize, asks_the_system: bool) -> bool {
        self.flags.headers.left_at_call(member).is_some()
            || asks_the_system && self.has_exited(member)
    }

    /// A member that has left no notice has died.
    fn reason_for_departure(&self, member: usize) -> Error {
        match self.flags.headers.abort_notice(member) {
            Some(notice) => notice.into_error(),
            None => Error::Died {
                position: self.flags.positions[member],
            },
        }
    }

    /// Fails if any peer keeps this call from succeeding, so that a slow peer cannot hide one that
    /// has left or has made another call.
    fn check_group(&mut self) -> Result<(), Error> {
        // A mismatch comes first, because it is the cause if a member has left over it.
        self.flags.first_missing()?;
        for member in 0..self.flags.positions.len() {
            if !self.has_departed(member, true) {
                continue;
            }
            let is_needed = match self.flags.headers.left_at_call(member) {
                Some(call) => call <= self.call,
                // It has died, and cannot have ended an ordinary call in which a member is missing.
                None => !self.is_eager() && self.flags.first_missing()?.is_some(),
            };
            if is_needed {
                return Err(self.reason_for_departure(member));
            }
        }
        if let Some(remote) = &mut self.remote {
            remote.tell_next_leader()?;
            remote.check_all_peers()?;
        }
        Ok(())
    }

    fn has_exited(&self, member: usize) -> bool {
        let liveness = self.liveness.as_ref();
        liveness.is_some_and(|liveness| liveness.has_exited(member))
    }

    /// The awaited peer may itself be waiting for the one at fault, so an absent member comes first.
    fn timeout_error(&mut self, awaited: usize) -> Error {
        let timeout = self.timeout;
        match (self.flags.first_missing(), self.local_members[awaited]) {
            (Err(error), _) => error,
            (Ok(Some(member)), _) => {
                let position = self.flags.positions[member];
                Error::Absent { position, timeout }
            }
            (Ok(None), Some(_)) => Error::Stalled {
                position: awaited,
                timeout,
            },
            (Ok(None), None) => Error::Silent {
                position: awaited,
                timeout,
            },
        }
    }
}

// SAFETY: a connection keeps the segment and the messages of a call alive. Signals release and waits acquire,
// after a comparison of the signatures. `flags` says why no rank still uses a call's memory, and
// `remote` why the mirror only gets the slots of the current call.
unsafe impl Transport for Connection {
    #[inline]
    fn begin(&mut self, signature: Signature, completion: Completion) {
        let eager_bytes = match completion {
            Completion::Eager { slot_bytes } => {
                assert!(self.log_has_room(slot_bytes));
                Some(MemorySize::record_bytes(slot_bytes))
            }
            Completion::AgreedByData | Completion::Barrier => None,
        };
        self.completion = completion;
        self.flags.begin(signature, eager_bytes);
        if self.hosts.count() > 1 {
            let call = self.call;
            self.remote().begin(call, signature);
        }
    }

    #[inline]
    fn readable(&self, owner: usize, offset: usize, bytes: usize) -> *const u8 {
        match (self.local_members[owner], &self.remote) {
            (None, Some(remote)) => remote.mirror.contents(owner, offset)[..bytes].as_ptr(),
            _ => self.writable(owner, offset),
        }
    }

    #[inline]
    fn writable(&self, owner: usize, offset: usize) -> *mut u8 {
        let member = self.local_members[owner].expect("the owner is on this host");
        let slots = self.flags.headers.slots(member, self.flags.place);
        slots.wrapping_add(offset)
    }

    #[inline]
    fn bytes_to_end_of_log(&self) -> usize {
        self.memory.whole_log_bytes() - self.flags.place.offset
    }

    #[inline]
    fn signal(&mut self, tick: Tick) {
        self.flags.signal(tick);
        doorbell::ring(self.flags.headers.doorbell(self.flags.me));
    }

    #[inline]
    fn has_read_up_to(&mut self, tick: Tick) {
        if let Some(remote) = &mut self.remote {
            remote.forget_slots_up_to(tick);
        }
    }

    fn send(&mut self, peer: usize, tick: Tick, slots: &[SentSlot]) -> Result<(), Error> {
        self.remote().send(peer, tick, slots)
    }

    #[inline]
    fn wait(&mut self, peer: usize, tick: Tick) -> Result<(), Error> {
        self.arrive();
        match self.local_members[peer] {
            Some(member) => self.wait_for_member(member, tick),
            None => self.wait_for_remote(peer, tick),
        }
    }

    #[inline]
    fn end(&mut self) -> Result<(), Error> {
        self.arrive();
        if !self.is_eager() {
            for member in 0..self.flags.positions.len() {
                self.wait_for_member(member, ARRIVED)?;
            }
        }
        if self.hosts.count() > 1 {
            self.end_between_hosts()?;
        }
        self.flags.end();
        self.call += 1;
        self.spin_budget.grow();
        Ok(())
    }

    fn abort(&mut self, reason: &Error) {
        let notice = AbortNotice::new(self.call, reason);
        self.flags.headers.publish_abort(self.flags.me, &notice);
        doorbell::ring(self.flags.headers.doorbell(self.flags.me));
        if let Some(remote) = &mut self.remote {
            remote.abort(&notice);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let position = self.position();
        if process::id() != self.process {
            // The lock and the network belong to the original.
            std::mem::forget(self.liveness.take());
            std::mem::forget(self.remote.take());
        } else if thread::panicking() {
            self.abort(&Error::Panicked { position });
        } else {
            // Other hosts are not told, because after the group's last call nobody would listen.
            let notice = AbortNotice::new(self.call, &Error::Dropped { position });
            self.flags.headers.publish_abort(self.flags.me, &notice);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_that_begins_a_call_and_then_stops_is_named() {
        let mut ranks = Connection::threads(2, MemorySize::DEFAULT).unwrap();
        for rank in &mut ranks {
            rank.begin(Signature::default(), Completion::Barrier);
        }
        ranks[1].signal(ARRIVED + 1);
        ranks[0].set_timeout(Duration::ZERO);
        assert_eq!(ranks[0].wait(1, ARRIVED + 1), Ok(()));
        let stalled = Error::Stalled {
            position: 1,
            timeout: Duration::ZERO,
        };
        assert_eq!(ranks[0].wait(1, ARRIVED + 2), Err(stalled));
    }
}
