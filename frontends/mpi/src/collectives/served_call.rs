//! Decides whether kanga serves a call, and what happens if it fails.

use std::ptr;

use kanga::{
    ErrorKind,
    bindings::{
        DType, Kind,
        runtime::{Call, Error, Operation, Portion, Purpose, RawBlock, RawBuffers, mpi::Handle},
    },
};

use crate::{
    gpu::Gpus,
    group::{Group, log_left_to_mpi},
    groups,
    library::Library,
    packing::TypedBuffer,
};

/// This is the largest of the MPIs' default limits for an eager message, that of Open MPI over TCP.
const MAX_EAGER_BYTES: usize = 64 << 10;
/// In kanga's gather and scatter, the root deals with every rank itself. Between hosts, the MPI's tree
/// is the better choice for a larger group.
const MAX_RANKS_FOR_ONE_ROOT: usize = 64;

pub type Attempt = Result<(), NotServed>;

pub enum NotServed {
    LeftToMpi,
    /// The box lets every attempt be returned in registers.
    Failed(Box<Error>),
}

impl From<Error> for NotServed {
    #[cold]
    fn from(error: Error) -> NotServed {
        NotServed::Failed(Box::new(error))
    }
}

/// A call that all ranks have decided to serve, unless one of them withdraws.
pub(super) struct ServedCall<'a> {
    group: &'a mut Group,
    call: Call<'static>,
    pub position: usize,
    pub size: usize,
    is_eager: bool,
    /// An empty call touches no buffer, so it does not matter where they lie.
    gpus: Option<Gpus>,
}

