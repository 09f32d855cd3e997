//! Internal to kanga: writes proved schedules as CUDA, and builds and runs that.
//!
//! A [`CudaFile`] is the fixed text in `runtime/`, followed by tables that hold each rank's program
//! from the push pass, in its binary encoding. A [`Toolchain`] builds the file for a GPU or for the
//! emulator in `emulator/`, and a [`Driver`] makes calls through it. With the feature `loader`, the
//! module of that name runs schedules with the same code and no file. This crate knows no algorithm.

mod driver;
mod error;
mod file;
mod fixed_text;
mod group;
mod kernel_type;
#[cfg(all(feature = "loader", target_os = "linux"))]
pub mod loader;
mod peer_access;
mod tables;
mod toolchain;

pub use driver::{Batch, Call, Driver, Outcome};
pub use error::{Limit, MAX_PROGRAM_BYTES, MAX_RANKS, MAX_SLOTS, Refusal, RunError};
pub use file::CudaFile;
pub use kernel_type::KernelType;
pub use toolchain::{Executable, Toolchain};
