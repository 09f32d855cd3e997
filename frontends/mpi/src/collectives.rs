//! MPI's six collectives as calls of kanga's. Each is unsafe as its original is: the arguments must
//! keep MPI's rules.
//!
//! # Calls that must not wait
//!
//! The standard lets every collective wait for all ranks. But in every MPI, the root of a small
//! broadcast and the leaves of a small reduce return at once, and so does an empty call. Programs
//! have come to count on that. Such calls are therefore eager in kanga too, and where they cannot
//! be, they are left to MPI.
//!
//! # A promised order
//!
//! The MPI would sum in an order of its own. So where the user has asked for one, a small reduce
//! that cannot be eager waits instead. Under KANGA_ORDER, a sum of floats that kanga cannot serve
//! is an error.
//!
//! # Buffers on a GPU
//!
//! One rank may pass a buffer on a GPU while the others pass ordinary memory, and then all must
//! leave the call to MPI. That rank *withdraws*: it aborts the group, which keeps every other rank
//! from completing the call. They hand it on to MPI too, and so all later calls on the communicator.
//! A call in which the ranks agree on ordinary memory thus pays nothing for a vote.
//!
//! This needs every input to be intact when the abort arrives. No element of a reduction is complete
//! without the withdrawn rank, and the other collectives do not write over their inputs. The
//! exception is an all-to-all in place, which begins with a barrier for that reason.
#![allow(clippy::too_many_arguments)]

use std::ptr;

use kanga::{
    ErrorKind,
    bindings::{
        DType, Kind, Order,
        runtime::{Call, Error, Operation, RawBuffers, mpi::Handle, zeros},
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

pub type Attempt = Result<(), NotServed>;

pub enum NotServed {
    LeftToMpi,
    Failed(Error),
}

#[inline]
pub unsafe fn all_reduce(
    library: &'static Library,
    send: *mut u8,
    receive: *mut u8,
    count: i64,
    datatype: Handle,
    op: Handle,
    communicator: Handle,
) -> Attempt {
    reduction(library, count, datatype, op, |operation, count| {
        let send = input_of(library, send, receive);
        // SAFETY: both buffers hold `count` elements.
        unsafe {
            let bytes = count.saturating_mul(operation.element.bytes());
            let served = ServedCall::begin(library, communicator, Kind::AllReduce, 0, bytes)?;
            served.run(|served| {
                served.withdraw_if_on_gpu([send, receive])?;
                served.transfer(operation, send, receive, count)
            })
        }
    })
}

#[inline]
pub unsafe fn reduce_scatter(
    library: &'static Library,
    send: *mut u8,
    receive: *mut u8,
    count: i64,
    datatype: Handle,
    op: Handle,
    communicator: Handle,
) -> Attempt {
    reduction(library, count, datatype, op, |operation, count| {
        let send = input_of(library, send, receive);
        // SAFETY: the input holds a block for each rank, and the output at least one.
        unsafe {
            let bytes = count.saturating_mul(operation.element.bytes());
            let served = ServedCall::begin(library, communicator, Kind::ReduceScatter, 0, bytes)?;
            served.run(|served| {
                served.withdraw_if_on_gpu([send, receive])?;
                if send != receive || served.position == 0 || bytes == 0 {
                    return served.transfer(operation, send, receive, count);
                }
                // In place, kanga would write the result over the rank's own block. MPI writes it over
                // the first block, which peers need until the call is over.
                let mut result: Vec<u8> = zeros(bytes)?;
                served.transfer(operation, send, result.as_mut_ptr(), count)?;
                ptr::copy_nonoverlapping(result.as_ptr(), receive, bytes);
                Ok(())
            })
        }
    })
}

#[inline]
pub unsafe fn reduce(
    library: &'static Library,
    send: *mut u8,
    receive: *mut u8,
    count: i64,
    datatype: Handle,
    op: Handle,
    root: i64,
    communicator: Handle,
) -> Attempt {
    reduction(library, count, datatype, op, |operation, elements| {
        // SAFETY: the input holds `count` elements, and so does the output at the root.
        unsafe {
            let typed = |start| TypedBuffer::new(library, start, count, datatype, communicator);
            let mut input = typed(input_of(library, send, receive)).ok_or(NotServed::LeftToMpi)?;
            let mut output = typed(receive).ok_or(NotServed::LeftToMpi)?;
            let bytes = input.block_bytes;
            let served = ServedCall::begin(library, communicator, Kind::Reduce, root, bytes)?;
            if library.is_in_place(send) && !served.is_root() {
                return Err(NotServed::LeftToMpi);
            }
            if !served.is_root() {
                output.start = ptr::null_mut();
            }
            served.run(|served| {
                served.copy_or_withdraw_if_on_gpu(&mut input)?;
                served.copy_or_withdraw_if_on_gpu(&mut output)?;
                let mut input = input.for_reading(library, 1)?;
                let mut output = output.for_writing(1)?;
                served.transfer(operation, input.start(), output.start(), elements)?;
                output.write_back(library)
            })
        }
    })
}

#[inline]
pub unsafe fn broadcast(
    library: &'static Library,
    buffer: *mut u8,
    count: i64,
    datatype: Handle,
    root: i64,
    communicator: Handle,
) -> Attempt {
    // SAFETY: the buffer is one block, which the root reads and the others write.
    unsafe {
        let buffer = TypedBuffer::new(library, buffer, count, datatype, communicator);
        let mut buffer = packable(buffer, 1)?;
        let bytes = buffer.block_bytes;
        let served = ServedCall::begin(library, communicator, Kind::Broadcast, root, bytes)?;
        served.run(|served| {
            if served.is_root() {
                // Every rank waits for the root, so it can withdraw even from an eager call.
                served.withdraw_if_on_gpu([buffer.start])?;
                let mut flat = buffer.for_reading(library, 1)?;
                return served.transfer(bytes_only(), flat.start(), flat.start(), bytes);
            }
            served.copy_or_withdraw_if_on_gpu(&mut buffer)?;
            let mut flat = buffer.for_writing(1)?;
            served.transfer(bytes_only(), flat.start(), flat.start(), bytes)?;
            flat.write_back(library)
        })
    }
}

#[inline]
pub unsafe fn all_gather(
    library: &'static Library,
    send: *mut u8,
    send_count: i64,
    send_type: Handle,
    receive: *mut u8,
    count: i64,
    datatype: Handle,
    communicator: Handle,
) -> Attempt {
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        let send = optional_input(library, send, send_count, send_type, communicator)?;
        let receive = TypedBuffer::new(library, receive, count, datatype, communicator);
        exchange(library, Kind::AllGather, send, receive, communicator)
    }
}

#[inline]
pub unsafe fn all_to_all(
    library: &'static Library,
    send: *mut u8,
    send_count: i64,
    send_type: Handle,
    receive: *mut u8,
    count: i64,
    datatype: Handle,
    communicator: Handle,
) -> Attempt {
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        let send = optional_input(library, send, send_count, send_type, communicator)?;
        let receive = TypedBuffer::new(library, receive, count, datatype, communicator);
        exchange(library, Kind::AllToAll, send, receive, communicator)
    }
}

