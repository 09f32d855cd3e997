//! MPI's collectives as calls of kanga's. Each is unsafe as its original is: the arguments must
//! keep MPI's rules.
//!
//! # Calls that must not wait
//!
//! The standard lets every collective wait for all ranks. But in every MPI, the root of a small
//! broadcast or scatter returns at once, and so do the leaves of a small reduce or gather, and all ranks
//! of an empty call. Programs have come to count on that. Such calls are therefore eager in kanga too,
//! and where they cannot be, they are left to MPI.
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

mod exchanges;
mod reductions;
mod rooted;
mod served_call;
mod varying;

pub use exchanges::{all_gather, all_to_all, barrier};
pub use reductions::{all_reduce, reduce, reduce_scatter};
pub use rooted::{broadcast, gather, scatter};
pub use served_call::{Attempt, NotServed};
pub use varying::{Numbers, all_gather_v, all_to_all_v};
