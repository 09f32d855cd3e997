//! What is to be simulated.

use std::collections::BTreeMap;

use kanga_ir::{
    Band, Collective, Proved, Rank, Topology,
    cost::band_time,
    units::{Bytes, Latency},
};

/// One call of one collective, by all its groups at once.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub schedule: &'a Proved,
    pub collective: usize,
    pub size: Bytes,
    /// When these ranks make the call. The others make it at time zero.
    pub late: &'a BTreeMap<Rank, Latency>,
}

/// It is told what is being done, and the fraction of that which is finished.
pub type Progress<'a> = &'a mut dyn FnMut(&'static str, f64);

impl Call<'_> {
    pub fn collective(&self) -> &Collective {
        &self.schedule.collectives[self.collective]
    }

    pub(super) fn band_index(&self) -> usize {
        self.collective().band_for(self.size)
    }

    pub fn band(&self) -> &Band {
        &self.collective().bands[self.band_index()]
    }

    /// Returns the time at which `rank` makes the call, in seconds.
    pub(super) fn start_of(&self, rank: Rank) -> f64 {
        self.late.get(&rank).map_or(0.0, |late| late.seconds())
    }

    /// Returns the time from which `rank` can send and receive, which is after the start-up.
    pub(super) fn entry_of(&self, rank: Rank) -> f64 {
        self.start_of(rank) + self.topology().startup()
    }

    /// The ramp stands for pieces that are smaller than any transfer, so it cannot be played out.
    /// The step model says what it adds to the call.
    pub(super) fn ramp_seconds(&self) -> f64 {
        let topology = self.topology();
        // Pricing the band routes every transfer once more, which is slow.
        if topology.layers().iter().all(|it| it.charges.ramp == 0.0) {
            return 0.0;
        }
        band_time(topology, self.collective(), self.band()).ramp_seconds(self.size)
    }

    pub(super) fn topology(&self) -> &Topology {
        let topology = self.schedule.topology.as_ref();
        topology.expect("a call without a topology is refused")
    }
}
