//! What the trial found for one kind of collective, and the sizes that are served because of it.

use itertools::Itertools;
use kanga_ir::units::Bytes;

/// The times of one size, at the slowest rank.
#[derive(Clone, Copy)]
pub struct Timing {
    pub size: u64,
    pub kanga_seconds: f64,
    pub nccl_seconds: f64,
}

#[derive(Default)]
pub struct Verdict {
    /// These are in the order of their sizes.
    pub timings: Vec<Timing>,
    /// Whether the last size is so large that bandwidth alone decides, as it does at all larger ones.
    pub reaches_full_bandwidth: bool,
}

impl Timing {
    pub fn is_won(&self) -> bool {
        self.kanga_seconds < self.nccl_seconds
    }
}

impl Verdict {
    /// A size between two that were timed counts as faster only if kanga won at both.
    pub fn is_faster_at(&self, size: u64) -> bool {
        let index = self.timings.partition_point(|timing| timing.size < size);
        let has_won_below = index == 0 || self.timings[index - 1].is_won();
        match self.timings.get(index) {
            Some(timing) if timing.size == size => timing.is_won(),
            Some(above) => above.is_won() && has_won_below,
            None => self.reaches_full_bandwidth && has_won_below,
        }
    }

    /// Writes, for example, `up to 64 KiB, and from 16 MiB up`. It is empty if kanga never won.
    pub fn describe_faster_sizes(&self) -> String {
        let mut ranges = vec![];
        for run in self.timings.chunk_by(|a, b| a.is_won() == b.is_won()) {
            if !run[0].is_won() {
                continue;
            }
            let first = Bytes(run[0].size);
            let last = Bytes(run[run.len() - 1].size);
            let starts_at_zero = first.0 == self.timings[0].size;
            let has_no_end = self.is_faster_at(last.0 + 1);
            ranges.push(match (starts_at_zero, has_no_end) {
                (true, true) => "at every size".into(),
                (true, false) => format!("up to {last}"),
                (false, true) => format!("from {first} up"),
                (false, false) if first == last => format!("at {first}"),
                (false, false) => format!("from {first} to {last}"),
            });
        }
        ranges.iter().join(", and ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(wins: [bool; 4], reaches_full_bandwidth: bool) -> Verdict {
        let timing = |(size, is_won)| Timing {
            size,
            kanga_seconds: if is_won { 1.0 } else { 2.0 },
            nccl_seconds: 2.0,
        };
        let sizes = [1024, 4096, 16384, 65536];
        Verdict {
            timings: sizes.into_iter().zip(wins).map(timing).collect(),
            reaches_full_bandwidth,
        }
    }

    #[test]
    fn a_size_is_served_only_between_two_wins() {
        let verdict = verdict([true, true, false, true], true);
        let sizes = [1, 4096, 4097, 16384, 65535, 65536, u64::MAX];
        let served = sizes.map(|size| verdict.is_faster_at(size));
        assert_eq!(served, [true, true, false, false, false, true, true]);
        let described = verdict.describe_faster_sizes();
        assert_eq!(described, "up to 4 KiB, and from 64 KiB up");
    }

    #[test]
    fn nothing_is_served_beyond_a_trial_that_was_cut_short() {
        let verdict = verdict([false, true, true, true], false);
        assert!(verdict.is_faster_at(65536) && !verdict.is_faster_at(65537));
        assert_eq!(verdict.describe_faster_sizes(), "from 4 KiB to 64 KiB");
        assert!(!Verdict::default().is_faster_at(1));
    }
}
