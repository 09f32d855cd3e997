//! What Linux knows about a TCP connection.
#![allow(unsafe_code)]

use std::{mem, net::TcpStream, os::fd::AsRawFd, time::Duration};

/// Says whether the peer's host has yet to acknowledge some of what was sent. See `tcp(7)`.
pub(crate) fn has_unacknowledged_bytes(socket: &TcpStream) -> bool {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the descriptor is open, and this request writes one `int`.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
    status == 0 && bytes > 0
}

/// Returns the time since the peer's host last answered, if the system has had to ask it again since.
pub(crate) fn unanswered_for(socket: &TcpStream) -> Duration {
    // SAFETY: the structure holds only numbers, and the system writes at most its length. If the call
    // fails, the numbers stay zero.
    let info = unsafe {
        let mut info: libc::tcp_info = mem::zeroed();
        let mut length = size_of_val(&info) as libc::socklen_t;
        let (level, option) = (libc::IPPROTO_TCP, libc::TCP_INFO);
        let place = (&raw mut info).cast();
        libc::getsockopt(socket.as_raw_fd(), level, option, place, &raw mut length);
        info
    };
    // A peer whose buffer is full is probed only every two minutes, so one open probe means nothing.
    if info.tcpi_retransmits < 2 && info.tcpi_probes < 2 {
        return Duration::ZERO;
    }
    Duration::from_millis(info.tcpi_last_ack_recv.into())
}
