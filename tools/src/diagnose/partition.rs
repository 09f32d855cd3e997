//! Finds groups of hosts that are slower between than within.
//!
//! The hosts are clustered by average linkage (UPGMA; Sokal and Michener, 1958): the two groups
//! with the fastest pairs between them are joined, for as long as those pairs are healthy on
//! average. An average is not misled by one slow pair inside a group, or one fast pair across.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    comparison::{Comparison, HEALTHY_WIDTH, Measurement},
    hosts::Host,
    statistics::median,
};

/// Fewer slow pairs than this between a group and the rest are more simply told as slow pairs.
const FEWEST_CROSSINGS: usize = 3;

pub struct Partition<'a> {
    pub comparison: &'a Comparison,
    /// There are at least two. They are in the order of their first hosts.
    pub groups: Vec<Vec<Host>>,
    /// The median over the pairs that cross between groups.
    pub slowness: f64,
    group_of: BTreeMap<Host, usize>,
}

/// The comparison must be one of pairs.
pub fn find(comparison: &Comparison) -> Option<Partition<'_>> {
    let (mut groups, loners): (Vec<_>, Vec<_>) = cluster(comparison)
        .into_iter()
        .partition(|group| group.len() > 1);
    let candidate = Partition::new(comparison, groups.clone())?;
    let mut crossing_counts = vec![0; groups.len()];
    for ([a, b], _) in candidate.crossings() {
        crossing_counts[a] += 1;
        crossing_counts[b] += 1;
    }
    groups.retain(|group| crossing_counts[candidate.group_of[&group[0]]] >= FEWEST_CROSSINGS);

    let core = Partition::new(comparison, groups)?;
    if core.slowness <= comparison.threshold(core.crossings().len()) {
        return None;
    }
    let mut groups = core.groups.clone();
    for host in loners.concat() {
        match core.place_loner(host) {
            Place::In(group) => groups[group].push(host),
            Place::Apart => groups.push(vec![host]),
            Place::SlowOrApart | Place::Unknown => {}
        }
    }
    Partition::new(comparison, groups)
}

/// Where a host belongs that is healthy with no group.
enum Place {
    In(usize),
    /// It is as slow as any stranger with the groups that it met, and there are several others.
    Apart,
    /// It is as slow as any stranger with every group. It is reported as a slow host.
    SlowOrApart,
    /// Its speed fits no place, which makes it a slow host.
    Unknown,
}

