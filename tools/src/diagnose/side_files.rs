//! Tells the log of a run that never started from another file that is named for the same hosts.
//!
//! Neither has a run in it. But a job's standard error, or the output of a rank that prints nothing,
//! lies beside the log of every run that worked, and a failure does not.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{evidence::LogFile, file_names::NamingScheme};
use crate::import::Error;

type HostSet = BTreeSet<String>;

pub struct SideFiles {
    /// These sets of hosts have a run with times.
    timed: BTreeSet<HostSet>,
    /// For these numbers of hosts, every timed set also has a file without a run.
    host_counts: Vec<usize>,
}

impl SideFiles {
    pub fn find(logs: &[LogFile], naming: &NamingScheme) -> SideFiles {
        let mut timed: BTreeSet<HostSet> = BTreeSet::new();
        let mut with_other_file: BTreeSet<HostSet> = BTreeSet::new();
        for log in logs {
            match &log.transcript {
                Ok(transcript) => {
                    let runs = transcript.runs.iter().filter(|run| run.sweep.is_some());
                    timed.extend(runs.map(|run| run.hosts.iter().cloned().collect()));
                }
                Err(_) => {
                    with_other_file.extend(naming.hosts_of(&log.path).map(HostSet::from_iter))
                }
            }
        }
        let mut host_counts = vec![];
        for (host_count, sets) in timed.iter().into_group_map_by(|set| set.len()) {
            if sets.len() > 1 && sets.iter().all(|set| with_other_file.contains(*set)) {
                host_counts.push(host_count);
            }
        }
        SideFiles { timed, host_counts }
    }

    /// Whether a file that is named for these hosts, and gave this error, is a run that never started.
    pub fn is_failed_run(&self, hosts: &[String], error: &Error) -> bool {
        let has_side_files = self.host_counts.contains(&hosts.len());
        match error {
            Error::NoTimes => !has_side_files,
            Error::Empty => {
                !has_side_files || !self.timed.contains(&hosts.iter().cloned().collect())
            }
            _ => false,
        }
    }
}
