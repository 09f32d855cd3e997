//! What the runtime asks of the operating system. Only Linux has all that ranks in several
//! processes need.

mod job;
mod launcher;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod os;
mod rendezvous;

pub use job::Job;
pub(crate) use launcher::mpi_launcher;
pub(crate) use os::{
    Liveness, SEND_WITHOUT_SIGPIPE, has_unacknowledged_bytes, meet, node_name, open_library,
    sleep_until_ready, sleep_while_equal, unanswered_for, wake_all,
};
pub use os::{host_name, open_loaded};
pub(crate) use rendezvous::Rendezvous;

/// Returns the address of a function or a variable of `library`, or of one that it depends on.
#[allow(unsafe_code)]
pub fn symbol_address(library: &libloading::Library, name: &str) -> Option<*mut std::ffi::c_void> {
    // SAFETY: any symbol can be taken as an address.
    let symbol = unsafe { library.get::<*mut std::ffi::c_void>(name) };
    symbol.ok().map(|symbol| *symbol)
}