impl<'a> Partition<'a> {
    /// Returns `None` if no pair crosses between the groups.
    fn new(comparison: &'a Comparison, mut groups: Vec<Vec<Host>>) -> Option<Partition<'a>> {
        for group in &mut groups {
            group.sort();
        }
        groups.sort();
        let mut group_of = BTreeMap::new();
        for (index, group) in groups.iter().enumerate() {
            group_of.extend(group.iter().map(|&host| (host, index)));
        }
        let mut partition = Partition {
            comparison,
            groups,
            slowness: 0.0,
            group_of,
        };
        let crossings = partition.crossings();
        if crossings.is_empty() {
            return None;
        }
        partition.slowness = median(&crossings.iter().map(|(_, it)| it.slowness).collect_vec());
        Some(partition)
    }

    /// Returns each pair that crosses between groups, after the numbers of those in rising order.
    pub fn crossings(&self) -> Vec<([usize; 2], &'a Measurement)> {
        let mut crossings = vec![];
        for measurement in &self.comparison.measurements {
            if let [a, b] = self.groups_of(&measurement.hosts)[..] {
                crossings.push(([a, b], measurement));
            }
        }
        crossings
    }

    /// Whether these hosts are in more than one group.
    pub fn separates(&self, hosts: &[Host]) -> bool {
        self.groups_of(hosts).len() > 1
    }

    /// Whether each of these groups lies within one of the `other` partition's, and no two in one.
    pub fn is_part_of(&self, other: &Partition) -> bool {
        let outer_groups = self.groups.iter().map(|group| other.groups_of(group));
        let outer_groups = outer_groups.collect_vec();
        outer_groups.iter().all(|it| it.len() == 1) && outer_groups.iter().all_unique()
    }

    /// Whether a host of no group is as slow with all of them as they are with each other.
    pub fn could_be_group(&self, host: Host) -> bool {
        !self.group_of.contains_key(&host) && matches!(self.place_loner(host), Place::SlowOrApart)
    }

    pub fn host_count(&self) -> usize {
        self.group_of.len()
    }

    fn groups_of(&self, hosts: &[Host]) -> Vec<usize> {
        let groups = hosts.iter().filter_map(|host| self.group_of.get(host));
        groups.copied().sorted().dedup().collect()
    }

    fn place_loner(&self, host: Host) -> Place {
        let mut by_group = vec![vec![]; self.groups.len()];
        for measurement in &self.comparison.measurements {
            if measurement.hosts.contains(&host)
                && let [group] = self.groups_of(&measurement.hosts)[..]
            {
                by_group[group].push(measurement.slowness);
            }
        }
        let (met, unmet): (Vec<usize>, Vec<usize>) =
            (0..by_group.len()).partition(|&group| !by_group[group].is_empty());
        let slowness_with = |group: usize| median(&by_group[group]);
        let met = met.into_iter();
        let met = met.sorted_by(|&a, &b| slowness_with(a).total_cmp(&slowness_with(b)));
        let margin = self.comparison.threshold(FEWEST_CROSSINGS);
        match met.as_slice() {
            // A slow host is still less slow within its own group.
            [best, next, ..] if slowness_with(*next) - slowness_with(*best) > margin => {
                Place::In(*best)
            }
            // If not all pairs ran, a healthy host may have met only strangers.
            [best, ..] if (slowness_with(*best) - self.slowness).abs() < margin => {
                match unmet[..] {
                    [] => Place::SlowOrApart,
                    [only] => Place::In(only),
                    _ => Place::Apart,
                }
            }
            _ => Place::Unknown,
        }
    }
}

/// The pairs that ran between two groups.
#[derive(Clone, Copy, Default)]
struct Linkage {
    total_slowness: f64,
    pair_count: f64,
}

impl Linkage {
    fn average(self) -> f64 {
        self.total_slowness / self.pair_count
    }
}

fn cluster(comparison: &Comparison) -> Vec<Vec<Host>> {
    let limit = HEALTHY_WIDTH.max(2.0 * comparison.noise);
    // Each group goes by the name of its first host.
    let mut groups = BTreeMap::new();
    let mut linkages = BTreeMap::new();
    for measurement in &comparison.measurements {
        let hosts = &measurement.hosts;
        groups.extend(hosts.iter().map(|&host| (host, vec![host])));
        // However slow a pair is, it has only one vote.
        let linkage = Linkage {
            total_slowness: measurement.slowness.min(2.0 * limit),
            pair_count: 1.0,
        };
        linkages.insert([hosts[0], hosts[1]], linkage);
    }
    while let Some([kept, absorbed]) = nearest_groups(&linkages, limit) {
        let members = groups.remove(&absorbed).unwrap_or_default();
        groups.entry(kept).or_default().extend(members);
        let moved = linkages.extract_if(.., |ends, _| ends.contains(&absorbed));
        for (ends, linkage) in moved.collect_vec() {
            let other = if ends[0] == absorbed {
                ends[1]
            } else {
                ends[0]
            };
            if other != kept {
                let sum = linkages
                    .entry([kept.min(other), kept.max(other)])
                    .or_default();
                sum.total_slowness += linkage.total_slowness;
                sum.pair_count += linkage.pair_count;
            }
        }
    }
    groups.into_values().collect()
}

fn nearest_groups(linkages: &BTreeMap<[Host; 2], Linkage>, limit: f64) -> Option<[Host; 2]> {
    let healthy = linkages.iter().filter(|(_, it)| it.average() < limit);
    let (&ends, _) = healthy.min_by(|(_, a), (_, b)| a.average().total_cmp(&b.average()))?;
    Some(ends)
}
