//! Describes the cluster that the logs show, and its faults, in kanga's language.
//!
//! `machine` works out the healthy cluster, and `faults` what is wrong with it. Every figure that
//! comes from the logs is the one at which the time model gives the time that was measured.

mod faults;
mod inputs;
mod machine;
mod node;

pub use inputs::Inputs;
use itertools::Itertools;
use kanga_ir::topology::source;
use machine::Machine;

const HEADING: &str = "`kanga diagnose` inferred this machine from benchmark logs. \
    Add your collectives below it.";

/// Returns `None` if the logs do not show which hosts there are, or how many ranks they have.
pub fn infer(inputs: &Inputs) -> Option<String> {
    let machine = Machine::infer(inputs)?;
    let (faults, reasons) = faults::infer(inputs, &machine);
    let mut spec = machine.topology.spec();
    spec.faults
        .retain(|given| !faults.iter().any(|it| faults::replaces(it, given)));
    spec.faults.extend(faults);

    let hosts = &inputs.evidence.hosts;
    let first_ranks = machine.nodes.iter().map(|&(host, _)| {
        let [first, _] = machine.ranks_of(host);
        format!("{}={}", hosts.shown(host), first.0)
    });
    let first_ranks = first_ranks.collect_vec().join(" ");
    let mut annotations = machine.annotations;
    annotations.heading.insert(0, HEADING.into());
    annotations.heading.push(format!(
        "Start the job in this order, so that each host has this first rank: {first_ranks}"
    ));
    annotations.heading.extend(reasons);
    Some(source::print(&spec, &annotations))
}
