//! The protocol between the members of one host.
//!
//! It never blocks, and it is generic over its memory so that loom can run this very code.
//!
//! # Sides
//!
//! A member's memory has two sides. It ends an ordinary call only when all members have begun that
//! call, and then changes sides. So when it comes back to a side, all members are done with what it
//! wrote there before, and it can reuse the side without asking.
//!
//! # The log
//!
//! An eager call ends without waiting, so it cannot change sides. It leaves its record where it is,
//! and the next call's record follows it. A side thus holds a log of eager calls, and then the one
//! ordinary call that closes the log:
//!
//! ```text
//! | header, slots | header, slots | header, slots ...................... |
//!   eager           eager           ordinary
//! ```
//!
//! A reader compares a member's records with its own from first to last. While their signatures
//! agree, so do their sizes, and both look for the next header in the same place. That place may
//! hold old slots, so a member clears the next header before it publishes the current one.

use std::sync::atomic::{
    AtomicU64,
    Ordering::{self, Acquire, Relaxed, Release},
};

use super::interface::{ARRIVED, FINISHED, Tick};
use crate::{error::Error, signature::Signature};

/// An atomic `u64`, of the standard library or of loom.
pub(crate) trait Word {
    fn load(&self, order: Ordering) -> u64;
    fn store(&self, value: u64, order: Ordering);
}

impl Word for AtomicU64 {
    #[inline]
    fn load(&self, order: Ordering) -> u64 {
        self.load(order)
    }

    #[inline]
    fn store(&self, value: u64, order: Ordering) {
        self.store(value, order);
    }
}

/// The start of a call's record. Its slots follow it.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Header<W> {
    /// A tick, with a mark in the top bit. Nobody clears the first header of a side, so a reader
    /// may still see the value of the side's previous use. The mark alternates to tell them apart.
    counter: W,
    signature: [W; 2],
}

/// Where a record starts in a member's memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct RecordPlace {
    pub side: usize,
    pub offset: usize,
}

/// The memory that holds the headers.
pub(crate) trait Headers {
    type Word: Word;

    fn header(&self, member: usize, place: RecordPlace) -> &Header<Self::Word>;
}

/// One member's state of the protocol. Members are numbered from 0 on each host.
pub(crate) struct Flags<H> {
    pub headers: H,
    pub me: usize,
    /// The position of each member in the whole group.
    pub positions: Vec<usize>,
    /// The record of the current call.
    pub place: RecordPlace,
    signature: Signature,
    /// The size of the current call's record, if the call is eager.
    eager_bytes: Option<usize>,
    /// The top bit of every counter that is written during this use of the side.
    mark: u64,
    /// The eager calls since this member last changed sides, each with the offset of its record.
    log: Vec<(usize, Signature)>,
    members: Vec<MemberView>,
}

/// What this member has seen of another.
#[derive(Clone, Default)]
struct MemberView {
    /// How many calls of the log it is known to agree with.
    agreed_calls: usize,
    /// Its latest tick in the current call. Above 0, its signature has been compared.
    tick: Tick,
}

impl<H: Headers> Flags<H> {
    pub fn new(headers: H, me: usize, positions: Vec<usize>) -> Flags<H> {
        Flags {
            headers,
            me,
            members: vec![MemberView::default(); positions.len()],
            positions,
            place: RecordPlace::default(),
            signature: Signature::default(),
            eager_bytes: None,
            mark: 0,
            log: vec![],
        }
    }

    /// `eager_bytes` is the size of the call's record, header included, if the call is eager.
    #[inline]
    pub fn begin(&mut self, signature: Signature, eager_bytes: Option<usize>) {
        self.signature = signature;
        self.eager_bytes = eager_bytes;
    }

    /// The first signal of a call carries the signature. If the signature were written sooner, a
    /// peer that polls the cache line would take it away in between, and the line would cross twice.
    #[inline]
    pub fn signal(&mut self, tick: Tick) {
        let header = self.headers.header(self.me, self.place);
        if self.members[self.me].tick == 0 {
            header.signature[0].store(self.signature.0[0], Relaxed);
            header.signature[1].store(self.signature.0[1], Relaxed);
            if let Some(bytes) = self.eager_bytes {
                let next = self.place_at(self.place.offset + bytes);
                self.headers.header(self.me, next).counter.store(0, Relaxed);
            }
        }
        self.members[self.me].tick = tick;
        header.counter.store(self.mark | tick, Release);
    }

