//! What a rank does while it waits.

use std::{
    hint, thread,
    time::{Duration, Instant},
};

/// A few microseconds. On a busy machine the peer may need this core after all, and a longer wait hides a yield.
const SPINS: u32 = 150;
const YIELD_FOR: Duration = Duration::from_millis(50);
const NAP: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub(super) struct Patience {
    spins: u32,
    pub timeout: Duration,
}

impl Patience {
    /// Spins only if each of `ranks` can have a core. Otherwise the peer may need this very one.
    pub fn new(ranks: usize) -> Patience {
        let has_cores = thread::available_parallelism().is_ok_and(|cores| cores.get() >= ranks);
        Patience { spins: if has_cores { SPINS } else { 0 }, timeout: Duration::from_secs(60) }
    }

    /// Polls until there is an answer. `None` means that time ran out.
    #[inline]
    pub fn until<T>(self, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
        for _ in 0..=self.spins {
            match poll() {
                None => hint::spin_loop(),
                answer => return answer,
            }
        }
        let start = Instant::now();
        let mut waited = Duration::ZERO;
        loop {
            if waited < YIELD_FOR {
                thread::yield_now()
            } else {
                thread::sleep(NAP)
            }
            match poll() {
                None if waited < self.timeout => waited = start.elapsed(),
                answer => return answer,
            }
        }
    }
}
