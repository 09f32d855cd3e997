//! Internal to kanga: runs proved schedules on CPUs.
//!
//! A [`Connection`] joins a rank to its group, whose members are threads, processes that share
//! memory, or a job on several hosts. A [`Communicator`] runs [`Lowered`] schedules over that
//! connection, and does its arithmetic in vectorised kernels. [`interpret()`] follows the schedule
//! itself, and is the oracle for all of that. This crate knows no algorithm.

mod backoff;
mod buffers;
mod call;
mod communicator;
mod element;
mod error;
mod executor;
mod group_rank;
mod hosts;
mod interpret;
mod interrupt;
mod kernel;
mod lowered;
mod network;
mod operation;
mod queue;
mod signature;
mod stopwatch;
mod summation;
pub mod system;
mod transport;

pub use backoff::{DEFAULT_TIMEOUT, Polling};
pub use buffers::{Buffers, RawBuffers, zeros};
pub use call::{Call, Portion};
pub use communicator::{Communicator, ScheduleCompiler};
pub use element::{Element, Format, Number, Visitor, same_bits, visit};
pub use error::{Error, MAX_MEMBERS, PeerError};
pub use executor::{RawBlock, VaryingBuffers};
pub use group_rank::{Group, GroupRank};
pub use half::{bf16, f16};
pub use hosts::{Hosts, Link};
pub use interpret::{combine_floats, combine_integers, interpret, interpret_v, interpreter_blocks};
pub use interrupt::interruptible;
pub use kernel::simd_level;
pub use lowered::{Lowered, Members};
pub use network::{Bootstrap, Network, all_gather, fail_together, mpi, tcp};
pub use operation::{ElementType, Float8, Operation, Operator, Purpose};
pub use queue::{CallQueue, Job, QueueError, Turn};
pub use signature::Signature;
pub use stopwatch::Stopwatch;
pub use summation::Summation;
pub use transport::{Connection, JoinSettings, MemorySize, unique_name};
