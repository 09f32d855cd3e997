//! Finds the slow hosts in one comparison, and the slow runs that they do not explain.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    comparison::{self, Comparison, Measurement},
    hosts::Host,
    partition::Partition,
    statistics::{median, quantile, spread},
};

/// A host still counts as slow with every partner if noise hides that in one run of this many.
const RUNS_PER_EXCEPTION: usize = 5;
/// A median of fewer values than this says little of what is usual.
const FEWEST_FOR_USUAL: usize = 3;

/// A host, or all hosts of a run, that were slower than their peers.
pub struct Outlier<'a> {
    pub comparison: &'a Comparison,
    pub hosts: Vec<Host>,
    /// The measurements that show it.
    pub measurements: Vec<&'a Measurement>,
    pub slowness: f64,
    /// The slowness of its peers. It is zero unless they cross between groups.
    pub usual_slowness: f64,
    /// Those of a run's hosts that were healthy in no other run, and so may be its cause.
    pub uncleared: Vec<Host>,
}

/// Some measurements of one comparison, which should all be healthy.
pub struct Peers<'a> {
    comparison: &'a Comparison,
    measurements: Vec<&'a Measurement>,
    by_host: BTreeMap<Host, Vec<&'a Measurement>>,
}

impl<'a> Peers<'a> {
    pub fn new(comparison: &'a Comparison, measurements: Vec<&'a Measurement>) -> Peers<'a> {
        let mut by_host: BTreeMap<Host, Vec<&Measurement>> = BTreeMap::new();
        for &measurement in &measurements {
            for &host in &measurement.hosts {
                by_host.entry(host).or_default().push(measurement);
            }
        }
        Peers {
            comparison,
            measurements,
            by_host,
        }
    }

    pub fn slow_hosts(&self) -> Vec<Outlier<'a>> {
        let mut candidates = self.by_host.keys().copied().collect_vec();
        candidates.retain(|&host| self.is_always_slow(host));
        // Among mostly slow partners, a healthy host is a candidate too, until its evidence clears it.
        let mut suspects = candidates.clone();
        suspects.retain(|&host| {
            let slowness = slowness_of(&self.evidence(host, &candidates));
            slowness.is_empty() || median(&slowness) >= self.healthy_limit(host)
        });

        let mut slow_hosts = vec![];
        for &host in &suspects {
            let measurements = self.evidence(host, &suspects);
            if !measurements.is_empty() {
                slow_hosts.push(Outlier {
                    comparison: self.comparison,
                    hosts: vec![host],
                    slowness: median(&slowness_of(&measurements)),
                    measurements,
                    usual_slowness: 0.0,
                    uncleared: vec![],
                });
            }
        }
        slow_hosts
    }

    /// Returns the host's runs, apart from the slow ones that another of the `suspects` may have caused.
    fn evidence(&self, host: Host, suspects: &[Host]) -> Vec<&'a Measurement> {
        let is_rival = |other: &Host| *other != host && suspects.binary_search(other).is_ok();
        let healthy_limit = self.healthy_limit(host);
        let mut measurements = self.by_host[&host].clone();
        measurements.retain(|it| it.slowness < healthy_limit || !it.hosts.iter().any(is_rival));
        measurements
    }

    fn is_always_slow(&self, host: Host) -> bool {
        let slowness = slowness_of(&self.by_host[&host]);
        // One run does not tell a host from its partners.
        if slowness.len() == 1 && self.comparison.hosts_per_run() > 1 {
            return false;
        }
        let healthy_limit = self.healthy_limit(host);
        let exceptions = slowness.iter().filter(|&&it| it < healthy_limit).count();
        median(&slowness) > self.comparison.threshold(slowness.len())
            && exceptions <= slowness.len() / RUNS_PER_EXCEPTION
    }

    /// Returns the slowness below which a run speaks against this host being slow.
    fn healthy_limit(&self, host: Host) -> f64 {
        let slowness = slowness_of(&self.by_host[&host]);
        let threshold = self.comparison.threshold(slowness.len());
        threshold.min(median(&slowness) / 2.0)
    }

    pub fn slow_runs(&self) -> Vec<Outlier<'a>> {
        let threshold = self.comparison.threshold(1);
        let mut slow_runs = vec![];
        for &measurement in self
            .measurements
            .iter()
            .filter(|it| it.slowness > threshold)
        {
            let hosts = &measurement.hosts;
            let lags = hosts.iter().map(|&host| self.tolerated_lag(host));
            if measurement.slowness - lags.fold(0.0, f64::max) > threshold {
                let mut uncleared = hosts.clone();
                uncleared
                    .retain(|host| self.by_host[host].iter().all(|it| it.slowness > threshold));
                slow_runs.push(Outlier {
                    uncleared,
                    ..Outlier::of_run(self.comparison, measurement)
                });
            }
        }
        slow_runs
    }

    /// A host may lag by too little to be called slow. Noise on top of that lag is no slow run.
    fn tolerated_lag(&self, host: Host) -> f64 {
        let slowness = slowness_of(&self.by_host[&host]);
        if slowness.len() < FEWEST_FOR_USUAL {
            return 0.0;
        }
        let lag = quantile(&slowness, 0.5);
        if lag > self.comparison.threshold(slowness.len()) {
            return 0.0;
        }
        lag
    }
}

/// Returns the pairs across a partition that are slow even beside the others between their groups.
/// Those share links with other traffic, so they have a noise of their own.
pub fn slow_crossings<'a>(partition: &Partition<'a>) -> Vec<Outlier<'a>> {
    let mut by_groups: BTreeMap<[usize; 2], Vec<&Measurement>> = BTreeMap::new();
    for (groups, measurement) in partition.crossings() {
        by_groups.entry(groups).or_default().push(measurement);
    }
    let mut crossings = vec![];
    for measurements in by_groups.values() {
        let mut usual_slowness = partition.slowness;
        if measurements.len() >= FEWEST_FOR_USUAL {
            usual_slowness = median(&slowness_of(measurements));
        }
        crossings.extend(measurements.iter().map(|measurement| Outlier {
            usual_slowness,
            ..Outlier::of_run(partition.comparison, measurement)
        }));
    }
    let distances = crossings.iter().map(|crossing| crossing.excess().abs());
    let noise = spread(&distances.collect_vec()).max(partition.comparison.noise);
    crossings.retain(|crossing| crossing.excess() > comparison::threshold(noise, 1));
    crossings
}

impl<'a> Outlier<'a> {
    fn of_run(comparison: &'a Comparison, measurement: &'a Measurement) -> Outlier<'a> {
        Outlier {
            comparison,
            hosts: measurement.hosts.clone(),
            measurements: vec![measurement],
            slowness: measurement.slowness,
            usual_slowness: 0.0,
            uncleared: vec![],
        }
    }

    /// Returns by how much its slowness passes that of its peers.
    pub fn excess(&self) -> f64 {
        self.slowness - self.usual_slowness
    }
}

fn slowness_of(measurements: &[&Measurement]) -> Vec<f64> {
    measurements.iter().map(|it| it.slowness).collect()
}
