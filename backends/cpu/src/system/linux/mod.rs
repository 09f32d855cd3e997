//! Shared memory, sockets and libraries on Linux.

mod libraries;
mod meeting;
mod segment;
mod sleeping;
mod socket;
mod tcp;

use std::{env, ffi::c_int, fs};

pub(crate) use libraries::open_library;
pub use libraries::open_loaded;
pub(crate) use meeting::meet;
pub(crate) use segment::Liveness;
pub(crate) use sleeping::{sleep_until_ready, sleep_while_equal, wake_all};
pub(crate) use tcp::{has_unacknowledged_bytes, unanswered_for};

/// A C program may not have turned SIGPIPE off, and a dead peer must not kill it.
pub(crate) const SEND_WITHOUT_SIGPIPE: c_int = libc::MSG_NOSIGNAL;

/// Returns a name that is the same for processes that can share memory: those of one user, kernel
/// and network namespace. `KANGA_HOST` divides them further.
pub fn host_name() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    let network = fs::read_link("/proc/self/ns/net").ok();
    let user = rustix::process::geteuid();
    let declared = env::var_os("KANGA_HOST");
    format!("{:?}", (node_name(), boot, network, user, declared))
}

/// Returns what `hostname` prints.
pub(crate) fn node_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
