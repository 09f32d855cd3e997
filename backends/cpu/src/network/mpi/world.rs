//! The one communicator that carries the messages of all of kanga's groups.
//!
//! It is a private copy of `MPI_COMM_WORLD`, so its messages never meet the program's. There is
//! only one because MPICH has room for just 2,048 communicators, and those belong to the program.
//! Each group has a [`Mailbox`] on it.
//!
//! A group that ends, above all after a fault, can leave messages that nobody has received. MPI
//! does not allow that, and MPICH aborts on it. So every message is counted, and when MPI is being
//! finalised, each rank receives as many as it still lacks.

use std::{
    collections::BTreeSet,
    ffi::{c_int, c_void},
    mem, ptr,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use serde::{Deserialize, Serialize};

use super::abi::{ANY_TAG, Handle, Mpi, Status, UNDEFINED, check};
use crate::error::Error;

/// No message has this tag. Probing for it only makes MPI do its work.
const UNUSED_TAG: c_int = 0;
/// Every MPI has tags up to this one.
const LAST_TAG: c_int = 32767;

pub struct World {
    pub mpi: Mpi,
    communicator: Handle,
    rank: c_int,
    /// How many messages this rank has sent to each rank of the world.
    sent: Vec<AtomicU64>,
    received: AtomicU64,
    is_closed: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tags_in_use: BTreeSet<c_int>,
    mailboxes_opened: u64,
    /// The sends of groups that have ended. MPI may still read their buffers.
    abandoned: Vec<PendingSend>,
}

/// Where one member of one group receives its messages.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Mailbox {
    pub world_rank: c_int,
    /// A later group may get the same tag.
    pub tag: c_int,
    /// No other mailbox of this rank has had this number. Each message ends with it, so that one
    /// which was meant for an earlier owner of the tag can be dropped.
    pub serial: u64,
}

/// A message that must stay untouched until its request is done.
pub(super) struct PendingSend {
    request: Handle,
    pub message: Vec<u8>,
}

/// A buffer that MPI may write until its request is done.
pub(super) struct PendingReceive {
    request: Handle,
    pub buffer: Vec<u8>,
}