/// Serves the two collectives that receive a block from every rank. In place, there is no `send`.
#[inline(always)]
unsafe fn exchange(
    library: &'static Library,
    kind: Kind,
    send: Option<TypedBuffer>,
    receive: Option<TypedBuffer>,
    communicator: Handle,
) -> Attempt {
    let bytes = receive.ok_or(NotServed::LeftToMpi)?.block_bytes;
    // SAFETY: `receive` has a block for each rank. So has `send` in an all-to-all, and else one.
    unsafe {
        let served = ServedCall::begin(library, communicator, kind, 0, bytes)?;
        let (position, size) = (served.position, served.size);
        let receive = packable(receive, size)?;
        served.run(|served| {
            served.withdraw_if_on_gpu([receive.start])?;
            let Some(send) = send else {
                let mut buffer = receive.for_reading(library, size)?;
                let mut input = buffer.start();
                if kind == Kind::AllGather {
                    input = input.wrapping_add(position * bytes);
                } else if bytes > 0 {
                    served.transfer(bytes_only(), input, input, 0)?;
                }
                served.transfer(bytes_only(), input, buffer.start(), bytes)?;
                return buffer.write_back(library);
            };
            if send.block_bytes != bytes {
                let cause = "blocks to send and to receive differ in size";
                return Err(Error::BadBuffer { position, cause });
            }
            served.withdraw_if_on_gpu([send.start])?;
            let input_blocks = if kind == Kind::AllGather { 1 } else { size };
            let mut input = send.for_reading(library, input_blocks)?;
            let mut output = receive.for_writing(size)?;
            served.transfer(bytes_only(), input.start(), output.start(), bytes)?;
            output.write_back(library)
        })
    }
}

/// A call that all ranks have decided to serve, unless one of them withdraws.
struct ServedCall<'a> {
    group: &'a mut Group,
    call: Call<'static>,
    position: usize,
    size: usize,
    is_eager: bool,
    /// An empty call touches no buffer, so it does not matter where they lie.
    gpus: Option<Gpus>,
}

