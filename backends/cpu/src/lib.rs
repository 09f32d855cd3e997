//! Internal to kanga: runs proved schedules on CPUs.
//!
//! [`threads`] gives one [`Communicator`] per rank. Each runs its lowered program through one executor, which
//! reaches its peers through a transport and does its arithmetic in vectorised kernels. [`interpret()`] follows the
//! schedule itself and is the oracle for all of that; [`trial`] holds the two against each other.
//! This crate knows no algorithm.

mod communicator;
mod element;
mod error;
mod executor;
mod interpret;
mod kernel;
mod seat;
mod signature;
mod transport;
pub mod trial;

pub use communicator::{Communicator, threads};
pub use element::{Element, Visitor, visit};
pub use error::Error;
pub use half::{bf16, f16};
pub use interpret::{interpret, interpret_v};
pub use kernel::simd_level;
pub use signature::Signature;

/// The largest group that runs on threads. Every call costs each rank a look at every other.
pub const MAX_THREADS: usize = 4096;
