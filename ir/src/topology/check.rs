//! Checks that a spec describes a machine. Source files and schedule files both pass through here.

use std::ops::RangeInclusive;

use kanga_support::{figures::grouped, text::word};
use rustc_hash::FxHashSet;

use super::spec::{Axis, Edge, Fault, Scope, TopologySpec, Wiring};
use crate::{Rank, limits};

// These bounds keep every bandwidth that is derived from them finite and above zero.
const OVERSUBSCRIPTIONS: RangeInclusive<f64> = 1e-6..=1e6;
const EFFICIENCIES: RangeInclusive<f64> = 1e-6..=1.0;
const SLOW_FACTORS: RangeInclusive<f64> = 1e-9..=1.0;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ValidationError {
    pub part: Part,
    pub message: String,
}

/// A part of a spec, given by its index, so that a caller can point at it in the user's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Axis(usize),
    Edge { axis: usize, edge: usize },
    Fault(usize),
}

/// Returns the errors that show without laying out any link.
pub(super) fn check(spec: &TopologySpec) -> Vec<ValidationError> {
    let axes = &spec.axes;
    if axes.len() > limits::AXES {
        return vec![ValidationError {
            part: Part::Axis(limits::AXES),
            message: format!("a topology has at most {} axes", limits::AXES),
        }];
    }
    let mut errors = vec![];
    let mut report = |part, result: Result<(), String>| {
        if let Err(message) = result {
            errors.push(ValidationError { part, message });
        }
    };

    // This becomes 0 at an axis with a wrong size, so that one mistake gives one message.
    let mut ranks = 1;
    for (index, axis) in axes.iter().enumerate() {
        report(Part::Axis(index), check_axis(axis, &axes[..index]));
        ranks *= u64::from(axis.size);
        if ranks > limits::RANKS.into() {
            report(Part::Axis(index), Err(too_many_ranks(ranks)));
            ranks = 0;
        }
        if let Wiring::Graph { switches, edges } = &axis.wiring {
            let mut listed = FxHashSet::default();
            for (number, edge) in edges.iter().enumerate() {
                let part = Part::Edge {
                    axis: index,
                    edge: number,
                };
                report(part, check_edge(edge, axis, switches.len(), &mut listed));
            }
        }
    }
    if ranks > 0 {
        for (index, fault) in spec.faults.iter().enumerate() {
            report(Part::Fault(index), check_fault(fault, axes, ranks as u32));
        }
    }
    errors
}

fn too_many_ranks(ranks: u64) -> String {
    let ranks = grouped(ranks);
    let limit = grouped(limits::RANKS.into());
    format!("this axis brings the topology to {ranks} ranks, over the limit of {limit}")
}

/// `inner` has the axes before this one.
fn check_axis(axis: &Axis, inner: &[Axis]) -> Result<(), String> {
    let name = word(&axis.name);
    if axis.size == 0 {
        return Err(format!("axis `{name}` has size 0: it needs at least 1"));
    }
    if inner.iter().any(|other| other.name == axis.name) {
        return Err(format!(
            "there is already an axis named `{name}`: rename one"
        ));
    }
    if inner.iter().any(|other| other.scope > axis.scope) {
        return Err(format!(
            "axis `{name}` comes after an axis of a wider scope"
        ));
    }
    let has_own_bandwidth = !matches!(axis.wiring, Wiring::Spine { .. } | Wiring::Graph { .. });
    if has_own_bandwidth && axis.bandwidth.0 == 0 {
        return Err(format!(
            "axis `{name}` has a bandwidth of zero: it must be at least 1 B/s"
        ));
    }
    check_terms(axis)?;
    match axis.wiring {
        Wiring::Switch { ports, rails } => check_switch(axis, ports, rails),
        Wiring::Spine { oversubscription } => check_spine(axis, oversubscription, inner),
        Wiring::Full | Wiring::Ring | Wiring::Line | Wiring::Graph { .. } => Ok(()),
    }
}

fn check_terms(axis: &Axis) -> Result<(), String> {
    let name = word(&axis.name);
    let terms = &axis.terms;
    for (key, efficiency) in [
        ("ll_efficiency", terms.ll_efficiency),
        ("ll128_efficiency", terms.ll128_efficiency),
        ("reduce_efficiency", terms.reduce_efficiency),
    ] {
        if efficiency.is_some_and(|it| !EFFICIENCIES.contains(&it)) {
            return Err(format!(
                "`{key}` of axis `{name}` is a fraction of its bandwidth: above 0 and at most 1"
            ));
        }
    }
    if terms.reduces && !axis.wiring.is_switched() {
        return Err(format!(
            "axis `{name}` is a {}, and only a switch or a spine can reduce",
            axis.wiring
        ));
    }
    Ok(())
}

