//! Sleeps that end as soon as a peer has something new. Each may also end early for no reason.

use std::{net::TcpStream, sync::atomic::AtomicU32, time::Duration};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    thread::futex,
};

/// The word may lie in memory that processes share.
pub(crate) fn sleep_while_equal(word: &AtomicU32, value: u32, longest: Duration) {
    // It fails if the word has changed or the time is up, and the caller looks for both.
    let _ = futex::wait(word, futex::Flags::empty(), value, Some(&timespec(longest)));
}

#[cold]
pub(crate) fn wake_all(word: &AtomicU32) {
    // A sleeper that is not woken wakes by itself.
    let _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}

/// Says whether one of the sockets has become ready.
pub(crate) fn sleep_until_ready<'a>(
    readable: Option<&'a TcpStream>,
    writable: impl Iterator<Item = &'a TcpStream>,
    longest: Duration,
) -> bool {
    let mut sockets = vec![];
    sockets.extend(readable.map(|socket| PollFd::new(socket, PollFlags::IN)));
    sockets.extend(writable.map(|socket| PollFd::new(socket, PollFlags::OUT)));
    poll(&mut sockets, Some(&timespec(longest))).is_ok_and(|ready| ready > 0)
}

fn timespec(duration: Duration) -> Timespec {
    duration.try_into().expect("a sleep is short")
}
