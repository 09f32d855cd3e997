//! The collectives in which every rank hears the same amount from every other.

use kanga::bindings::{
    Kind,
    runtime::{Call, mpi::Handle},
};

use super::served_call::{Attempt, NotServed, ServedCall, bytes_only, optional_buffer, packable};
use crate::{library::Library, packing::TypedBuffer};

#[inline]
pub unsafe fn barrier(library: &'static Library, communicator: Handle) -> Attempt {
    // SAFETY: the program is in this collective.
    let served = unsafe { ServedCall::begin_barrier(library, communicator) }?;
    served.run(|served| {
        served.barrier()?;
        // Programs expect a message that was sent before a barrier to have arrived after it.
        library.world.progress()
    })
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
        let send = optional_buffer(library, send, send_count, send_type, communicator)?;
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
        let send = optional_buffer(library, send, send_count, send_type, communicator)?;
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
        let served = ServedCall::begin(library, communicator, Call::of(kind), bytes)?;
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
                    served.barrier()?;
                }
                served.transfer(bytes_only(), input, buffer.start(), bytes)?;
                return buffer.write_back(library);
            };
            served.check_same_size(send, receive)?;
            served.withdraw_if_on_gpu([send.start])?;
            let input_blocks = if kind == Kind::AllGather { 1 } else { size };
            let mut input = send.for_reading(library, input_blocks)?;
            let mut output = receive.for_writing(size)?;
            served.transfer(bytes_only(), input.start(), output.start(), bytes)?;
            output.write_back(library)
        })
    }
}
