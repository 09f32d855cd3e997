//! Internal to kanga: `kanga_ccl._native`, which has no Rust API.
//!
//! Its types for Python are in `kanga_ccl/_native.pyi`.

mod array;
mod building;
mod calls;
mod communicator;
mod compiling;
mod environment;
mod errors;
mod guard;
mod joining;
mod queue;
mod shortcut;
mod waiting;

use std::{
    ffi::OsString,
    io::{self, Write},
    panic,
};

use pyo3::prelude::*;

/// It only steps in while the command runs.
#[global_allocator]
static ALLOCATOR: kanga::command::Allocator = kanga::command::Allocator;

/// This is the status with which a Rust program ends after a panic.
const PANIC_STATUS: u8 = 101;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        building::{Data, Group, assumed_machine, build},
        command,
        communicator::Communicator,
        compiling::{Schedule, compile, explain, explain_schedule, is_schedule, load},
        environment::apply_environment,
        errors::{Error, error_of_kind},
        joining::join,
        queue::{CallQueue, Ticket},
        waiting::Stopwatch,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const SOURCE_BYTES: usize = kanga_ir::limits::SOURCE_BYTES;
}

/// Runs the `kanga` command, and returns its exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| {
        let status = panic::catch_unwind(|| kanga::command::main(arguments));
        // Rust flushes this when a program of its own ends, but Python knows nothing of it.
        let _ = io::stdout().flush();
        status.unwrap_or(PANIC_STATUS)
    })
}
