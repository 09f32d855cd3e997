//! What a rank does while it waits: it spins, then yields its core, and at last sleeps.
//!
//! Yielding is the fastest way to pass a core among the ranks of a job, since each soon yields it
//! back. But another program keeps the core for a whole time slice, and a rank that has yielded is not
//! woken when its data comes. So once a yield has taken that long, the host counts as busy for a
//! while, and ranks sleep instead.
//!
//! Two ranks that yield to each other can also stay on one core while another is idle, because the
//! scheduler looks for an idle core mainly when it wakes a thread. So they take a sleep now and then.

use std::{
    cell::Cell,
    hint, thread,
    time::{Duration, Instant},
};

use crate::stopwatch::Stopwatch;

/// How long a rank waits for a peer, unless it is told otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// This many spins take about 0.1 ms.
const MAX_SPINS: u32 = 6400;
/// Waking from a sleep costs a few percent of a wait as long as this.
const YIELD_FOR: Duration = Duration::from_millis(2);
/// A yield that takes longer has let another thread run.
const EMPTY_YIELD: Duration = Duration::from_micros(2);
/// After this many such yields in a row, a rank that should have a core of its own goes to find it.
const YIELDS_BEFORE_MOVING: u32 = 8;
/// A yield that takes longer has let another program run.
const SLOW_YIELD: Duration = Duration::from_millis(1);
/// A host counts as busy for at most this long. The next yields then find out whether it still is.
const LONGEST_BUSY: Duration = Duration::from_secs(2);
/// On a busy host, a sleep may cost a time slice. It is worth this much spinning to avoid one.
const SPIN_WHEN_BUSY: Duration = Duration::from_micros(20);
/// A rank that nothing will wake spins for longer.
const SPIN_WITHOUT_WAKING: Duration = Duration::from_millis(1);

/// A sleeper is woken by what it waits for. It also wakes by itself, to look for faults.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);
const LONGEST_SLEEP: Duration = Duration::from_millis(10);
/// This is the longest sleep of a rank whose network only moves while it is polled.
const SLEEP_BETWEEN_POLLS: Duration = Duration::from_micros(200);

thread_local! {
    static YIELDS_TO_OTHERS: Cell<u32> = const { Cell::new(0) };
    static LATEST_BUSY: Cell<Option<BusyPeriod>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
struct BusyPeriod {
    end: Instant,
    length: Duration,
}

impl BusyPeriod {
    /// One slow yield may be a passing task, so the period only grows if such yields keep coming.
    fn after_slow_yield(start: Instant, duration: Duration) -> BusyPeriod {
        let length = match LATEST_BUSY.get() {
            Some(latest) if start < latest.end + 4 * duration => 4 * latest.length,
            _ => duration,
        };
        let length = length.min(LONGEST_BUSY);
        let end = start + duration + length;
        BusyPeriod { end, length }
    }
}

/// What a waiting rank must do for its network.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Polling {
    /// It is woken when its wait ends, and has nothing else to do.
    Needless,
    /// It is woken when its wait ends, but other data only moves while it polls.
    ForOtherData,
    /// Only by polling can it learn that its wait has ended.
    ForTheWait,
}

/// How many times to poll before looking at the clock.
///
/// Spinning only helps while the awaited peer runs on another core. The budget therefore halves
/// whenever spinning fails, and slowly grows back.
pub(crate) struct SpinBudget {
    pub spins: u32,
    limit: u32,
}

impl SpinBudget {
    pub fn new(members: usize, cores: usize) -> SpinBudget {
        let limit = if cores >= members { MAX_SPINS } else { 0 };
        SpinBudget {
            spins: limit,
            limit,
        }
    }

    pub fn has_a_core_for_each_member(&self) -> bool {
        self.limit > 0
    }

    pub fn shrink(&mut self) {
        self.spins /= 2;
    }

    #[inline]
    pub fn grow(&mut self) {
        self.spins = self.limit.min(self.spins + MAX_SPINS / 100);
    }
}

/// The part of a wait that follows the spinning.
pub(crate) struct Backoff {
    stopwatch: Stopwatch,
    pub waited: Duration,
    may_spin: bool,
    /// A rank that must poll stays awake, unless the host is busy.
    polling: Polling,
}

impl Backoff {
    pub fn new(may_spin: bool, polling: Polling) -> Backoff {
        Backoff {
            stopwatch: Stopwatch::start(),
            waited: Duration::ZERO,
            may_spin,
            polling,
        }
    }

