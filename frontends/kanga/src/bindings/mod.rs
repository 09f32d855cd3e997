//! The layer on which kanga's libraries for C, MPI and Python are built.
//!
//! It gives access to the runtime underneath a [`Communicator`], for calls on raw memory whose type
//! is only known at run time, and for groups that form through somebody else's launcher.
//!
//! Those libraries are released together with this crate. Unlike the rest of it, **this module may
//! change in any release**, so it is only there with the feature `bindings`.

mod environment;

pub use environment::{Environment, parse_accumulate, parse_order, variable};
pub use kanga_cpu as runtime;
pub use kanga_ir::{Accumulate, DType, Kind, Op, Order};

use crate::{Communicator, Error, ErrorKind};

/// Makes a communicator that compiles its schedules for the machine that it finds.
pub fn communicator(connection: runtime::Connection) -> Communicator {
    Communicator::new(connection)
}

/// Returns the runtime's own communicator, on which the typed one makes its calls.
#[inline]
pub fn raw(communicator: &mut Communicator) -> &mut runtime::Communicator {
    &mut communicator.runtime
}

/// Makes an error for a fault that a binding has found itself, such as a null pointer.
pub fn error(kind: ErrorKind, cause: impl std::fmt::Display) -> Error {
    Error::new(kind, cause)
}

/// Wraps a schedule that a binding has proved under its own limits.
pub fn schedule(proved: kanga_ir::Proved) -> crate::Schedule {
    crate::Schedule::new(proved)
}

/// Returns what a [`Schedule`](crate::Schedule) holds, for example to write it out.
pub fn proved(schedule: &crate::Schedule) -> &kanga_ir::Proved {
    schedule.proved()
}
