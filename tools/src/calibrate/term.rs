//! Names the numbers of an axis that a fit can change, and reads and writes them as plain floats.

use kanga_ir::{
    Protocol,
    topology::{Axis, Wiring},
    units::{Bandwidth, Latency},
};
use strum::VariantArray;

/// Links that keep their proportions to a fitted one get this many significant digits.
const DIGITS_OF_SCALED_VALUES: usize = 6;

/// Values are in seconds, in bytes per second, or fractions. Zero means that none is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub enum Term {
    Bandwidth,
    Latency,
    Message,
    Ramp,
    LlLatency,
    LlEfficiency,
    Ll128Latency,
    Ll128Efficiency,
    ReduceEfficiency,
}

impl Term {
    /// For a graph, this returns the highest value of any link.
    pub fn of(self, axis: &Axis) -> f64 {
        let terms = &axis.terms;
        let edges = match &axis.wiring {
            Wiring::Graph { edges, .. } => edges.as_slice(),
            _ => &[],
        };
        match self {
            Term::Bandwidth => {
                let highest = edges.iter().map(|edge| edge.bandwidth).max();
                highest.unwrap_or(axis.bandwidth).0 as f64
            }
            Term::Latency => {
                let highest = edges.iter().map(|edge| edge.latency).max();
                highest.unwrap_or(axis.latency).seconds()
            }
            Term::Message => terms.message.seconds(),
            Term::Ramp => terms.ramp.seconds(),
            Term::LlLatency => terms.ll_latency.unwrap_or_default().seconds(),
            Term::LlEfficiency => terms.ll_efficiency.unwrap_or(0.0),
            Term::Ll128Latency => terms.ll128_latency.unwrap_or_default().seconds(),
            Term::Ll128Efficiency => terms.ll128_efficiency.unwrap_or(0.0),
            Term::ReduceEfficiency if terms.reduces => terms.reduce_efficiency.unwrap_or(1.0),
            Term::ReduceEfficiency => 0.0,
        }
    }

    pub fn change(self, axis: &mut Axis, scaling: Scaling) {
        let value = scaling.of(self.of(axis));
        if value == self.of(axis) {
            return;
        }
        let terms = &mut axis.terms;
        match self {
            Term::Bandwidth => {
                axis.bandwidth = scaling.bandwidth(axis.bandwidth);
                if let Wiring::Graph { edges, .. } = &mut axis.wiring {
                    for edge in edges {
                        edge.bandwidth = scaling.bandwidth(edge.bandwidth);
                    }
                }
            }
            Term::Latency => {
                axis.latency = scaling.latency(axis.latency);
                if let Wiring::Graph { edges, .. } = &mut axis.wiring {
                    for edge in edges {
                        edge.latency = scaling.latency(edge.latency);
                    }
                }
            }
            Term::Message => terms.message = Latency::from_seconds(value),
            Term::Ramp => terms.ramp = Latency::from_seconds(value),
            Term::LlLatency => terms.ll_latency = Some(Latency::from_seconds(value)),
            Term::LlEfficiency => terms.ll_efficiency = Some(value),
            Term::Ll128Latency => terms.ll128_latency = Some(Latency::from_seconds(value)),
            Term::Ll128Efficiency => terms.ll128_efficiency = Some(value),
            Term::ReduceEfficiency if axis.wiring.is_switched() => {
                terms.reduces = true;
                terms.reduce_efficiency = Some(value);
            }
            Term::ReduceEfficiency => {}
        }
    }

    /// An efficiency cannot be above the part of the bytes on the wire that are data.
    pub fn highest_possible(self) -> Option<f64> {
        match self {
            Term::LlEfficiency => Some(Protocol::Ll.payload_share()),
            Term::Ll128Efficiency => Some(Protocol::Ll128.payload_share()),
            Term::ReduceEfficiency => Some(1.0),
            _ => None,
        }
    }
}

/// How one term of an axis changes: all its values keep their proportions to the tier's highest.
#[derive(Clone, Copy)]
pub struct Scaling {
    pub old_highest: f64,
    pub new_highest: f64,
}

impl Scaling {
    pub const NONE: Scaling = Scaling {
        old_highest: 0.0,
        new_highest: 0.0,
    };

    /// If the tier had no value to scale, every link gets the new one.
    fn of(self, old: f64) -> f64 {
        if self.old_highest == self.new_highest {
            old
        } else if old == self.old_highest {
            self.new_highest
        } else {
            let scaled = old / self.old_highest * self.new_highest;
            round_to_digits(scaled, DIGITS_OF_SCALED_VALUES)
        }
    }

    pub fn bandwidth(self, old: Bandwidth) -> Bandwidth {
        // A graph as a whole has no bandwidth, but no link may lose all of its own.
        let least = old.0.min(1);
        Bandwidth((self.of(old.0 as f64).round() as u64).max(least))
    }

    pub fn latency(self, old: Latency) -> Latency {
        Latency::from_seconds(self.of(old.seconds()))
    }
}

pub fn round_to_digits(value: f64, digits: usize) -> f64 {
    let decimals = digits - 1;
    format!("{value:.decimals$e}").parse().unwrap_or(value)
}
