//! A rough cost of a sequence of phases, by which the search prunes.
//!
//! It holds whole numbers, so that the order in which the rules ran cannot decide anything.

use itertools::Itertools;
use kanga_ir::{Protocol, Topology, units::Latency};
use smallvec::SmallVec;

use crate::sketch::Profile;

/// The times of transfers in a score are for a call of this size.
pub const REFERENCE_BYTES: u64 = 1 << 30;

/// All its times are in picoseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    pub latency: u64,
    /// This is the time of the transfers if one phase follows another.
    pub serial: u64,
    /// This is how long the busiest link of each axis is busy.
    pub by_axis: SmallVec<[u64; 4]>,
    /// Only a sequence of reduce-scatters and all-gathers can be rotated over the axes.
    pub is_rigid: bool,
}

impl Score {
    pub fn new(topology: &Topology, profile: &Profile, can_rotate: bool) -> Score {
        let picoseconds = |seconds: f64| Latency::from_seconds(seconds).0;
        let at_reference = |per_byte: f64| picoseconds(per_byte * REFERENCE_BYTES as f64);
        let by_axis = profile.busy_seconds_by_axis(topology);
        // Scores only nominate recipes, which are then priced under every protocol.
        let cost = profile.cost[Protocol::Simple];
        Score {
            latency: picoseconds(cost.latency),
            serial: at_reference(cost.per_byte),
            by_axis: by_axis.into_iter().map(at_reference).collect(),
            is_rigid: !can_rotate,
        }
    }

    /// Returns the score of the same phases on the data divided by `divisor`.
    pub fn divided(&self, divisor: usize) -> Score {
        let part = |&time: &u64| time / divisor as u64;
        Score {
            serial: part(&self.serial),
            by_axis: self.by_axis.iter().map(part).collect(),
            ..*self
        }
    }

    pub fn then(&self, next: &Score) -> Score {
        let by_axis = self.by_axis.iter().copied();
        let pairs = by_axis.zip_longest(next.by_axis.iter().copied());
        Score {
            latency: self.latency.saturating_add(next.latency),
            serial: self.serial.saturating_add(next.serial),
            by_axis: pairs.map(|it| it.reduce(u64::saturating_add)).collect(),
            is_rigid: self.is_rigid || next.is_rigid,
        }
    }

    /// Whether it is at least as good in every respect.
    pub fn dominates(&self, other: &Score) -> bool {
        self.is_rigid <= other.is_rigid
            && self.latency <= other.latency
            && self.serial <= other.serial
            && self.by_axis.iter().zip(&other.by_axis).all(|(a, b)| a <= b)
    }

    /// Guesses the time of a call: unsliced, sliced, and with all axes at work at once.
    pub fn guesses(&self, bytes: u64) -> [u128; 3] {
        let scaled = |time: u64| u128::from(time) * u128::from(bytes) / u128::from(REFERENCE_BYTES);
        let latency = u128::from(self.latency);
        let unsliced = latency + scaled(self.serial);

        // With the best number of slices, filling the pipeline costs about the geometric mean of the
        // latency and the time that is hidden.
        let busiest = self.by_axis.iter().copied().max().unwrap_or(0);
        let hidden = scaled(self.serial.saturating_sub(busiest));
        let sliced = latency + scaled(busiest) + latency.saturating_mul(hidden).isqrt();

        let axes_in_use = self.by_axis.iter().filter(|&&time| time > 0).count();
        let tracks = if self.is_rigid { 1 } else { axes_in_use.max(1) };
        let rotated = latency + scaled(self.serial / tracks as u64);
        [unsliced, sliced, rotated]
    }
}
