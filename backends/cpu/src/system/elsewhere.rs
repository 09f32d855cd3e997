//! Other systems run ranks as threads only.

use std::{
    ffi::c_int, net::TcpStream, path::Path, sync::atomic::AtomicU32, thread, time::Duration,
};

use libloading::Library;
use memmap2::MmapRaw;

use super::rendezvous::Rendezvous;
use crate::error::Error;

const REFUSAL: &str = "ranks in several processes need Linux";

pub(crate) const SEND_WITHOUT_SIGPIPE: c_int = 0;

pub(crate) enum Liveness {}

impl Liveness {
    pub fn has_exited(&self, _member: usize) -> bool {
        match *self {}
    }
}

pub(crate) struct SharedMemory {
    pub memory: MmapRaw,
    pub liveness: Liveness,
    pub cores: usize,
}

pub(crate) fn meet(_rendezvous: &Rendezvous) -> Result<SharedMemory, Error> {
    Err(Error::Rendezvous(REFUSAL.into()))
}

pub fn host_name() -> String {
    String::new()
}

pub(crate) fn node_name() -> String {
    String::new()
}

pub(crate) fn open_library(_path: &Path) -> Result<Library, String> {
    Err(REFUSAL.into())
}

pub fn open_loaded() -> impl Iterator<Item = Library> {
    std::iter::empty()
}

/// Other systems are not asked, so a connection is closed as soon as they have taken its data.
pub(crate) fn has_unacknowledged_bytes(_: &TcpStream) -> bool {
    false
}

pub(crate) fn unanswered_for(_: &TcpStream) -> Duration {
    Duration::ZERO
}

/// Nothing wakes a sleeper here, so it only takes a short nap.
pub(crate) fn sleep_while_equal(_word: &AtomicU32, _value: u32, longest: Duration) {
    thread::sleep(longest / 10);
}

pub(crate) fn wake_all(_word: &AtomicU32) {}

pub(crate) fn sleep_until_ready<'a>(
    _readable: Option<&'a TcpStream>,
    _writable: impl Iterator<Item = &'a TcpStream>,
    longest: Duration,
) -> bool {
    thread::sleep(longest / 10);
    false
}
