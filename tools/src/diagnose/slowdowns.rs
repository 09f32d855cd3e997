//! Explains the slow runs of all comparisons, so that each cause is named once.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{
    comparison::Comparison,
    hosts::{Host, Hosts},
    outliers::{self, Outlier, Peers},
    partition::{self, Partition},
};

#[derive(Default)]
pub struct Slowdowns<'a> {
    /// The one that places most hosts comes first.
    pub partitions: Vec<Partition<'a>>,
    /// A host comes once for each comparison in which it is slow, and its worst comes first.
    pub hosts: Vec<Outlier<'a>>,
    /// Each set of hosts comes once, with the comparison in which it is worst.
    pub runs: Vec<Outlier<'a>>,
}

/// The comparisons with fewer hosts in a run must come first, since they tell most exactly where a
/// fault is. A run that such a fault explains is no evidence of another.
pub fn find(comparisons: &[Comparison]) -> Slowdowns<'_> {
    let mut found = Slowdowns::default();
    let mut comparisons = comparisons.iter().collect_vec();
    comparisons.retain(|comparison| comparison.has_peers());

    let of_pairs = comparisons.iter().filter(|it| it.hosts_per_run() == 2);
    let partitions = of_pairs.filter_map(|comparison| partition::find(comparison));
    let mut partitions = partitions.collect_vec();
    partitions.sort_by_key(|partition| Reverse(partition.host_count()));
    for partition in &partitions {
        found.runs.extend(outliers::slow_crossings(partition));
    }
    for partition in partitions {
        let mut known = found.partitions.iter();
        if !known.any(|other| partition.is_part_of(other)) {
            found.partitions.push(partition);
        }
    }

    for comparison in comparisons {
        let mut measurements = comparison.measurements.iter().collect_vec();
        measurements.retain(|it| !found.explains(&it.hosts));
        let peers = Peers::new(comparison, measurements);
        found.hosts.extend(peers.slow_hosts());
        found.runs.extend(peers.slow_runs());
    }

    let slow_hosts = found.hosts.iter().map(|it| it.hosts[0]).collect_vec();
    let has_slow_host = |run: &Outlier| run.hosts.iter().any(|it| slow_hosts.contains(it));
    found.runs.retain(|run| !has_slow_host(run));
    sort_worst_first(&mut found.hosts);
    sort_worst_first(&mut found.runs);
    found.runs.dedup_by(|a, b| a.hosts == b.hosts);
    found
}

impl Slowdowns<'_> {
    /// Returns all hosts, with those of each group side by side. Hosts of no group come last.
    pub fn host_order(&self, hosts: &Hosts) -> Vec<Host> {
        let groups = self.partitions.first().map(|it| it.groups.concat());
        let grouped = groups.unwrap_or_default().into_iter();
        let all = (0..hosts.count()).map(Host);
        grouped.chain(all).unique().collect()
    }

    /// Whether a run on these hosts is expected to be slow. A pair is not excused by a slow host,
    /// because a host that is slow on its own may also be slow across the network.
    fn explains(&self, hosts: &[Host]) -> bool {
        if self.partitions.iter().any(|it| it.separates(hosts)) {
            return true;
        }
        let is_inside = |outlier: &Outlier| {
            let is_smaller = outlier.comparison.hosts_per_run() < hosts.len();
            is_smaller && outlier.hosts.iter().all(|host| hosts.contains(host))
        };
        hosts.len() > 2 && self.hosts.iter().chain(&self.runs).any(is_inside)
    }
}

fn sort_worst_first(outliers: &mut [Outlier]) {
    outliers.sort_by(|a, b| {
        let by_hosts = a.hosts.cmp(&b.hosts);
        by_hosts.then(b.excess().total_cmp(&a.excess()))
    });
}
