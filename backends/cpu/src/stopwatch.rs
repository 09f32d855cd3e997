//! The clock behind every timeout. It does not run while the process is stopped.
//!
//! Ctrl-Z and a scheduler's suspend stop a process, and no clock of the system leaves that time
//! out. But a waiting rank reads its stopwatch at least every few milliseconds. A long gap between
//! two readings therefore means that the process was not running, and only the start of it counts.

use std::time::{Duration, Instant};

/// The most that the gap between two readings adds.
pub(crate) const LONGEST_GAP: Duration = Duration::from_millis(100);

/// Measures how long a wait has been running. It must be read throughout the wait.
pub struct Stopwatch {
    last_reading: Instant,
    elapsed: Duration,
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch {
            last_reading: Instant::now(),
            elapsed: Duration::ZERO,
        }
    }

    pub(crate) fn last_reading(&self) -> Instant {
        self.last_reading
    }

    pub fn elapsed(&mut self) -> Duration {
        let now = Instant::now();
        self.elapsed += (now - self.last_reading).min(LONGEST_GAP);
        self.last_reading = now;
        self.elapsed
    }
}
