//! Puts what the analysis found into sentences.

use itertools::Itertools;
use kanga_support::figures::{amount, counted, rate};

use super::{
    comparison::{Comparison, Measurement},
    evidence::Evidence,
    failures::{FailedSet, Failures, Symptom},
    finding::{Finding, FindingKind},
    hosts::{Host, Hosts, printable},
    outliers::Outlier,
    partition::Partition,
    shortfall::Shortfall,
    slowdowns::Slowdowns,
};

pub fn findings(
    hosts: &Hosts,
    failures: &Failures,
    slowdowns: &Slowdowns,
    shortfalls: Vec<Shortfall>,
) -> Vec<Finding> {
    let mut findings = vec![];
    for set in &failures.sets {
        findings.push(of_failure(hosts, set, failures));
    }
    for outliers in slowdowns.hosts.chunk_by(|a, b| a.hosts == b.hosts) {
        findings.push(of_slow_host(hosts, outliers, &slowdowns.partitions));
    }
    for partition in &slowdowns.partitions {
        findings.push(of_partition(hosts, partition));
    }
    for outlier in &slowdowns.runs {
        findings.push(of_slow_run(hosts, outlier));
    }
    for shortfall in shortfalls {
        findings.push(of_shortfall(hosts, shortfall));
    }
    findings.sort_by_key(|finding| finding.kind);
    findings
}

/// Returns the lines that say what was read, and what counts as healthy.
pub fn summary(evidence: &Evidence, comparisons: &[Comparison]) -> Vec<String> {
    let log_count = evidence.records.iter().map(|it| &it.log).unique().count();
    let logs = counted(log_count as u64, "log");
    let runs = counted(evidence.records.len() as u64, "run");
    let mut lines = vec![match evidence.hosts.count() {
        0 => format!("Read {runs} in {logs}."),
        count => format!(
            "Read {runs} on {} in {logs}.",
            counted(count as u64, "host")
        ),
    }];
    for comparison in comparisons {
        let which = if comparison.has_peers() && comparison.shared_hosts().is_empty() {
            "a healthy"
        } else {
            "the"
        };
        lines.push(format!(
            "In {}, {which} bus bandwidth at {} is {}.",
            comparison.title(),
            amount(comparison.largest_size().0 as f64),
            rate(comparison.bus_bandwidth(0.0))
        ));
    }
    lines
}

fn of_failure(hosts: &Hosts, set: &FailedSet, failures: &Failures) -> Finding {
    let kind = match (&set.symptom, set.hosts.len()) {
        (Symptom::WrongValues, _) => FindingKind::WrongValues,
        (_, 2) => FindingKind::FailedPair,
        _ => FindingKind::FailedRun,
    };
    let runs = match set.all_runs {
        1 => "The run".into(),
        all => format!("{} of {all} runs", set.bad_runs),
    };
    let place = match set.hosts[..] {
        [] => format!("in {}", printable(&set.logs[0])),
        _ => format!("on {}", hosts.listed(&set.hosts)),
    };
    let symptom = match &set.symptom {
        Symptom::WrongValues => "gave wrong values in the benchmark's own check".into(),
        Symptom::CutShort => "failed with no error: the log stops early, as after a hang".into(),
        Symptom::Error(error) => format!("failed with `{error}`"),
    };
    let mut message = format!("{runs} {place} {symptom}.");
    let mut suspects = failures.suspects.iter();
    if let Some(suspect) = suspects.find(|it| set.hosts.contains(&it.host))
        && suspect.set_count > 1
    {
        message += &format!(
            " Suspect {}, which is in {} sets of hosts that went wrong.",
            hosts.shown(suspect.host),
            suspect.set_count
        );
    }
    Finding {
        hosts: hosts.names(&set.hosts),
        ..Finding::new(kind, message, set.logs.clone())
    }
}