    /// A member must signal before it waits, so that peers can tell that it is in the call.
    #[inline]
    pub fn has_arrived(&self) -> bool {
        self.is_known_to_have_reached(self.me, ARRIVED)
    }

    /// Answers from what this member has seen already.
    #[inline]
    pub fn is_known_to_have_reached(&self, member: usize, tick: Tick) -> bool {
        self.members[member].tick >= tick
    }

    /// Says whether `member` has signalled `tick` or a later one in the current call.
    ///
    /// A member that makes another call may never get there, so its signature is compared as soon
    /// as it arrives.
    #[inline]
    pub fn has_reached(&mut self, member: usize, tick: Tick) -> Result<bool, Error> {
        let seen = self.members[member].tick;
        if seen >= tick {
            return Ok(true);
        }
        if self.members[member].agreed_calls < self.log.len() && !self.compare_log(member)? {
            return Ok(false);
        }
        let latest = self.tick_at(member, self.place);
        if seen == 0 && latest > 0 {
            self.compare(member, self.place, self.signature)?;
        }
        self.members[member].tick = latest;
        Ok(latest >= tick)
    }

    /// Compares the signature of every member that has arrived, and returns the first that has not.
    pub fn first_missing(&mut self) -> Result<Option<usize>, Error> {
        let mut missing = None;
        for member in (0..self.members.len()).rev() {
            if !self.has_reached(member, ARRIVED)? {
                missing = Some(member);
            }
        }
        Ok(missing)
    }

    /// Moves on to the next call. Unless this one is eager, every member must have arrived in it.
    #[inline]
    pub fn end(&mut self) {
        match self.eager_bytes {
            Some(bytes) => self.append_to_log(bytes),
            None => self.change_sides(),
        }
    }

    fn append_to_log(&mut self, bytes: usize) {
        self.log.push((self.place.offset, self.signature));
        self.place.offset += bytes;
        for member in &mut self.members {
            if member.tick > 0 {
                member.agreed_calls = self.log.len();
            }
            member.tick = 0;
        }
    }

    #[inline]
    fn change_sides(&mut self) {
        for member in &mut self.members {
            debug_assert!(member.tick >= ARRIVED);
            *member = MemberView::default();
        }
        self.log.clear();
        // The mark flips whenever the first side is used again.
        self.mark ^= (self.place.side as u64) << 63;
        self.place = RecordPlace {
            side: 1 - self.place.side,
            offset: 0,
        };
    }

    /// Says whether `member` has made all calls of the log, and fails if it made one differently.
    #[inline(never)]
    fn compare_log(&mut self, member: usize) -> Result<bool, Error> {
        while let Some(&(offset, signature)) = self.log.get(self.members[member].agreed_calls) {
            let place = self.place_at(offset);
            if self.tick_at(member, place) == 0 {
                return Ok(false);
            }
            self.compare(member, place, signature)?;
            self.members[member].agreed_calls += 1;
        }
        Ok(true)
    }

    #[inline]
    fn compare(&self, member: usize, place: RecordPlace, ours: Signature) -> Result<(), Error> {
        let words = &self.headers.header(member, place).signature;
        let theirs = Signature([words[0].load(Relaxed), words[1].load(Relaxed)]);
        Error::check_same_call(
            (self.positions[self.me], ours),
            (self.positions[member], theirs),
        )
    }

    /// Returns the latest tick of `member` in the call at `place`, or 0 if it has not begun that.
    #[inline]
    fn tick_at(&self, member: usize, place: RecordPlace) -> Tick {
        let counter = self.headers.header(member, place).counter.load(Acquire);
        let tick = counter ^ self.mark;
        if tick <= FINISHED { tick } else { 0 }
    }

    #[inline]
    fn place_at(&self, offset: usize) -> RecordPlace {
        RecordPlace {
            side: self.place.side,
            offset,
        }
    }
}
