//! The collectives that move data to or from one rank.

use std::ptr;

use kanga::bindings::{
    Kind,
    runtime::{Call, mpi::Handle},
};

use super::served_call::{
    Attempt, NotServed, ServedCall, bytes_only, optional_buffer, packable, position_of,
};
use crate::{library::Library, packing::TypedBuffer};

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
        let call = Call::rooted(Kind::Broadcast, position_of(root)?);
        let served = ServedCall::begin(library, communicator, call, bytes)?;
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
pub unsafe fn gather(
    library: &'static Library,
    send: *mut u8,
    send_count: i64,
    send_type: Handle,
    receive: *mut u8,
    receive_count: i64,
    receive_type: Handle,
    root: i64,
    communicator: Handle,
) -> Attempt {
    let call = Call::gather(position_of(root)?);
    // SAFETY: the caller vouches for the arguments. Those of the output count only at the root.
    unsafe {
        let own = optional_buffer(library, send, send_count, send_type, communicator)?;
        let all = || TypedBuffer::new(library, receive, receive_count, receive_type, communicator);
        let (served, sides) = Sides::begin(library, communicator, call, own, all)?;
        served.run(|served| match sides {
            Sides::Leaf { mut own } => {
                served.copy_or_withdraw_if_on_gpu(&mut own)?;
                let mut input = own.for_reading(library, 1)?;
                served.transfer(
                    bytes_only(),
                    input.start(),
                    ptr::null_mut(),
                    own.block_bytes,
                )
            }
            Sides::Root { mut all, own: None } => {
                served.copy_or_withdraw_if_on_gpu(&mut all)?;
                let mut output = all.for_reading(library, served.size)?;
                let input = output.start().wrapping_add(call.root * all.block_bytes);
                served.transfer(bytes_only(), input, output.start(), all.block_bytes)?;
                output.write_back(library)
            }
            Sides::Root {
                mut all,
                own: Some(mut own),
            } => {
                served.check_same_size(own, all)?;
                served.copy_or_withdraw_if_on_gpu(&mut all)?;
                served.copy_or_withdraw_if_on_gpu(&mut own)?;
                let mut input = own.for_reading(library, 1)?;
                let mut output = all.for_writing(served.size)?;
                served.transfer(bytes_only(), input.start(), output.start(), all.block_bytes)?;
                output.write_back(library)
            }
        })
    }
}

#[inline]
pub unsafe fn scatter(
    library: &'static Library,
    send: *mut u8,
    send_count: i64,
    send_type: Handle,
    receive: *mut u8,
    receive_count: i64,
    receive_type: Handle,
    root: i64,
    communicator: Handle,
) -> Attempt {
    let call = Call::scatter(position_of(root)?);
    // SAFETY: the caller vouches for the arguments. Those of the input count only at the root.
    unsafe {
        let own = optional_buffer(library, receive, receive_count, receive_type, communicator)?;
        let all = || TypedBuffer::new(library, send, send_count, send_type, communicator);
        let (served, sides) = Sides::begin(library, communicator, call, own, all)?;
        served.run(|served| match sides {
            Sides::Leaf { mut own } => {
                served.copy_or_withdraw_if_on_gpu(&mut own)?;
                let mut output = own.for_writing(1)?;
                served.transfer(bytes_only(), ptr::null(), output.start(), own.block_bytes)?;
                output.write_back(library)
            }
            Sides::Root { all, own: None } => {
                served.withdraw_if_on_gpu([all.start])?;
                let mut input = all.for_reading(library, served.size)?;
                // A block is not copied onto itself, so the input is only read.
                let output = input.start().wrapping_add(call.root * all.block_bytes);
                served.transfer(bytes_only(), input.start(), output, all.block_bytes)
            }
            Sides::Root {
                all,
                own: Some(own),
            } => {
                served.check_same_size(all, own)?;
                served.withdraw_if_on_gpu([all.start, own.start])?;
                let mut input = all.for_reading(library, served.size)?;
                let mut output = own.for_writing(1)?;
                served.transfer(bytes_only(), input.start(), output.start(), all.block_bytes)?;
                output.write_back(library)
            }
        })
    }
}

/// The buffers that one rank has in a gather or a scatter.
enum Sides {
    Leaf {
        own: TypedBuffer,
    },
    /// In place, the root's own block is just its part of `all`.
    Root {
        all: TypedBuffer,
        own: Option<TypedBuffer>,
    },
}

impl Sides {
    /// Only the root calls `all`, since the other ranks may have passed anything for that buffer.
    #[inline(always)]
    unsafe fn begin<'a>(
        library: &'static Library,
        communicator: Handle,
        call: Call<'static>,
        own: Option<TypedBuffer>,
        all: impl FnOnce() -> Option<TypedBuffer>,
    ) -> Result<(ServedCall<'a>, Sides), NotServed> {
        // SAFETY: the caller vouches for the handle.
        let place = unsafe { library.rank_and_size(communicator) };
        let (rank, size) = place.ok_or(NotServed::LeftToMpi)?;
        let (sides, block_bytes) = if rank == call.root {
            let all = packable(all(), size)?;
            (Sides::Root { all, own }, all.block_bytes)
        } else {
            let own = packable(own, size)?;
            (Sides::Leaf { own }, own.block_bytes)
        };
        // SAFETY: the program is in this collective.
        let served = unsafe { ServedCall::begin(library, communicator, call, block_bytes) }?;
        Ok((served, sides))
    }
}
