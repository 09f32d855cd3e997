//! From the cost of steps to the time of a call.

use super::{rounds::Rounds, time::Cost};
use crate::{Topology, units::Bytes};

/// The time of a whole call, as a function of its size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallTime {
    launch: f64,
    startup: f64,
    steps: Cost,
    rounds: Option<Rounds>,
}

impl CallTime {
    pub fn new(topology: &Topology, steps: Cost) -> CallTime {
        CallTime {
            launch: topology.launch(),
            startup: topology.startup(),
            steps,
            rounds: None,
        }
    }

    /// Returns the time of the same call on a back end that cuts it into rounds.
    pub fn in_rounds(self, rounds: Rounds) -> CallTime {
        CallTime {
            rounds: Some(rounds),
            ..self
        }
    }

    /// Returns the kernels and groups of messages that one rank enqueues for a call.
    pub fn launches(&self, size: Bytes) -> u64 {
        self.rounds.map_or(1, |it| it.launches(size.0 as f64))
    }

    /// The host launches one call while the device runs the one before, so the slower of the two
    /// sets the time.
    pub fn seconds(&self, size: Bytes) -> f64 {
        let Some(rounds) = &self.rounds else {
            let on_device = self.startup + self.steps.seconds(size.0 as f64);
            return on_device.max(self.launch);
        };
        let on_host = self.launches(size) as f64 * self.launch;
        rounds.seconds(size.0 as f64, self.startup).max(on_host)
    }

    /// Returns what the ramp adds to the time on the device.
    pub fn ramp_seconds(&self, size: Bytes) -> f64 {
        self.steps.ramp_seconds(size.0 as f64)
    }
}