fn check_switch(axis: &Axis, ports: Option<u32>, rails: bool) -> Result<(), String> {
    let name = word(&axis.name);
    if axis.scope != Scope::Cluster && (ports.is_some() || rails) {
        return Err(format!(
            "`ports` and `rails` describe the network: \
             move switch `{name}` to `cluster`, or remove them"
        ));
    }
    if ports == Some(0) {
        return Err(format!(
            "switch `{name}` gives a node 0 ports: it needs at least 1"
        ));
    }
    Ok(())
}

fn check_spine(axis: &Axis, oversubscription: f64, inner: &[Axis]) -> Result<(), String> {
    let name = word(&axis.name);
    // A spine between chips cannot stand on a switch inside one, since they join different sites.
    let is_on_chip = |axis: &Axis| axis.scope == Scope::Chip;
    let below = inner.iter().rfind(|other| other.wiring.is_switched());
    if below.is_none_or(|below| is_on_chip(below) != is_on_chip(axis)) {
        return Err(format!(
            "spine `{name}` joins copies of a switch, but no switch between chips comes before it"
        ));
    }
    if axis.bandwidth.0 == 0 && !OVERSUBSCRIPTIONS.contains(&oversubscription) {
        return Err(format!(
            "spine `{name}` needs an oversubscription above 0 and up to a million, such as 1 or 2"
        ));
    }
    Ok(())
}

/// `listed` has the directions of the earlier edges, and gets those of this one.
fn check_edge(
    edge: &Edge,
    axis: &Axis,
    switch_count: usize,
    listed: &mut FxHashSet<(u32, u32)>,
) -> Result<(), String> {
    let highest = edge.from.max(edge.to);
    if highest as usize >= axis.size as usize + switch_count {
        let name = word(&axis.name);
        return Err(format!("graph `{name}` has no vertex {highest}"));
    }
    if edge.from == edge.to {
        return Err("a link must join two different vertices".into());
    }
    if edge.links == 0 {
        return Err("`links` must be at least 1".into());
    }
    if edge.bandwidth.0 == 0 {
        return Err("this link has a bandwidth of zero: it must be at least 1 B/s".into());
    }
    for direction in edge.directions() {
        if !listed.insert(direction) {
            let advice = "for parallel links, list it once with `(links = 2)`";
            return Err(format!("this link is listed twice: {advice}"));
        }
    }
    Ok(())
}

fn check_fault(fault: &Fault, axes: &[Axis], ranks: u32) -> Result<(), String> {
    match fault {
        Fault::Down { between: [a, b] } => {
            check_rank(*a, ranks)?;
            check_rank(*b, ranks)
        }
        Fault::Absent { first, last } => check_range(*first, *last, ranks),
        Fault::PortDown { first, last, axis } => {
            check_range(*first, *last, ranks)?;
            let wiring = &find_axis(axes, axis)?.wiring;
            if !wiring.is_switched() {
                return Err(format!(
                    "axis `{}` is a {wiring}, and only a switch or a spine has ports: \
                     name the two ends of a link, as in `down(0, 1)`",
                    word(axis)
                ));
            }
            Ok(())
        }
        Fault::Slow {
            first,
            last,
            axis,
            factor,
        } => {
            check_range(*first, *last, ranks)?;
            find_axis(axes, axis)?;
            if !SLOW_FACTORS.contains(factor) {
                let meaning = "`factor` is the fraction of bandwidth that is left";
                return Err(format!("{meaning}: above 0 and at most 1"));
            }
            Ok(())
        }
    }
}

fn find_axis<'a>(axes: &'a [Axis], name: &str) -> Result<&'a Axis, String> {
    let found = axes.iter().find(|axis| axis.name == name);
    found.ok_or_else(|| format!("there is no axis `{}`", word(name)))
}

fn check_range(first: Rank, last: Rank, ranks: u32) -> Result<(), String> {
    if first > last {
        let forwards = format!("{} .. {}", last.0, first.0);
        return Err(format!("this range runs backwards: write {forwards}"));
    }
    check_rank(last, ranks)
}

fn check_rank(Rank(rank): Rank, ranks: u32) -> Result<(), String> {
    if rank >= ranks {
        let last = ranks - 1;
        return Err(format!(
            "there is no rank {rank}: the ranks are 0 to {last}"
        ));
    }
    Ok(())
}
