//! Lets ranks sleep until a member of their host signals.
//!
//! A sleeper first sets that member's doorbell, and then looks at its counter once more. A member
//! looks at its doorbell after each signal. It does so without a fence, which would slow every call,
//! so the two can miss each other if they come within about a hundred nanoseconds. The sleeper is then
//! only late, since it never sleeps for long.

use std::{
    sync::atomic::{
        AtomicU32,
        Ordering::{Relaxed, SeqCst},
        fence,
    },
    time::Duration,
};

use crate::system;

const NOBODY_SLEEPS: u32 = 0;
const SOMEBODY_SLEEPS: u32 = 1;

/// The caller must check what it waits for between this and [`sleep`].
pub(super) fn announce_sleep(doorbell: &AtomicU32) {
    doorbell.store(SOMEBODY_SLEEPS, Relaxed);
    fence(SeqCst);
}

pub(super) fn sleep(doorbell: &AtomicU32, longest: Duration) {
    system::sleep_while_equal(doorbell, SOMEBODY_SLEEPS, longest);
}

#[inline]
pub(super) fn ring(doorbell: &AtomicU32) {
    if doorbell.load(Relaxed) != NOBODY_SLEEPS {
        doorbell.store(NOBODY_SLEEPS, SeqCst);
        system::wake_all(doorbell);
    }
}