/// The `outliers` are those of one host, and the worst comes first.
fn of_slow_host(hosts: &Hosts, outliers: &[Outlier], partitions: &[Partition]) -> Finding {
    let worst = &outliers[0];
    let name = hosts.listed(&worst.hosts);
    let company = match worst.comparison.hosts_per_run() {
        1 => "on its own",
        _ => "with every partner",
    };
    let mut message = format!("{name} is slow {company}. {}", figures(worst));
    let is_alone = |outlier: &Outlier| outlier.comparison.hosts_per_run() == 1;
    if !is_alone(worst) && outliers.iter().any(is_alone) {
        message += " It is slow on its own too.";
    }
    if partitions
        .iter()
        .any(|it| it.could_be_group(worst.hosts[0]))
    {
        message += " Pairs between groups are as slow, so it may only be alone under its switch.";
    }
    let measurements = outliers.iter().flat_map(|it| it.measurements.clone());
    let logs = logs_of(measurements.collect());
    Finding {
        hosts: hosts.names(&worst.hosts),
        ratio: Some(worst.excess().exp()),
        ..Finding::new(FindingKind::SlowHost, message, logs)
    }
}

fn of_slow_run(hosts: &Hosts, outlier: &Outlier) -> Finding {
    let kind = match outlier.hosts.len() {
        2 => FindingKind::SlowPair,
        _ => FindingKind::SlowRun,
    };
    let names = hosts.listed(&outlier.hosts);
    let mut message = format!("{names} are slow together. {}", figures(outlier));
    if !outlier.uncleared.is_empty() {
        message += &format!(
            " No run shows {} to be healthy, so try other partners.",
            hosts.listed(&outlier.uncleared)
        );
    }
    Finding {
        hosts: hosts.names(&outlier.hosts),
        ratio: Some(outlier.excess().exp()),
        ..Finding::new(kind, message, logs_of(outlier.measurements.clone()))
    }
}

fn figures(outlier: &Outlier) -> String {
    let comparison = outlier.comparison;
    let peers = if outlier.usual_slowness > 0.0 {
        "other pairs between those groups"
    } else {
        "healthy hosts"
    };
    format!(
        "In {} the bus bandwidth is {}, where {peers} get {}.",
        comparison.title(),
        rate(comparison.bus_bandwidth(outlier.slowness)),
        rate(comparison.bus_bandwidth(outlier.usual_slowness))
    )
}

fn of_partition(hosts: &Hosts, partition: &Partition) -> Finding {
    let comparison = partition.comparison;
    let message = format!(
        "The hosts form {} groups, as they do under different switches. In {} the bus bandwidth \
         is {} within a group, and {} between groups.",
        partition.groups.len(),
        comparison.title(),
        rate(comparison.bus_bandwidth(0.0)),
        rate(comparison.bus_bandwidth(partition.slowness))
    );
    let crossings = partition.crossings().into_iter().map(|(_, it)| it);
    Finding {
        groups: partition.groups.iter().map(|it| hosts.names(it)).collect(),
        ratio: Some(partition.slowness.exp()),
        ..Finding::new(
            FindingKind::Partition,
            message,
            logs_of(crossings.collect()),
        )
    }
}

fn of_shortfall(hosts: &Hosts, shortfall: Shortfall) -> Finding {
    let measurements = &shortfall.measurements;
    let involved = measurements.iter().flat_map(|it| it.hosts.clone());
    let involved = involved.sorted().dedup().collect_vec();
    let is_in_all = |host: &Host| measurements.iter().all(|it| it.hosts.contains(host));
    let shared = involved.iter().copied().filter(is_in_all).collect_vec();

    let mut message = format!(
        "{} takes {:.2} times as long as the topology allows for",
        shortfall.comparison.title(),
        shortfall.ratio
    );
    let all_count = shortfall.comparison.measurements.len();
    if all_count > 1 {
        message += &format!(", in {} of {all_count} measurements", measurements.len());
    }
    message += ".";
    if measurements.len() == 1 && !shared.is_empty() {
        message += &format!(" It ran on {}.", hosts.listed(&shared));
    } else if !shared.is_empty() {
        message += &format!(" Each of those includes {}.", hosts.listed(&shared));
    }
    let logs = logs_of(measurements.clone());
    Finding {
        hosts: hosts.names(&involved),
        ratio: Some(shortfall.ratio),
        explanations: shortfall.explanations.candidates,
        next_test: Some(shortfall.explanations.next_test),
        ..Finding::new(FindingKind::BelowModel, message, logs)
    }
}

fn logs_of(measurements: Vec<&Measurement>) -> Vec<String> {
    let logs = measurements.iter().flat_map(|it| &it.logs);
    logs.sorted().dedup().cloned().collect()
}
