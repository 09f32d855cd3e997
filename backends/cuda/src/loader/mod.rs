//! Loads proved schedules onto GPUs at run time.
//!
//! ```text
//! Proved ─push pass→ Schedule ─→ Communicator ─launch(type, operator, buffers)→ a stream
//!                                     ↑
//!            the kernel's source ─NVRTC→ one kernel for each type, operator and protocol
//! ```
//!
//! The kernel, the programs and the host's part are those of an emitted file. The host's part is
//! compiled with this crate, from `loader/loader.cpp`. The CUDA driver and NVRTC are looked up when
//! they are first needed, so nothing of CUDA is needed to build it.
#![allow(unsafe_code)]

mod communicator;
mod device;
mod driver;
mod error;
mod host;
mod kernels;
mod library;
mod nvrtc;
mod ordering;
mod samples;
mod schedule;

pub use communicator::{Call, Communicator, Exchange, Placement};
pub use device::{Buffer, Device, Entered, Event, OwnedStream, Stream};
pub use error::Error;
pub use library::{FindFunction, Library};
pub use nvrtc::{Compiled, compile_kernel};
pub use samples::Samples;
pub use schedule::Schedule;
