//! Turns findings into the faults of kanga's language.

use kanga_ir::{
    Rank, Topology,
    topology::{Fault, Scope},
};

use super::{inputs::Inputs, machine::Machine};
use crate::{
    calibrate::round_to_digits,
    diagnose::{
        comparison::Comparison,
        hosts::{Host, listed},
        model::{self, Trial},
    },
};

/// Something that is wrong with a cluster, apart from how a source says it.
enum Defect {
    /// The links of these ranks in one tier have only a `factor` of their bandwidth.
    SlowLinks {
        ranks: [Rank; 2],
        tier: Scope,
        factor: f64,
    },
    /// No job should use these ranks.
    Unusable { ranks: [Rank; 2] },
}

/// This is the only place that knows which forms of fault the language has.
fn faults_for(topology: &Topology, defect: &Defect) -> Vec<Fault> {
    match *defect {
        Defect::SlowLinks {
            ranks,
            tier,
            factor,
        } => model::slow_links(topology, tier, ranks, round_to_digits(factor, 3)),
        Defect::Unusable {
            ranks: [first, last],
        } => vec![Fault::Absent { first, last }],
    }
}

/// Returns the faults, and the sentences that say why they are there.
pub fn infer(inputs: &Inputs, machine: &Machine) -> (Vec<Fault>, Vec<String>) {
    let hosts = &inputs.evidence.hosts;
    let mut defects = vec![];
    let mut reasons = vec![];
    // What the user already knows to be slow must not be taken for the healthy speed.
    let mut spec = machine.topology.spec();
    spec.faults.retain(|it| matches!(it, Fault::Absent { .. }));
    let rated = Topology::new(spec).unwrap_or(machine.topology.clone());

    for comparison in [inputs.of_node(), inputs.of_network()]
        .into_iter()
        .flatten()
    {
        if inputs.is_below_model
            && let Some(defect) = general_shortfall(&rated, comparison)
        {
            defects.push(defect);
            reasons.push(format!(
                "All hosts fall short of the topology in {}, so all their links are taken as slow.",
                comparison.title()
            ));
        }
    }

    let mut slowed: Vec<(Host, bool)> = vec![];
    for outlier in &inputs.slowdowns.hosts {
        let host = outlier.hosts[0];
        let comparison = outlier.comparison;
        let host_and_side = (host, comparison.hosts_per_run() == 1);
        if !slowed.contains(&host_and_side) {
            slowed.push(host_and_side);
            let ranks = machine.ranks_of(host);
            defects.push(slow_host(&rated, comparison, outlier.slowness, ranks));
            let name = hosts.shown(host);
            reasons.push(format!("{name} is slow in {}.", comparison.title()));
        }
    }

    for suspect in &inputs.failures.suspects {
        let ranks = machine.ranks_of(suspect.host);
        defects.push(Defect::Unusable { ranks });
        let name = hosts.shown(suspect.host);
        reasons.push(format!(
            "{name} is absent, because runs with it went wrong."
        ));
    }
    reasons.extend(note_on_the_rest(inputs));

    let faults = defects.iter().flat_map(|it| faults_for(&rated, it));
    (faults.collect(), reasons)
}

/// Whether the logs have measured all links that a `given` fault slows. Of two factors the smaller
/// would hold, so the old one has to go.
pub fn replaces(inferred: &Fault, given: &Fault) -> bool {
    let slow_links = |fault: &Fault| match fault {
        Fault::Slow {
            first, last, axis, ..
        } => Some((axis.clone(), *first, *last)),
        _ => None,
    };
    let (Some((axis, first, last)), Some((given_axis, given_first, given_last))) =
        (slow_links(inferred), slow_links(given))
    else {
        return false;
    };
    axis == given_axis && first <= given_first && given_last <= last
}

/// Returns the defect of a machine on which even the healthiest runs are too slow.
fn general_shortfall(rated: &Topology, comparison: &Comparison) -> Option<Defect> {
    let trial = Trial::new(rated, &comparison.setup, &[], &comparison.healthy).ok()?;
    let tolerance = model::tolerance(&comparison.setup, comparison.largest_size())?;
    if trial.ratio_on(rated.spec())? <= tolerance {
        return None;
    }
    let ranks = model::all_ranks(rated);
    Some(Defect::SlowLinks {
        ranks,
        tier: trial.tier,
        factor: solve_factor(rated, &trial, ranks, 0.0)?,
    })
}

/// All nodes are alike, so the factor is worked out on the first one.
fn slow_host(rated: &Topology, comparison: &Comparison, slowness: f64, ranks: [Rank; 2]) -> Defect {
    let trial = Trial::new(rated, &comparison.setup, &[], &comparison.healthy).ok();
    let solved = trial.as_ref().and_then(|trial| {
        let first = trial.ranks()[0];
        let last = Rank(first.0 + rated.width(Scope::Node) - 1).min(model::all_ranks(rated)[1]);
        solve_factor(rated, trial, [first, last], slowness)
    });
    let usual_tier = match comparison.hosts_per_run() {
        1 => Scope::Node,
        _ => Scope::Cluster,
    };
    Defect::SlowLinks {
        ranks,
        tier: trial.map_or(usual_tier, |trial| trial.tier),
        factor: solved.unwrap_or((-slowness).exp()),
    }
}

/// Returns the factor on the links of these ranks that gives the trial's times this `slowness`.
fn solve_factor(rated: &Topology, trial: &Trial, ranks: [Rank; 2], slowness: f64) -> Option<f64> {
    let slowed = |factor| {
        let faults = model::slow_links(rated, trial.tier, ranks, factor);
        model::with_faults(rated, faults)
    };
    trial.solve((-slowness).exp(), &slowed)
}

/// On a switch, no link belongs to a pair alone, so no fault can stand for one.
fn note_on_the_rest(inputs: &Inputs) -> Option<String> {
    let suspects = &inputs.failures.suspects;
    let failed = inputs.failures.sets.iter().map(|set| &set.hosts);
    let slow = inputs.slowdowns.runs.iter().map(|run| &run.hosts);
    let mut phrases = vec![];
    for set in failed.chain(slow) {
        if !set.is_empty() && !suspects.iter().any(|it| set.contains(&it.host)) {
            phrases.push(format!("({})", inputs.evidence.hosts.listed(set)));
        }
    }
    phrases.dedup();
    if phrases.is_empty() {
        return None;
    }
    Some(format!(
        "No fault stands for the trouble of {}, because no one host is to blame. \
         To avoid it, make one host of each absent.",
        listed(phrases)
    ))
}