impl World {
    /// Every rank of `MPI_COMM_WORLD` must call this. The world closes when MPI is finalised.
    ///
    /// # Safety
    /// MPI is running.
    pub unsafe fn open(mpi: Mpi) -> Result<&'static World, Error> {
        let mut communicator = Handle::default();
        // SAFETY: MPI is running. Unlike a duplicate, a split runs none of the program's callbacks.
        let (rank, size) = unsafe {
            let status = (mpi.comm_split)(mpi.comm_world, 0, 0, &mut communicator);
            check("MPI_Comm_split", status)?;
            mpi.rank_and_size(communicator)?
        };
        let world: &'static World = Box::leak(Box::new(World {
            mpi,
            communicator,
            rank: rank as c_int,
            sent: (0..size).map(|_| AtomicU64::new(0)).collect(),
            received: AtomicU64::new(0),
            is_closed: AtomicBool::new(false),
            state: Mutex::default(),
        }));
        // The standard has MPI_Finalize delete the attributes of MPI_COMM_SELF before anything else.
        // SAFETY: MPI is running, and the attribute lives for ever.
        unsafe {
            let key = world.mpi.attribute_key(close_on_finalize)?;
            let attribute = ptr::from_ref(world).cast_mut().cast();
            let status = (world.mpi.set_attribute)(world.mpi.comm_self, key, attribute);
            check("MPI_Comm_set_attr", status)?;
        }
        Ok(world)
    }

    /// Says whether MPI is being finalised, or has been.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    /// Says whether all processes of an intra-communicator were launched together with this one.
    /// If not, as after `MPI_Comm_spawn`, then all of them get that same answer.
    ///
    /// # Safety
    /// The handle is an intra-communicator of the running MPI.
    pub unsafe fn contains(&self, communicator: Handle) -> Result<bool, Error> {
        let mpi = &self.mpi;
        let (mut theirs, mut ours) = (Handle::default(), Handle::default());
        // SAFETY: the caller vouches for the handle, and both lists have a place for every rank.
        unsafe {
            let size = mpi.rank_and_size(communicator)?.1 as c_int;
            let ranks: Vec<c_int> = (0..size).collect();
            let mut in_world = vec![0; ranks.len()];
            check(
                "MPI_Comm_group",
                (mpi.comm_group)(communicator, &mut theirs),
            )?;
            check(
                "MPI_Comm_group",
                (mpi.comm_group)(self.communicator, &mut ours),
            )?;
            let status =
                (mpi.translate_ranks)(theirs, size, ranks.as_ptr(), ours, in_world.as_mut_ptr());
            (mpi.group_free)(&mut theirs);
            (mpi.group_free)(&mut ours);
            check("MPI_Group_translate_ranks", status)?;
            Ok(!in_world.contains(&UNDEFINED))
        }
    }

    /// Takes the lowest free tag, so that what earlier groups have left there is soon cleared away.
    pub(super) fn open_mailbox(&self) -> Result<Mailbox, Error> {
        let mut state = self.state();
        let mut tags = UNUSED_TAG + 1..=LAST_TAG;
        let Some(tag) = tags.find(|tag| !state.tags_in_use.contains(tag)) else {
            let cause = format!("a process can be in at most {LAST_TAG} groups at once");
            return Err(Error::Mpi(cause));
        };
        state.tags_in_use.insert(tag);
        state.mailboxes_opened += 1;
        Ok(Mailbox {
            world_rank: self.rank,
            tag,
            serial: state.mailboxes_opened,
        })
    }

    pub(super) fn close_mailbox(&self, mailbox: Mailbox) {
        self.state().tags_in_use.remove(&mailbox.tag);
    }

    /// Keeps sends that nobody waits for any more, until they are done.
    pub(super) fn abandon(&self, sends: impl Iterator<Item = PendingSend>) {
        let abandoned = &mut self.state().abandoned;
        abandoned.extend(sends);
        abandoned.retain_mut(|send| self.is_done(send) != Ok(true));
    }

    pub(super) fn send(&self, to: Mailbox, message: Vec<u8>) -> Result<PendingSend, Error> {
        self.check_open()?;
        let mut request = Handle::default();
        // SAFETY: the message stays with its request.
        let status = unsafe {
            (self.mpi.isend)(
                message.as_ptr(),
                message.len() as c_int,
                self.mpi.byte,
                to.world_rank,
                to.tag,
                self.communicator,
                &mut request,
            )
        };
        check("MPI_Isend", status)?;
        self.sent[to.world_rank as usize].fetch_add(1, Relaxed);
        Ok(PendingSend { request, message })
    }

    pub(super) fn is_done(&self, send: &mut PendingSend) -> Result<bool, Error> {
        self.check_open()?;
        let mut is_done = 0;
        // SAFETY: the request is active, or is the null request that a finished one becomes.
        let status =
            unsafe { (self.mpi.test)(&mut send.request, &mut is_done, &mut Status::default()) };
        check("MPI_Test", status)?;
        Ok(is_done != 0)
    }

    /// Lets MPI put the next message with this source and tag straight into `buffer`, whose capacity
    /// must be enough.
    pub(super) fn start_receiving(
        &self,
        source: c_int,
        tag: c_int,
        mut buffer: Vec<u8>,
    ) -> Result<PendingReceive, Error> {
        self.check_open()?;
        buffer.clear();
        let mut request = Handle::default();
        // SAFETY: the buffer stays with its request.
        let status = unsafe {
            (self.mpi.irecv)(
                buffer.as_mut_ptr(),
                buffer.capacity().try_into().unwrap_or(c_int::MAX),
                self.mpi.byte,
                source,
                tag,
                self.communicator,
                &mut request,
            )
        };
        check("MPI_Irecv", status)?;
        Ok(PendingReceive { request, buffer })
    }

    /// Says whether the buffer holds its message. That must not be asked again once it does.
    pub(super) fn has_arrived(&self, receive: &mut PendingReceive) -> Result<bool, Error> {
        self.check_open()?;
        let mpi = &self.mpi;
        let mut status = Status::default();
        let mut is_done = 0;
        let mut length = 0;
        // SAFETY: the request is active. When it is done, MPI has written `length` bytes.
        unsafe {
            check(
                "MPI_Test",
                (mpi.test)(&mut receive.request, &mut is_done, &mut status),
            )?;
            if is_done == 0 {
                return Ok(false);
            }
            check(
                "MPI_Get_count",
                (mpi.get_count)(&status, mpi.byte, &mut length),
            )?;
            receive.buffer.set_len(length as usize);
        }
        self.received.fetch_add(1, Relaxed);
        Ok(true)
    }

    /// Ends a receive that nobody waits for any more. Its message is lost if it has come already.
    pub(super) fn cancel(&self, mut receive: PendingReceive) {
        let mpi = &self.mpi;
        let mut status = Status::default();
        let mut is_cancelled = 0;
        // SAFETY: the request is active, and MPI is running.
        let has_ended = !self.is_closed()
            && unsafe {
                (mpi.cancel)(&mut receive.request) == 0
                    && (mpi.wait)(&mut receive.request, &mut status) == 0
                    && (mpi.test_cancelled)(&status, &mut is_cancelled) == 0
            };
        if !has_ended {
            // MPI may still write to it.
            mem::forget(receive.buffer);
        } else if is_cancelled == 0 {
            self.received.fetch_add(1, Relaxed);
        }
    }

    /// Replaces `message` with the next one that has this source and tag, if one has arrived.
    pub(super) fn receive(
        &self,
        source: c_int,
        tag: c_int,
        message: &mut Vec<u8>,
    ) -> Result<bool, Error> {
        self.check_open()?;
        let mpi = &self.mpi;
        let mut status = Status::default();
        let (mut has_arrived, mut length) = (0, 0);
        // SAFETY: only a mailbox's owner receives with its tag, so the message that is received is
        // the one that was probed. It fills exactly `length` bytes of the capacity.
        unsafe {
            let probed = (mpi.iprobe)(
                source,
                tag,
                self.communicator,
                &mut has_arrived,
                &mut status,
            );
            check("MPI_Iprobe", probed)?;
            if has_arrived == 0 {
                return Ok(false);
            }
            check(
                "MPI_Get_count",
                (mpi.get_count)(&status, mpi.byte, &mut length),
            )?;
            message.clear();
            message.reserve(length as usize);
            let (source, tag) = mpi.family.envelope(&status);
            let received = (mpi.recv)(
                message.as_mut_ptr(),
                length,
                mpi.byte,
                source,
                tag,
                self.communicator,
                &mut status,
            );
            check("MPI_Recv", received)?;
            message.set_len(length as usize);
        }
        self.received.fetch_add(1, Relaxed);
        Ok(true)
    }

    /// Lets MPI move all messages, the program's own too.
    pub fn progress(&self) -> Result<(), Error> {
        let neighbour = (self.rank + 1) % self.sent.len() as c_int;
        self.receive(neighbour, UNUSED_TAG, &mut vec![]).map(drop)
    }

    /// Receives every message that is still under way to this rank, and sees its own sends out.
    fn drain(&self) -> Result<(), Error> {
        let mpi = &self.mpi;
        let sent: Vec<u64> = self.sent.iter().map(|count| count.load(Relaxed)).collect();
        let mut expected = 0;
        // SAFETY: there is a count for each rank, and all ranks are finalising.
        let status = unsafe {
            (mpi.reduce_scatter)(
                sent.as_ptr(),
                &mut expected,
                1,
                mpi.uint64,
                mpi.sum,
                self.communicator,
            )
        };
        check("MPI_Reduce_scatter_block", status)?;

        let mut discarded = vec![];
        while self.received.load(Relaxed) < expected {
            if !self.receive(mpi.family.any_source(), ANY_TAG, &mut discarded)? {
                thread::yield_now();
            }
        }
        for send in &mut self.state().abandoned {
            while !self.is_done(send)? {
                thread::yield_now();
            }
        }
        Ok(())
    }

    pub(super) fn check_open(&self) -> Result<(), Error> {
        if self.is_closed() {
            return Err(Error::Mpi("MPI has been finalised already".into()));
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

unsafe extern "C" fn close_on_finalize(
    _communicator: Handle,
    _key: c_int,
    world: *mut c_void,
    _state: *mut c_void,
) -> c_int {
    // SAFETY: `World::open` has stored this pointer, and its target lives for ever.
    let world = unsafe { &*world.cast::<World>() };
    // If MPI refuses a call here, its error handler has been told, and nothing is left to do.
    let _ = world.drain();
    world.is_closed.store(true, Relaxed);
    let mut communicator = world.communicator;
    // SAFETY: MPI is still running, and nothing uses the communicator once the world is closed.
    unsafe { (world.mpi.comm_free)(&mut communicator) }
}
