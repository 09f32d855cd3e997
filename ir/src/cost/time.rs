//! What steps cost, alone and one after the other.

use std::{
    iter::Sum,
    ops::{Add, AddAssign, Sub},
};

/// What one step costs, or several that follow each other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// The seconds that are spent on latencies and messages, whatever the size. It is infinite if a
    /// transfer has no route, or none with this protocol.
    pub latency: f64,
    /// The seconds for which the busiest resources work, for each byte of the call's size.
    pub per_byte: f64,
    /// Real transfers move in pieces, and each piece costs about this many seconds. If the links are
    /// busy for T, then n pieces take n × ramp more, and filling the pipeline takes T ÷ n more. The
    /// best n makes that 2√(ramp × T), so a call approaches the full bandwidth only slowly.
    pub ramp: f64,
}

impl Cost {
    /// The cost of one step. `busy` has each resource's seconds for each byte of the call's size.
    pub fn of_step(longest_latency: f64, busy: impl IntoIterator<Item = f64>) -> Cost {
        Cost {
            latency: longest_latency,
            per_byte: busy.into_iter().fold(0.0, f64::max),
            ramp: 0.0,
        }
    }

    /// The cost of doing the same `count` times in a row.
    pub fn repeated(self, count: usize) -> Cost {
        Cost {
            latency: self.latency * count as f64,
            per_byte: self.per_byte * count as f64,
            ..self
        }
    }

    /// The cost of the same steps when they work on only this part of the call's size.
    pub fn on_part(self, part: f64) -> Cost {
        Cost {
            per_byte: self.per_byte * part,
            ..self
        }
    }

    /// The time of these steps alone, in a call of this size.
    pub fn seconds(self, bytes: f64) -> f64 {
        self.latency + self.per_byte * bytes + self.ramp_seconds(bytes)
    }

    /// Returns the part of [`Cost::seconds`] that is due to the ramp.
    pub fn ramp_seconds(self, bytes: f64) -> f64 {
        let busy = self.per_byte * bytes;
        // A cost that is infinite has an infinite ramp, which must not be multiplied by zero.
        if busy > 0.0 {
            2.0 * (self.ramp * busy).sqrt()
        } else {
            0.0
        }
    }
}

impl Add for Cost {
    type Output = Cost;

    fn add(self, next: Cost) -> Cost {
        Cost {
            latency: self.latency + next.latency,
            per_byte: self.per_byte + next.per_byte,
            ramp: self.ramp.max(next.ramp),
        }
    }
}

impl Sub for Cost {
    type Output = Cost;

    fn sub(self, part: Cost) -> Cost {
        Cost {
            latency: self.latency - part.latency,
            per_byte: self.per_byte - part.per_byte,
            ..self
        }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, next: Cost) {
        *self = *self + next;
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        costs.fold(Cost::default(), Add::add)
    }
}
