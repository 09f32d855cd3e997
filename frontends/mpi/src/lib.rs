//! `libkanga_mpi.so`, which has no Rust API.
//!
//! Preloaded into an MPI program, it serves the common collectives with kanga's schedules, and hands the
//! calls that it cannot serve on to the MPI.
//!
//! All ranks of a call must decide alike whether kanga serves it. So that decision rests only on
//! what MPI requires to be the same everywhere: the communicator, the earlier calls on it, a
//! reduction's type and operator, and the number of bytes. Where a buffer lies is the one exception,
//! and the module `collectives` explains how the ranks come to agree on that.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

mod collectives;
mod datatypes;
mod exports;
mod freed;
mod gpu;
mod group;
mod groups;
mod library;
mod next;
mod packing;
mod report;
mod settings;
