//! Serves Fortran programs, under `mpif.h`, `use mpi` and `use mpi_f08` alike.
//!
//! An MPI's Fortran bindings convert their arguments and then call its C functions. Some, like
//! MPICH's, call `MPI_Allreduce`, which kanga has taken over anyway. Others, like Open MPI's, call
//! `PMPI_Allreduce`. That is also the name by which tools reach the MPI's own function, so kanga
//! must leave it alone for them.
//!
//! So each Fortran entry point here only marks its thread and calls the MPI's own binding. When the
//! call comes back under the profiling name, the mark says that it is the program's. The MPI does all
//! the converting, and kanga needs to know nothing of Fortran's handles, sentinels or descriptors.

use std::{cell::Cell, ffi::c_void};

use super::next_function;
use crate::next;

thread_local! {
    static IS_IN_BINDING: Cell<bool> = const { Cell::new(false) };
}

/// Says whether this thread's call has come through a Fortran binding. It says so only once, so the
/// calls that a tool or the MPI makes further down do not count.
#[inline]
pub(super) fn take_mark() -> bool {
    IS_IN_BINDING.replace(false)
}

/// Fortran passes every argument by reference.
type Argument = *mut c_void;

/// Defines each function under all the names that compilers and bindings give it.
macro_rules! entry_points {
    ($($lower:literal, $upper:literal, $arguments:tt;)*) => {$(
        // These are the names in `mpif.h` and `use mpi`.
        entry_point!(concat!($lower, "_"), $arguments);
        entry_point!(concat!($lower, "__"), $arguments);
        entry_point!($upper, $arguments);
        // These are the names in `use mpi_f08`, with and without descriptors and large counts.
        entry_point!(concat!($lower, "_f08_"), $arguments);
        entry_point!(concat!($lower, "_f08ts_"), $arguments);
        entry_point!(concat!($lower, "_c_f08_"), $arguments);
        entry_point!(concat!($lower, "_c_f08ts_"), $arguments);
        entry_point!(concat!($lower, "_f08ts_large_"), $arguments);
    )*};
}

macro_rules! entry_point {
    ($name:expr, ($($argument:ident),*)) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn entry_point($($argument: Argument),*) {
                let binding = next_function!($name, unsafe extern "C" fn($($argument: Argument),*));
                let binding = binding.unwrap_or_else(|| next::missing($name));
                IS_IN_BINDING.set(true);
                // SAFETY: the arguments are passed on as they came.
                unsafe { binding($($argument),*) };
                IS_IN_BINDING.set(false);
            }
        };
    };
}

entry_points! {
    "mpi_allreduce", "MPI_ALLREDUCE", (send, receive, count, datatype, op, comm, status);
    "mpi_reduce", "MPI_REDUCE", (send, receive, count, datatype, op, root, comm, status);
    "mpi_reduce_scatter_block", "MPI_REDUCE_SCATTER_BLOCK",
        (send, receive, count, datatype, op, comm, status);
    "mpi_bcast", "MPI_BCAST", (buffer, count, datatype, root, comm, status);
    "mpi_allgather", "MPI_ALLGATHER",
        (send, send_count, send_type, receive, receive_count, receive_type, comm, status);
    "mpi_alltoall", "MPI_ALLTOALL",
        (send, send_count, send_type, receive, receive_count, receive_type, comm, status);
    "mpi_barrier", "MPI_BARRIER", (comm, status);
    "mpi_gather", "MPI_GATHER",
        (send, send_count, send_type, receive, receive_count, receive_type, root, comm, status);
    "mpi_scatter", "MPI_SCATTER",
        (send, send_count, send_type, receive, receive_count, receive_type, root, comm, status);
    "mpi_allgatherv", "MPI_ALLGATHERV",
        (send, send_count, send_type, receive, counts, displacements, receive_type, comm, status);
    "mpi_alltoallv", "MPI_ALLTOALLV",
        (send, send_counts, send_displacements, send_type,
         receive, counts, displacements, receive_type, comm, status);
}
