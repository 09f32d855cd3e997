//! The collectives under their C names.
#![allow(clippy::too_many_arguments)]

use std::{
    ffi::c_int,
    panic::{self, AssertUnwindSafe},
};

use kanga::bindings::runtime::{Error, mpi::Handle};

use super::{
    arguments::{Argument, Narrowing},
    fortran, next_function,
};
use crate::{
    collectives::{self, Attempt, NotServed},
    library::Library,
    next,
    report::{self, Function, say},
};

/// Defines each function, and its twin with 64-bit counts. `Count` stands for the type of a count.
macro_rules! intercept {
    ($($function:ident, $serve:ident, $name:literal $parameters:tt;)*) => {$(
        mod $serve {
            use super::*;

            intercept!(@with_counts small, c_int, $function, $serve, $name, $parameters);
            intercept!(@with_counts large, i64, $function, $serve, concat!($name, "_c"), $parameters);
        }
    )*};
    (
        @with_counts $module:ident, $count:ty, $function:ident, $serve:ident, $name:expr,
        ($($argument:ident: $type:ty),*)
    ) => {
        pub mod $module {
            use super::*;

            type Count = $count;
            type Signature = unsafe extern "C" fn($($type),*) -> c_int;

            #[unsafe(export_name = $name)]
            unsafe extern "C" fn standard_name($($argument: $type),*) -> c_int {
                // From here on, a call under the profiling name is kanga's own or a tool's.
                fortran::take_mark();
                // SAFETY: the program keeps MPI's rules for the arguments.
                unsafe { serve($($argument),*).unwrap_or_else(|| hand_on($($argument),*)) }
            }

            #[unsafe(export_name = concat!("P", $name))]
            unsafe extern "C" fn profiling_name($($argument: $type),*) -> c_int {
                // SAFETY: the caller keeps MPI's rules for the arguments.
                if fortran::take_mark() && let Some(status) = unsafe { serve($($argument),*) } {
                    return status;
                }
                let function = next_function!(concat!("P", $name), Signature);
                let function = function.unwrap_or_else(|| next::missing(concat!("P", $name)));
                // SAFETY: the arguments are passed on as they came.
                unsafe { function($($argument),*) }
            }

            #[inline(always)]
            unsafe fn serve($($argument: $type),*) -> Option<c_int> {
                // SAFETY: the caller vouches for the arguments.
                let work = |library: &'static Library| unsafe {
                    collectives::$serve(library, $(Argument::widen($argument, library)),*)
                };
                attempt(Function::$function, last!($($argument)*), work)
            }

            pub unsafe fn hand_on($($argument: $type),*) -> c_int {
                let function = next_function!($name, Signature);
                // SAFETY: the arguments are passed on as they came.
                unsafe {
                    match function {
                        Some(function) => function($($argument),*),
                        // An MPI from before version 4 has only the function with small counts.
                        None if size_of::<Count>() > size_of::<c_int>() => {
                            let narrowing = &mut Narrowing::new(last!($($argument)*));
                            small::hand_on($(Argument::narrow($argument, narrowing)),*)
                        }
                        None => next::missing($name),
                    }
                }
            }
        }
    };
}

macro_rules! last {
    ($last:ident) => { $last };
    ($first:ident $($rest:ident)+) => { last!($($rest)+) };
}

intercept! {
    Allreduce, all_reduce, "MPI_Allreduce"(
        send: *mut u8, receive: *mut u8, count: Count, datatype: Handle, op: Handle, comm: Handle
    );
    Reduce, reduce, "MPI_Reduce"(
        send: *mut u8, receive: *mut u8, count: Count, datatype: Handle, op: Handle, root: c_int,
        comm: Handle
    );
    ReduceScatterBlock, reduce_scatter, "MPI_Reduce_scatter_block"(
        send: *mut u8, receive: *mut u8, count: Count, datatype: Handle, op: Handle, comm: Handle
    );
    Bcast, broadcast, "MPI_Bcast"(
        buffer: *mut u8, count: Count, datatype: Handle, root: c_int, comm: Handle
    );
    Allgather, all_gather, "MPI_Allgather"(
        send: *mut u8, send_count: Count, send_type: Handle,
        receive: *mut u8, receive_count: Count, receive_type: Handle, comm: Handle
    );
    Alltoall, all_to_all, "MPI_Alltoall"(
        send: *mut u8, send_count: Count, send_type: Handle,
        receive: *mut u8, receive_count: Count, receive_type: Handle, comm: Handle
    );
    Gather, gather, "MPI_Gather"(
        send: *mut u8, send_count: Count, send_type: Handle,
        receive: *mut u8, receive_count: Count, receive_type: Handle, root: c_int, comm: Handle
    );
    Scatter, scatter, "MPI_Scatter"(
        send: *mut u8, send_count: Count, send_type: Handle,
        receive: *mut u8, receive_count: Count, receive_type: Handle, root: c_int, comm: Handle
    );
    Allgatherv, all_gather_v, "MPI_Allgatherv"(
        send: *mut u8, send_count: Count, send_type: Handle,
        receive: *mut u8, counts: *const Count, displacements: *const Count, receive_type: Handle,
        comm: Handle
    );
    Alltoallv, all_to_all_v, "MPI_Alltoallv"(
        send: *mut u8, send_counts: *const Count, send_displacements: *const Count, send_type: Handle,
        receive: *mut u8, counts: *const Count, displacements: *const Count, receive_type: Handle,
        comm: Handle
    );
}

/// A barrier has no count, and so no twin.
mod barrier {
    use super::*;

    intercept!(@with_counts small, c_int, Barrier, barrier, "MPI_Barrier", (comm: Handle));
}

/// Returns the status of a call that kanga has served, or `None` if the call is the MPI's to make.
#[inline(always)]
fn attempt(
    function: Function,
    communicator: Handle,
    work: impl FnOnce(&'static Library) -> Attempt,
) -> Option<c_int> {
    let library = Library::get()?;
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(library)));
    let outcome = outcome.unwrap_or_else(|_| Err(Error::Bug.into()));
    report::count(function, !matches!(outcome, Err(NotServed::LeftToMpi)));
    match outcome {
        Ok(()) => Some(0),
        Err(NotServed::LeftToMpi) => None,
        Err(NotServed::Failed(error)) => {
            // An error code cannot say why the call failed.
            say(format_args!("error in {function}: {error}"));
            // SAFETY: it is the communicator that the program passed.
            Some(unsafe { library.raise(communicator) })
        }
    }
}
