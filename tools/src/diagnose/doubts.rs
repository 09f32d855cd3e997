//! Says what the logs leave open, so that a lack of findings is not taken for a proof of health.

use itertools::Itertools;

use super::{
    comparison::Comparison,
    hosts::{Hosts, listed, printable},
};

/// Repeats that differ by more than this factor are no noise.
const MOST_UNSTEADINESS: f64 = 1.5;

/// Without a topology, a run is judged only beside others like it.
pub fn of_unjudged_runs(comparisons: &[Comparison]) -> Option<String> {
    let unjudged = comparisons.iter().filter(|it| !it.has_peers());
    let titles = unjudged.map(Comparison::title).unique().collect_vec();
    if titles.is_empty() {
        return None;
    }
    Some(format!(
        "the speed of {} is not judged, because no log names other hosts that ran the same: \
         add such logs, or give --topology",
        listed(titles)
    ))
}

/// Without a topology, a host is judged only where some runs like its own do not include it.
pub fn of_unjudged_hosts(hosts: &Hosts, comparisons: &[Comparison]) -> Option<String> {
    let mut unjudged = vec![];
    for comparison in comparisons.iter().filter(|it| it.has_peers()) {
        unjudged.extend(comparison.shared_hosts());
    }
    let unjudged = unjudged.into_iter().sorted().dedup().collect_vec();
    if unjudged.is_empty() {
        return None;
    }
    Some(format!(
        "the speed of {} is not judged in some benchmarks, because no run with the same ranks and \
         sizes went without it: add such logs, or give --topology",
        hosts.listed(&unjudged)
    ))
}

/// The median of repeats hides a link that is slow only at times.
pub fn of_unsteady_runs(comparisons: &[Comparison]) -> Option<String> {
    let measurements = comparisons.iter().flat_map(|it| &it.measurements);
    let unsteady = measurements.filter(|it| it.unsteadiness > MOST_UNSTEADINESS);
    let logs = unsteady.flat_map(|it| &it.logs).unique();
    let logs = logs.map(|log| printable(log)).collect_vec();
    if logs.is_empty() {
        return None;
    }
    Some(format!(
        "some repeats take over {MOST_UNSTEADINESS} times as long as others, and only their median \
         is judged: see {}",
        listed(logs)
    ))
}
