//! The collectives in which each block has a count and a displacement of its own.

use std::ffi::c_int;

use kanga::bindings::{
    Kind,
    runtime::{Call, Error, RawBlock, mpi::Handle},
};

use super::served_call::{Attempt, NotServed, ServedCall, bytes_only, optional_buffer};
use crate::{
    library::Library,
    packing::{FlatBuffer, TypedBuffer},
};

/// A list of the program's, with a count or a displacement for each rank.
#[derive(Clone, Copy)]
pub enum Numbers {
    Small(*const c_int),
    Large(*const i64),
}

#[inline]
pub unsafe fn all_gather_v(
    library: &'static Library,
    send: *mut u8,
    send_count: i64,
    send_type: Handle,
    receive: *mut u8,
    counts: Numbers,
    displacements: Numbers,
    datatype: Handle,
    communicator: Handle,
) -> Attempt {
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        let send = optional_buffer(library, send, send_count, send_type, communicator)?;
        let blocks = blocks_of(
            library,
            receive,
            counts,
            displacements,
            datatype,
            communicator,
        )?;
        let total = blocks.iter().map(|block| block.block_bytes).sum();
        let served = ServedCall::begin(library, communicator, Call::of(Kind::AllGather), total)?;
        served.run(|served| {
            if total == 0 {
                return served.transfer(bytes_only(), receive, receive, 0);
            }
            let own = send.unwrap_or(blocks[served.position]);
            served.withdraw_if_on_gpu([own.start, receive])?;
            exchange(library, served, &[own], &blocks)
        })
    }
}

#[inline]
pub unsafe fn all_to_all_v(
    library: &'static Library,
    send: *mut u8,
    send_counts: Numbers,
    send_displacements: Numbers,
    send_type: Handle,
    receive: *mut u8,
    counts: Numbers,
    displacements: Numbers,
    datatype: Handle,
    communicator: Handle,
) -> Attempt {
    // No rank can tell whether the call is empty at all the others too.
    const SOME_BYTES: usize = 1;
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        let received = blocks_of(
            library,
            receive,
            counts,
            displacements,
            datatype,
            communicator,
        )?;
        let is_in_place = library.is_in_place(send);
        let sent = if is_in_place {
            received.iter().map(|block| block.copied()).collect()
        } else {
            blocks_of(
                library,
                send,
                send_counts,
                send_displacements,
                send_type,
                communicator,
            )?
        };
        let call = Call::of(Kind::AllToAllV);
        let served = ServedCall::begin(library, communicator, call, SOME_BYTES)?;
        served.run(|served| {
            served.withdraw_if_on_gpu([receive])?;
            if is_in_place {
                served.withdraw_unless_packable(&sent)?;
                served.barrier()?;
            } else {
                served.withdraw_if_on_gpu([send])?;
            }
            exchange(library, served, &sent, &received)
        })
    }
}

/// # Safety
/// The blocks that are sent can be read, and those that are received written.
#[inline(always)]
unsafe fn exchange(
    library: &Library,
    served: &mut ServedCall,
    sent: &[TypedBuffer],
    received: &[TypedBuffer],
) -> Result<(), Error> {
    served.withdraw_unless_packable(sent)?;
    served.withdraw_unless_packable(received)?;
    let mut flat: Vec<FlatBuffer> = Vec::with_capacity(sent.len() + received.len());
    for block in sent {
        // SAFETY: the caller vouches for the block.
        flat.push(unsafe { block.for_reading(library, 1) }?);
    }
    for block in received {
        flat.push(block.for_writing(1)?);
    }
    let blocks: Vec<RawBlock> = flat.iter_mut().map(FlatBuffer::as_block).collect();
    let (sent_blocks, received_blocks) = blocks.split_at(sent.len());
    // SAFETY: MPI's rules let no two of the blocks overlap, but for a rank's own in a call in place.
    unsafe { served.transfer_blocks(sent_blocks, received_blocks) }?;
    for output in flat.drain(sent.len()..) {
        // SAFETY: the caller vouches for the block.
        unsafe { output.write_back(library) }?;
    }
    Ok(())
}

/// Cuts a buffer into its block for each rank. Arguments that MPI will refuse are left to it.
#[inline(always)]
unsafe fn blocks_of(
    library: &Library,
    start: *mut u8,
    counts: Numbers,
    displacements: Numbers,
    datatype: Handle,
    communicator: Handle,
) -> Result<Vec<TypedBuffer>, NotServed> {
    // SAFETY: the caller vouches for the handles, and each list has a number for every rank.
    let cut = || unsafe {
        let (_, size) = library.rank_and_size(communicator)?;
        let extent = library.type_extent(datatype)?;
        let mut blocks = Vec::with_capacity(size);
        for rank in 0..size {
            let offset = displacements.get(rank)?.checked_mul(extent)?;
            let block_start = start.wrapping_offset(offset as isize);
            let count = counts.get(rank)?;
            blocks.push(TypedBuffer::new(
                library,
                block_start,
                count,
                datatype,
                communicator,
            )?);
        }
        Some(blocks)
    };
    cut().ok_or(NotServed::LeftToMpi)
}

impl Numbers {
    /// Returns `None` if the list is null.
    ///
    /// # Safety
    /// Otherwise the list has that many numbers.
    #[inline(always)]
    unsafe fn get(self, index: usize) -> Option<i64> {
        // SAFETY: the caller vouches for the index.
        unsafe {
            match self {
                Numbers::Small(list) if !list.is_null() => Some(list.add(index).read().into()),
                Numbers::Large(list) if !list.is_null() => Some(list.add(index).read()),
                _ => None,
            }
        }
    }
}