    /// Pauses once between two polls. If that is to be a sleep, it calls `sleep` with the longest time.
    pub fn pause<E>(&mut self, sleep: impl FnOnce(Duration) -> Result<(), E>) -> Result<(), E> {
        let start = self.stopwatch.last_reading();
        let pause = self.choose_pause(start);
        match pause {
            Pause::Spin => hint::spin_loop(),
            Pause::Yield => thread::yield_now(),
            Pause::Sleep(longest) => {
                YIELDS_TO_OTHERS.set(0);
                sleep(longest)?;
            }
        }
        let earlier = self.waited;
        self.waited = self.stopwatch.elapsed();
        if let Pause::Yield = pause {
            learn_from_yield(start, self.waited - earlier);
        }
        Ok(())
    }

    fn choose_pause(&self, now: Instant) -> Pause {
        let sleep = Pause::Sleep(match self.polling {
            Polling::Needless => (self.waited / 8).clamp(SHORTEST_SLEEP, LONGEST_SLEEP),
            Polling::ForOtherData | Polling::ForTheWait => SLEEP_BETWEEN_POLLS,
        });
        let will_be_woken = self.polling != Polling::ForTheWait;
        if LATEST_BUSY.get().is_some_and(|period| now < period.end) {
            let spin_for = if will_be_woken {
                SPIN_WHEN_BUSY
            } else {
                SPIN_WITHOUT_WAKING
            };
            let spins = self.may_spin && self.waited < spin_for;
            return if spins { Pause::Spin } else { sleep };
        }
        let is_long = self.waited > YIELD_FOR && self.polling == Polling::Needless;
        let should_move = self.may_spin && YIELDS_TO_OTHERS.get() >= YIELDS_BEFORE_MOVING;
        if is_long || (should_move && will_be_woken) {
            sleep
        } else {
            Pause::Yield
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pause {
    Spin,
    Yield,
    Sleep(Duration),
}

fn learn_from_yield(start: Instant, duration: Duration) {
    if duration > EMPTY_YIELD {
        YIELDS_TO_OTHERS.set(YIELDS_TO_OTHERS.get().saturating_add(1));
    } else {
        YIELDS_TO_OTHERS.set(0);
    }
    if duration > SLOW_YIELD {
        LATEST_BUSY.set(Some(BusyPeriod::after_slow_yield(start, duration)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLICE: Duration = Duration::from_millis(4);

    fn after(waited: Duration, polling: Polling) -> Backoff {
        Backoff {
            waited,
            ..Backoff::new(true, polling)
        }
    }

    #[test]
    fn a_long_wait_sleeps_unless_the_network_needs_polling() {
        let now = Instant::now();
        let second = Duration::from_secs(1);
        let pause = |waited, polling| after(waited, polling).choose_pause(now);
        assert_eq!(pause(Duration::ZERO, Polling::Needless), Pause::Yield);
        assert_eq!(
            pause(second, Polling::Needless),
            Pause::Sleep(LONGEST_SLEEP)
        );
        assert_eq!(pause(second, Polling::ForOtherData), Pause::Yield);
    }

    #[test]
    fn a_host_counts_as_busy_for_long_only_if_slow_yields_keep_coming() {
        let backoff = after(SPIN_WHEN_BUSY, Polling::Needless);
        let mut now = Instant::now();
        learn_from_yield(now, SLICE);
        assert_eq!(
            backoff.choose_pause(now + SLICE),
            Pause::Sleep(SHORTEST_SLEEP)
        );
        assert_eq!(backoff.choose_pause(now + 3 * SLICE), Pause::Yield);
        for _ in 0..6 {
            now = LATEST_BUSY.get().unwrap().end;
            learn_from_yield(now, SLICE);
        }
        assert_ne!(backoff.choose_pause(now + LONGEST_BUSY), Pause::Yield);
        assert_eq!(backoff.choose_pause(now + 2 * LONGEST_BUSY), Pause::Yield);
    }

    #[test]
    fn ranks_that_share_a_core_sleep_only_if_there_is_another() {
        let now = Instant::now();
        for _ in 0..YIELDS_BEFORE_MOVING {
            learn_from_yield(now, 10 * EMPTY_YIELD);
        }
        let pause = |may_spin| Backoff::new(may_spin, Polling::Needless).choose_pause(now);
        assert_eq!(pause(true), Pause::Sleep(SHORTEST_SLEEP));
        assert_eq!(pause(false), Pause::Yield);
    }
}
