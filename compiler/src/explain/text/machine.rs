//! The description of the machine and of the layout.

use std::fmt::{self, Formatter};

use itertools::Itertools;
use kanga_ir::topology::Scope;
use kanga_support::figures::{counted, rate};

use super::{microseconds_in_words, write_table};
use crate::{
    LayoutAxis,
    explain::report::{AxisReport, MachineReport},
};

pub(super) fn write_machine(f: &mut Formatter, ranks: u32, machine: &MachineReport) -> fmt::Result {
    let mut counts = vec![counted(ranks.into(), "rank")];
    if machine.chips < ranks {
        counts.push(counted(machine.chips.into(), "chip"));
    }
    counts.push(counted(machine.nodes.into(), "node"));
    if machine.absent > 0 {
        counts.push(counted(machine.absent.into(), "rank") + " absent");
    }
    if machine.startup_us > 0.0 {
        counts.push(microseconds_in_words(machine.startup_us) + " to start a call");
    }
    if machine.launch_us > 0.0 {
        counts.push(format!(
            "at least {} a call",
            microseconds_in_words(machine.launch_us)
        ));
    }
    writeln!(f, "topology {}: {}", machine.name, counts.join(", "))?;
    write_table(f, 2, &machine.axes.iter().map(axis_row).collect_vec(), &[])?;

    let mut totals = vec![];
    if machine.chip_bandwidth > 0.0 {
        totals.push(rate(machine.chip_bandwidth) + " out of a chip to its node");
    }
    if machine.node_bandwidth > 0.0 {
        totals.push(rate(machine.node_bandwidth) + " out of a node");
    }
    if !totals.is_empty() {
        writeln!(f, "  {}", totals.join(", "))?;
    }
    for fault in &machine.faults {
        writeln!(f, "  {fault}")?;
    }
    Ok(())
}

pub(super) fn write_layout(f: &mut Formatter, layout: &[LayoutAxis]) -> fmt::Result {
    if layout.is_empty() {
        return Ok(());
    }
    let mut sizes = layout
        .iter()
        .map(|axis| format!("{} = {}", axis.name, axis.size));
    writeln!(f, "layout: {}", sizes.join(", "))?;
    for axis in layout.iter().filter(|axis| !axis.dropped.is_empty()) {
        let replicas = counted(axis.dropped.len() as u64, "replica");
        let numbers = axis.dropped.iter().join(", ");
        writeln!(
            f,
            "  dropped for an absent rank: {replicas}, at {} = {numbers}",
            axis.name
        )?;
    }
    Ok(())
}

fn axis_row(axis: &AxisReport) -> Vec<String> {
    let unit = if axis.wiring == "spine" {
        "an uplink"
    } else if axis.shares_ports {
        "a port"
    } else if axis.scope == Scope::Chip {
        "a rank"
    } else {
        "a chip"
    };
    vec![
        axis.scope.to_string(),
        axis.name.clone(),
        format!("{}({})", axis.wiring, axis.size),
        format!("{} {unit}", rate(axis.bandwidth)),
        microseconds_in_words(axis.latency_us),
        axis.remarks.join(", "),
    ]
}