impl ServedCall<'_> {
    /// # Safety
    /// The program is in this collective.
    #[inline(always)]
    unsafe fn begin(
        library: &'static Library,
        communicator: Handle,
        kind: Kind,
        root: i64,
        block_bytes: usize,
    ) -> Result<Self, NotServed> {
        let is_empty = block_bytes == 0;
        let is_small_and_rooted = kind.has_root() && block_bytes <= MAX_EAGER_BYTES;
        let mut is_eager = is_empty || is_small_and_rooted;
        let keeps_an_order = kind.reduces()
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
        let call = match usize::try_from(root) {
            Ok(root) if root < size => Call::rooted(kind, root),
            // MPI will refuse this root in its own words.
            _ => return Err(NotServed::LeftToMpi),
        };
        if is_eager {
            // Most ranks cannot withdraw from an eager call, because some peer may have left it.
            let may_need_to_withdraw = group.may_use_gpus && !is_empty;
            let can_be_eager = group.runtime().can_be_eager(call, block_bytes);
            if may_need_to_withdraw || !can_be_eager.map_err(NotServed::Failed)? {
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

    /// Does the call's `work`. Any error ends the group.
    #[inline(always)]
    fn run(mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> Attempt {
        let Err(error) = work(&mut self) else {
            return Ok(());
        };
        let error = self.group.runtime().fail(error);
        // Nothing but a withdrawal interrupts a group of this library.
        if error.kind() == ErrorKind::Interrupted {
            log_left_to_mpi(self.position, "a rank has passed a buffer on a GPU");
            self.group.is_withdrawn = true;
            return Err(NotServed::LeftToMpi);
        }
        Err(NotServed::Failed(error))
    }

    #[inline(always)]
    fn is_root(&self) -> bool {
        self.position == self.call.root
    }

    #[inline(always)]
    fn is_on_gpu(&self, buffer: *mut u8) -> bool {
        !buffer.is_null() && self.gpus.is_some_and(|gpus| gpus.hold(buffer))
    }

    #[inline(always)]
    fn withdraw_if_on_gpu<const N: usize>(&self, buffers: [*mut u8; N]) -> Result<(), Error> {
        if buffers.into_iter().any(|buffer| self.is_on_gpu(buffer)) {
            let position = self.position;
            return Err(Error::Withdrawn { position });
        }
        Ok(())
    }

    /// A call with a buffer on a GPU is only eager if the program has loaded its GPU library after the
    /// group formed. It is too late to withdraw then, so MPI copies the small buffer to the CPU.
    #[inline(always)]
    fn copy_or_withdraw_if_on_gpu(&self, buffer: &mut TypedBuffer) -> Result<(), Error> {
        if self.is_eager {
            buffer.needs_copy |= self.is_on_gpu(buffer.start);
            return Ok(());
        }
        self.withdraw_if_on_gpu([buffer.start])
    }

    /// # Safety
    /// Each buffer that this rank has a use for holds its blocks of `count` elements.
    #[inline(always)]
    unsafe fn transfer(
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
fn bytes_only() -> Operation {
    Operation::moving(DType::U8)
}

/// Calls `serve` with a reduction's operation and count, if kanga has that operation and the count
/// is valid.
#[inline(always)]
fn reduction(
    library: &Library,
    count: i64,
    datatype: Handle,
    op: Handle,
    serve: impl FnOnce(Operation, usize) -> Attempt,
) -> Attempt {
    let operation = library.datatypes.reduction(datatype, op);
    let attempt = match operation.zip(usize::try_from(count).ok()) {
        Some((operation, count)) => serve(operation, count),
        None => Err(NotServed::LeftToMpi),
    };
    if let Err(NotServed::LeftToMpi) = attempt
        && count > 0
        && let Ok(settings) = &library.settings
        && settings.order() != Order::Any
        && library.datatypes.depends_on_order(datatype, op)
    {
        return Err(NotServed::Failed(Error::Mpi(format!(
            "KANGA_ORDER is {}, but kanga cannot serve this reduction of floats, and the MPI would \
             not keep that order: its type, its buffers or its communicator is one that kanga \
             leaves to the MPI",
            settings.order()
        ))));
    }
    attempt
}

#[inline(always)]
fn input_of(library: &Library, send: *mut u8, receive: *mut u8) -> *mut u8 {
    if library.is_in_place(send) {
        receive
    } else {
        send
    }
}

/// Returns `None` for `MPI_IN_PLACE`, with which MPI ignores the count and the type.
#[inline(always)]
unsafe fn optional_input(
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
fn packable(buffer: Option<TypedBuffer>, blocks: usize) -> Result<TypedBuffer, NotServed> {
    match buffer {
        Some(buffer) if buffer.can_be_packed(blocks) => Ok(buffer),
        _ => Err(NotServed::LeftToMpi),
    }
}
