//! Finds the faults of a cluster in the logs of its benchmarks.
//!
//! A diagnosis goes through these stages.
//!
//! 1. `evidence` lists every run with its hosts, and `failures` picks those that went wrong.
//! 2. `comparison` sets the runs of one benchmark side by side, and finds what a healthy one takes.
//! 3. `slowdowns` explains the slow runs with as few causes as it can: first a `partition` of the
//!    hosts, then slow hosts, and only then single runs.
//! 4. If the user gave a topology, `shortfall` compares the runs with the time `model`.
//! 5. `wording` makes findings of all that, `heat_map` draws the pairs, and `source` describes the
//!    cluster and its faults in kanga's language. `doubts` warns of what could not be judged.

mod comparison;
mod doubts;
mod evidence;
mod explanation;
mod failures;
mod file_names;
mod finding;
mod heat_map;
mod hosts;
mod model;
mod outliers;
mod partition;
mod report;
mod shortfall;
mod side_files;
mod slowdowns;
mod source;
mod statistics;
mod wording;

use evidence::Evidence;
pub use evidence::LogFile;
pub use finding::{Cause, Explanation, Finding, FindingKind};
pub use heat_map::HeatMap;
use kanga_ir::Topology;
pub use report::Diagnosis;

/// Fails with the reasons if no log can be judged as was asked.
pub fn diagnose(logs: Vec<LogFile>, topology: Option<&Topology>) -> Result<Diagnosis, Vec<String>> {
    let mut warnings = vec![];
    let evidence = Evidence::gather(logs, &mut warnings);
    let failures = failures::find(&evidence);
    let comparisons = comparison::compare(&evidence);
    if comparisons.is_empty() && failures.sets.is_empty() {
        warnings.push("no log has a run that can be judged".into());
        return Err(warnings);
    }

    let hosts = &evidence.hosts;
    let slowdowns = slowdowns::find(&comparisons);
    let host_order = slowdowns.host_order(hosts);
    let mut shortfalls = vec![];
    if let Some(topology) = topology {
        shortfalls = shortfall::find(topology, &comparisons, &host_order, &mut warnings)?;
    } else {
        warnings.extend(doubts::of_unjudged_runs(&comparisons));
        warnings.extend(doubts::of_unjudged_hosts(hosts, &comparisons));
    }
    warnings.extend(doubts::of_unsteady_runs(&comparisons));

    let inputs = source::Inputs {
        evidence: &evidence,
        comparisons: &comparisons,
        failures: &failures,
        slowdowns: &slowdowns,
        is_below_model: !shortfalls.is_empty(),
        given: topology,
    };
    Ok(Diagnosis {
        findings: wording::findings(hosts, &failures, &slowdowns, shortfalls),
        source: source::infer(&inputs),
        summary: wording::summary(&evidence, &comparisons),
        heat_map: HeatMap::new(hosts, &host_order, &comparisons, &failures),
        warnings,
    })
}
