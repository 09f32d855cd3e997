//! The three reductions.

use std::ptr;

use kanga::bindings::{
    Kind, Order,
    runtime::{Call, Error, Operation, mpi::Handle, zeros},
};

use super::served_call::{Attempt, NotServed, ServedCall, position_of};
use crate::{library::Library, packing::TypedBuffer};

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
            let served =
                ServedCall::begin(library, communicator, Call::of(Kind::AllReduce), bytes)?;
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
            let served =
                ServedCall::begin(library, communicator, Call::of(Kind::ReduceScatter), bytes)?;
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
            let call = Call::rooted(Kind::Reduce, position_of(root)?);
            let served = ServedCall::begin(library, communicator, call, bytes)?;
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
        return Err(NotServed::from(Error::Mpi(format!(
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
