//! Finds the runs that failed or gave wrong values, and the hosts that they have in common.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use itertools::Itertools;

use super::{
    evidence::{Evidence, Record},
    hosts::Host,
};
use crate::import::benchmark::Ending;

pub struct Failures {
    pub sets: Vec<FailedSet>,
    /// Each of these is the only host that some of the sets share.
    pub suspects: Vec<Suspect>,
}

/// The runs that went wrong in one way on one set of hosts.
pub struct FailedSet {
    pub hosts: Vec<Host>,
    pub symptom: Symptom,
    pub logs: Vec<String>,
    pub bad_runs: usize,
    pub all_runs: usize,
}

#[derive(Clone, PartialEq)]
pub enum Symptom {
    WrongValues,
    CutShort,
    Error(String),
}

pub struct Suspect {
    pub host: Host,
    /// The number of different sets of hosts with which it went wrong.
    pub set_count: usize,
}

pub fn find(evidence: &Evidence) -> Failures {
    let mut by_hosts: BTreeMap<_, Vec<&Record>> = BTreeMap::new();
    for record in &evidence.records {
        by_hosts.entry(record.place()).or_default().push(record);
    }
    let mut sets = vec![];
    let mut has_good_run = false;
    let mut good_partners = BTreeSet::new();
    for records in by_hosts.values() {
        let mut wrong = records.clone();
        wrong.retain(|record| record.run.has_wrong_values);
        let mut failed = records.clone();
        failed.retain(|record| record.has_failed());
        let is_good = wrong.is_empty() && failed.is_empty();
        has_good_run |= is_good;
        if is_good && records[0].hosts.len() > 1 {
            good_partners.extend(&records[0].hosts);
        }
        sets.extend(FailedSet::new(Symptom::WrongValues, &wrong, records.len()));
        sets.extend(FailedSet::new(first_error(&failed), &failed, records.len()));
    }
    // If nothing works, the cause is more likely the script than any host.
    let suspects = if has_good_run {
        suspects(&sets, &good_partners)
    } else {
        vec![]
    };
    Failures { sets, suspects }
}

impl FailedSet {
    /// Returns `None` if there are no `bad` runs.
    fn new(symptom: Symptom, bad: &[&Record], all_runs: usize) -> Option<FailedSet> {
        let logs = bad.iter().map(|record| &record.log).unique();
        Some(FailedSet {
            hosts: bad.first()?.hosts.clone(),
            symptom,
            logs: logs.cloned().collect(),
            bad_runs: bad.len(),
            all_runs,
        })
    }
}

fn first_error(failed: &[&Record]) -> Symptom {
    for record in failed {
        if let Ending::Error(error) = &record.run.ending {
            return Symptom::Error(error.clone());
        }
    }
    Symptom::CutShort
}

/// This is the greedy method for a hitting set: it blames the host that is in most of the sets, and
/// goes on with the sets that are left. It passes over a host that always failed with some other.
fn suspects(sets: &[FailedSet], good_partners: &BTreeSet<Host>) -> Vec<Suspect> {
    let host_sets = sets.iter().map(|set| &set.hosts).unique();
    let mut unexplained = host_sets
        .map(|hosts| to_blame(hosts, good_partners))
        .collect_vec();
    let mut suspects = vec![];
    loop {
        let mut sets_of: BTreeMap<Host, Vec<&Vec<Host>>> = BTreeMap::new();
        for set in &unexplained {
            for &host in set {
                sets_of.entry(host).or_default().push(set);
            }
        }
        sets_of.retain(|&host, sets| {
            let is_in_all = |other: &Host| sets.iter().all(|set| set.contains(other));
            !sets[0].iter().any(|it| *it != host && is_in_all(it))
        });
        let most_failed = sets_of.iter().min_by_key(|(_, sets)| Reverse(sets.len()));
        let Some((&host, sets)) = most_failed else {
            return suspects;
        };
        let set_count = sets.len();
        suspects.push(Suspect { host, set_count });
        unexplained.retain(|set| !set.contains(&host));
    }
}

/// A host that has worked with another is not blamed while the set has one that never has.
fn to_blame(hosts: &[Host], good_partners: &BTreeSet<Host>) -> Vec<Host> {
    let mut unproven = hosts.to_vec();
    unproven.retain(|host| !good_partners.contains(host));
    if unproven.is_empty() {
        hosts.to_vec()
    } else {
        unproven
    }
}
