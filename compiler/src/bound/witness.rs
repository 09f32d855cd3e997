//! The tightest cut and the longest path that have been found so far.

use itertools::Itertools;
use kanga_ir::{Rank, Topology, units::Bytes};
use kanga_support::figures::{duration, grouped, rate};

use super::demand::Direction;

#[derive(Default)]
pub struct Witnesses {
    /// Its value is in seconds for each byte of the call's size.
    cut: Witness,
    /// Its value is in seconds, and its reason names the two ends.
    path: Witness,
}

#[derive(Default)]
struct Witness {
    value: f64,
    reason: String,
}

impl Witness {
    /// The first of equal witnesses stays. Most are not kept, so their reasons are never written.
    fn raise(&mut self, value: f64, reason: impl FnOnce() -> String) {
        if value > self.value * (1.0 + 1e-9) {
            self.value = value;
            self.reason = reason();
        }
    }
}

impl Witnesses {
    /// Without barriers, transfers and latencies can overlap, so only the larger of the two holds.
    pub fn seconds(&self, size: Bytes) -> f64 {
        self.cut_seconds(size).max(self.path.value)
    }

    /// Describes the cut or the path that sets the time. Returns `None` if nothing needs to move.
    pub fn reason(&self, size: Bytes) -> Option<String> {
        if self.cut_seconds(size) > self.path.value {
            return Some(self.cut.reason.clone());
        }
        let ends = &self.path.reason;
        if ends.is_empty() {
            return None;
        }
        let time = duration(self.path.value);
        Some(format!("The quickest path between {ends} takes {time}."))
    }

    /// Returns the time of the tightest cut or flow, for each byte of the call's size.
    pub fn seconds_per_byte(&self) -> f64 {
        self.cut.value
    }

    fn cut_seconds(&self, size: Bytes) -> f64 {
        self.cut.value * size.0 as f64
    }

    /// Paths were found by the links' plain latencies. This gives them the most that any protocol
    /// gains on any axis, and adds the cheapest message.
    pub fn apply_protocols_and_messages(&mut self, topology: &Topology) {
        let charges = topology.layers().iter().map(|layer| &layer.charges);
        let factors = charges.clone().flat_map(|it| it.latency_factor.values());
        let least_factor = factors.copied().fold(1.0, f64::min);
        let least_message = charges.map(|it| it.message).reduce(f64::min);
        if self.path.value > 0.0 {
            self.path.value = self.path.value * least_factor + least_message.unwrap_or(0.0);
        }
    }

    /// Notes that `messages` times the call's size must cross the links around some `ranks`.
    pub fn add_cut(
        &mut self,
        messages: f64,
        bandwidth: f64,
        direction: Direction,
        ranks: impl Iterator<Item = Rank>,
    ) {
        self.cut.raise(messages / bandwidth, || {
            let verb = match direction {
                Direction::In => "enter",
                Direction::Out => "leave",
            };
            format!(
                "{} must {verb} {}, over links that carry {}.",
                multiple_of_message(messages),
                ranges_in_words(ranks),
                rate(bandwidth)
            )
        });
    }

    /// Notes that equal parts of the machine must send `messages` times the call's size in all.
    pub fn add_exchange(
        &mut self,
        messages: f64,
        bandwidth: f64,
        parts: usize,
        ranks_per_part: u32,
    ) {
        self.cut.raise(messages / bandwidth, || {
            let parts = grouped(parts as u64);
            let senders = match ranks_per_part {
                1 => format!("The {parts} ranks"),
                ranks => format!("The {parts} sets of {} ranks", grouped(ranks.into())),
            };
            format!(
                "{senders} must send each other {} in all, over links that carry {} together.",
                multiple_of_message(messages),
                rate(bandwidth)
            )
        });
    }

    /// Notes that some link must be busy for so many `seconds`, for each byte of the call's size.
    pub fn add_flow(&mut self, seconds: f64) {
        self.cut.raise(seconds, || {
            format!(
                "However the blocks are spread over paths, the links cannot pass the message at more than {}.",
                rate(1.0 / seconds)
            )
        });
    }

    pub fn add_path(&mut self, seconds: f64, from: Rank, to: Rank) {
        self.path.raise(seconds, || format!("{from} and {to}"));
    }
}

fn multiple_of_message(messages: f64) -> String {
    let brief = |number: f64| (number * 100.0).round() / 100.0;
    if messages <= 1.0 {
        format!("{}% of the message", brief(100.0 * messages))
    } else {
        format!("{} times the message", brief(messages))
    }
}

/// Writes ranks that are in rising order as `r0 to r7, r12`.
fn ranges_in_words(ranks: impl Iterator<Item = Rank>) -> String {
    const MAX_SHOWN: usize = 6;
    let join_neighbours = |a: (Rank, Rank), b: (Rank, Rank)| {
        let (Rank(last), Rank(next)) = (a.1, b.0);
        if last + 1 == next {
            Ok((a.0, b.1))
        } else {
            Err((a, b))
        }
    };
    let ranges = ranks.map(|rank| (rank, rank)).coalesce(join_neighbours);
    let mut ranges = ranges.map(|(first, last)| Rank::range_in_words(first, last));
    let shown = ranges.by_ref().take(MAX_SHOWN).join(", ");
    match ranges.next() {
        Some(_) => shown + " and more",
        None => shown,
    }
}