impl ServedCall<'_> {
    /// # Safety
    /// The program is in this collective.
    #[inline(always)]
    pub unsafe fn begin(
        library: &'static Library,
        communicator: Handle,
        call: Call<'static>,
        block_bytes: usize,
    ) -> Result<Self, NotServed> {
        let is_empty = block_bytes == 0;
        let is_small_and_rooted = call.has_root() && block_bytes <= MAX_EAGER_BYTES;
        let mut is_eager = is_empty || is_small_and_rooted;
        let keeps_an_order = call.kind.reduces()
            && !is_empty
            && library
                .settings
                .as_ref()
                .is_ok_and(|it| it.promises_an_order);
        let may_connect = !is_small_and_rooted || keeps_an_order;
        // SAFETY: the caller vouches for the communicator.
        let group = unsafe { groups::find(library, communicator, may_connect) };
        let group = group.ok_or(NotServed::LeftToMpi)?;
        let (position, size) = (group.runtime().position(), group.runtime().size());
        let is_too_wide = size > MAX_RANKS_FOR_ONE_ROOT && group.runtime().spans_hosts();
        // MPI will refuse a root beyond the group in its own words.
        if call.root >= size || (call.portion != Portion::Whole && is_too_wide) {
            return Err(NotServed::LeftToMpi);
        }
        if is_eager {
            // Most ranks cannot withdraw from an eager call, because some peer may have left it.
            let may_need_to_withdraw = group.may_use_gpus && !is_empty;
            let can_be_eager = group.runtime().can_be_eager(call, block_bytes);
            if may_need_to_withdraw || !can_be_eager? {
                if !keeps_an_order {
                    return Err(NotServed::LeftToMpi);
                }
                is_eager = false;
            }
        }
        Ok(ServedCall {
            group,
            call,
            position,
            size,
            is_eager,
            gpus: if is_empty { None } else { Some(Gpus::loaded()) },
        })
    }

    /// A barrier is empty, but is the one such call that must wait.
    ///
    /// # Safety
    /// The program is in this collective.
    #[inline(always)]
    pub unsafe fn begin_barrier(
        library: &'static Library,
        communicator: Handle,
    ) -> Result<Self, NotServed> {
        // SAFETY: the caller vouches for the communicator.
        let group = unsafe { groups::find(library, communicator, true) };
        let group = group.ok_or(NotServed::LeftToMpi)?;
        Ok(ServedCall {
            call: Call::of(Kind::AllReduce),
            position: group.runtime().position(),
            size: group.runtime().size(),
            group,
            is_eager: false,
            gpus: None,
        })
    }

    /// Does the call's `work`. Any error ends the group.
    #[inline(always)]
    pub fn run(mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> Attempt {
        let Err(error) = work(&mut self) else {
            return Ok(());
        };
        let error = self.group.runtime().fail(error);
        // Nothing but a withdrawal interrupts a group of this library.
        if error.kind() == ErrorKind::Interrupted {
            log_left_to_mpi(
                self.position,
                "a rank has passed a buffer on a GPU, or one that is too large to pack",
            );
            self.group.is_withdrawn = true;
            return Err(NotServed::LeftToMpi);
        }
        Err(error.into())
    }

    #[inline(always)]
    pub fn is_root(&self) -> bool {
        self.position == self.call.root
    }

    #[inline(always)]
    fn is_on_gpu(&self, buffer: *mut u8) -> bool {
        !buffer.is_null() && self.gpus.is_some_and(|gpus| gpus.hold(buffer))
    }

    #[inline(always)]
    pub fn withdraw_if_on_gpu<const N: usize>(&self, buffers: [*mut u8; N]) -> Result<(), Error> {
        if buffers.into_iter().any(|buffer| self.is_on_gpu(buffer)) {
            let position = self.position;
            return Err(Error::Withdrawn { position });
        }
        Ok(())
    }

    /// A call with a buffer on a GPU is only eager if the program has loaded its GPU library after the
    /// group formed. It is too late to withdraw then, so MPI copies the small buffer to the CPU.
    #[inline(always)]
    pub fn copy_or_withdraw_if_on_gpu(&self, buffer: &mut TypedBuffer) -> Result<(), Error> {
        if self.is_eager {
            buffer.needs_copy |= self.is_on_gpu(buffer.start);
            return Ok(());
        }
        self.withdraw_if_on_gpu([buffer.start])
    }

    /// Only this rank knows of its blocks, so the others cannot leave the call to MPI by themselves.
    #[inline(always)]
    pub fn withdraw_unless_packable(&self, blocks: &[TypedBuffer]) -> Result<(), Error> {
        if blocks
            .iter()
            .any(|it| it.needs_copy && !it.can_be_packed(1))
        {
            let position = self.position;
            return Err(Error::Withdrawn { position });
        }
        Ok(())
    }

    #[inline(always)]
    pub fn check_same_size(&self, sent: TypedBuffer, received: TypedBuffer) -> Result<(), Error> {
        if sent.block_bytes != received.block_bytes {
            return Err(Error::BadBuffer {
                position: self.position,
                cause: "blocks to send and to receive differ in size",
            });
        }
        Ok(())
    }

    /// Returns once every rank has come this far.
    #[inline(always)]
    pub fn barrier(&mut self) -> Result<(), Error> {
        let operation = Operation {
            purpose: Purpose::Barrier,
            ..bytes_only()
        };
        let nothing = RawBuffers::Counted {
            input: ptr::null(),
            output: ptr::null_mut(),
            count: 0,
        };
        let runtime = self.group.runtime();
        // SAFETY: an empty call touches no buffer.
        unsafe { runtime.run_raw(Call::of(Kind::AllReduce), operation, nothing) }
    }

    /// # Safety
    /// The blocks are as `Communicator::run_on_blocks` needs them, and count bytes.
    #[inline(always)]
    pub unsafe fn transfer_blocks(
        &mut self,
        sent: &[RawBlock],
        received: &[RawBlock],
    ) -> Result<(), Error> {
        let runtime = self.group.runtime();
        // SAFETY: the caller vouches for the blocks.
        unsafe { runtime.run_on_blocks(self.call.kind, bytes_only(), sent, received) }
    }

    /// # Safety
    /// Each buffer that this rank has a use for holds its blocks of `count` elements.
    #[inline(always)]
    pub unsafe fn transfer(
        &mut self,
        operation: Operation,
        input: *const u8,
        output: *mut u8,
        count: usize,
    ) -> Result<(), Error> {
        let buffers = RawBuffers::Counted {
            input,
            output,
            count,
        };
        let runtime = self.group.runtime();
        // SAFETY: the caller vouches for the buffers.
        unsafe {
            if self.is_eager {
                runtime.run_eagerly(self.call, operation, buffers)
            } else {
                runtime.run_raw(self.call, operation, buffers)
            }
        }
    }
}

/// Ranks may describe the same data with different types, so collectives that only move it see bytes.
#[inline(always)]
pub(super) fn bytes_only() -> Operation {
    Operation::moving(DType::U8)
}

/// Returns `None` for `MPI_IN_PLACE`, with which MPI ignores the count and the type.
#[inline(always)]
pub(super) unsafe fn optional_buffer(
    library: &Library,
    send: *mut u8,
    count: i64,
    datatype: Handle,
    communicator: Handle,
) -> Result<Option<TypedBuffer>, NotServed> {
    if library.is_in_place(send) {
        return Ok(None);
    }
    // SAFETY: the caller vouches for the handles.
    let buffer = unsafe { TypedBuffer::new(library, send, count, datatype, communicator) };
    buffer.map(Some).ok_or(NotServed::LeftToMpi)
}

#[inline(always)]
pub(super) fn packable(
    buffer: Option<TypedBuffer>,
    blocks: usize,
) -> Result<TypedBuffer, NotServed> {
    match buffer {
        Some(buffer) if buffer.can_be_packed(blocks) => Ok(buffer),
        _ => Err(NotServed::LeftToMpi),
    }
}

/// MPI will refuse a negative root in its own words.
#[inline(always)]
pub(super) fn position_of(root: i64) -> Result<usize, NotServed> {
    usize::try_from(root).or(Err(NotServed::LeftToMpi))
}
