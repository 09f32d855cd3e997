//! Puts a machine, its axes, its links and its faults into words.

use itertools::Itertools;
use kanga_ir::{
    Rank, Schedule, Topology,
    topology::{Axis, Edge, Fault, Layer, Link, Wiring},
};
use kanga_support::{
    figures::{counted, four_digits},
    text::word,
};

use super::faults::layer_named;
use crate::view::markup::duration;

const MAX_FAULTS_IN_TOOLTIP: usize = 4;

/// A schedule that names no machine is called by its number of ranks.
pub fn machine_name(schedule: &Schedule) -> String {
    match &schedule.topology {
        Some(topology) => word(topology.name()).into(),
        None => counted(schedule.ranks.into(), "rank"),
    }
}

pub fn link(topology: &Topology, link: Link) -> String {
    topology.layers()[topology.axis_of(link)].describe(link)
}

/// Returns a line such as `switch of 8 in the node, 240 GB/s, 1 µs, message = 0.5 us`.
pub fn axis(axis: &Axis) -> String {
    let mut line = shape_and_speed(axis);
    for (key, value) in axis.terms.settings() {
        line += &format!(", {key} = {value}");
    }
    line
}

fn shape_and_speed(axis: &Axis) -> String {
    let shape = format!("{} of {} in the {}", axis.wiring, axis.size, axis.scope);
    let bandwidth = axis.bandwidth;
    let latency = duration(axis.latency.seconds());
    match &axis.wiring {
        Wiring::Switch { rails: true, .. } => format!("{shape}, {bandwidth}, {latency}, rails"),
        Wiring::Switch { .. } | Wiring::Full | Wiring::Ring | Wiring::Line => {
            format!("{shape}, {bandwidth}, {latency}")
        }
        Wiring::Spine { oversubscription } => {
            let ratio = four_digits(*oversubscription);
            format!("{shape}, oversubscribed {ratio}:1, {latency}")
        }
        Wiring::Graph { edges, .. } => match figures_of_edges(edges) {
            Some(figures) => format!("{shape}, {figures}"),
            None => shape,
        },
    }
}

/// Returns the word that a source uses for this kind of fault.
pub fn fault_kind(fault: &Fault) -> &'static str {
    match fault {
        Fault::Down { .. } | Fault::PortDown { .. } => "down",
        Fault::Slow { .. } => "slow",
        Fault::Absent { .. } => "absent",
    }
}

pub fn fault(fault: &Fault) -> String {
    match fault {
        Fault::Down { between: [a, b] } => format!("between {a} and {b}"),
        Fault::PortDown { first, last, axis } => {
            format!("{} on {}", rank_range(*first, *last), word(axis))
        }
        Fault::Absent { first, last } => rank_range(*first, *last),
        Fault::Slow {
            first,
            last,
            axis,
            factor,
        } => format!(
            "{} on {}, ×{}",
            rank_range(*first, *last),
            word(axis),
            four_digits(*factor)
        ),
    }
}

/// Explains the faults with these indices, which share one mark.
pub fn tooltip_of_faults(topology: &Topology, indices: &[usize]) -> String {
    let (shown, left_out) = indices.split_at(indices.len().min(MAX_FAULTS_IN_TOOLTIP));
    let explain = |&index: &usize| explain_fault(topology, &topology.faults()[index]);
    let mut tooltip = shown.iter().map(explain).join(" ");
    if !left_out.is_empty() {
        let more = counted(left_out.len() as u64, "more fault");
        tooltip += &format!(" The mark stands for {more}.");
    }
    tooltip
}

fn explain_fault(topology: &Topology, fault: &Fault) -> String {
    match *fault {
        Fault::Down { between: [a, b] } => format!("The link between {a} and {b} is down."),
        Fault::PortDown {
            first,
            last,
            ref axis,
        } => {
            format!(
                "On {}, the port of {} is down.",
                word(axis),
                rank_range(first, last)
            )
        }
        Fault::Absent { first, last } if first == last => format!("{first} is absent."),
        Fault::Absent { first, last } => format!("{first}..{last} are absent."),
        Fault::Slow {
            first,
            last,
            ref axis,
            factor,
        } => {
            let ranks = rank_range(first, last);
            // Single precision hides the rounding error of the product.
            let percent = (100.0 * factor) as f32;
            let mut text = format!(
                "On {}, the links of {ranks} are slow: they have {percent}% of their bandwidth.",
                word(axis)
            );
            if let Some(layer) = layer_named(topology, axis)
                && let Some(sharers) = sharers_of_ports(topology, layer, first, last)
            {
                text += &format!(" That slows {sharers}, which share a port.");
            }
            text
        }
    }
}

/// Returns all ranks that use the switch ports of `first..=last`, if those are more than these.
fn sharers_of_ports(topology: &Topology, layer: &Layer, first: Rank, last: Rank) -> Option<String> {
    if !matches!(layer.axis.wiring, Wiring::Switch { .. }) {
        return None;
    }
    let same_port = |a: u32, b: Rank| layer.port(Rank(a)) == layer.port(b);
    let lowest = (0..=first.0)
        .rev()
        .take_while(|&rank| same_port(rank, first))
        .last()?;
    let highest = (last.0..topology.ranks())
        .take_while(|&rank| same_port(rank, last))
        .last()?;
    let has_others = lowest < first.0 || highest > last.0;
    has_others.then(|| rank_range(Rank(lowest), Rank(highest)))
}

fn rank_range(first: Rank, last: Rank) -> String {
    if first == last {
        first.to_string()
    } else {
        format!("{first}..{last}")
    }
}

fn figures_of_edges(edges: &[Edge]) -> Option<String> {
    let bandwidths = edges.iter().map(|edge| edge.bandwidth);
    let latencies = edges.iter().map(|edge| edge.latency);
    let bandwidths = range_of(bandwidths, |bandwidth| bandwidth.to_string())?;
    let latencies = range_of(latencies, |latency| duration(latency.seconds()))?;
    Some(format!("{bandwidths} a link, {latencies}"))
}

/// Writes `A to B`, or just `A` if all values are equal.
fn range_of<T: Ord + Copy>(
    values: impl Iterator<Item = T>,
    write: impl Fn(T) -> String,
) -> Option<String> {
    let (least, greatest) = values.minmax().into_option()?;
    if least == greatest {
        return Some(write(least));
    }
    Some(format!("{} to {}", write(least), write(greatest)))
}
