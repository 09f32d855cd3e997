//! The properties of a machine.
//!
//! A part that only one side has is named, but not described, since every detail of it would differ.

use itertools::Itertools;
use kanga_ir::{
    Rank, Schedule, Topology,
    topology::{Axis, Edge, Fault, TopologySpec, Wiring},
};
use kanga_support::text::word;

use super::list::{Change, Properties, changes};
use crate::diff::sides::Sides;

pub fn compare_machines(schedules: Sides<&Schedule>) -> Vec<Change> {
    changes(schedules.map_with_opposite(|ours, theirs| properties(ours, theirs)))
}

fn properties(schedule: &Schedule, opposite: &Schedule) -> Properties {
    let mut properties = Properties::default();
    properties.add("ranks", schedule.ranks);
    if let Some(topology) = &schedule.topology {
        properties.add("name", word(topology.name()));
        if let Some(opposite) = &opposite.topology {
            add_topology(&mut properties, topology, opposite);
        }
    }
    properties
}

fn add_topology(properties: &mut Properties, topology: &Topology, opposite: &Topology) {
    // Every field is named, so that a new one cannot be forgotten here.
    let TopologySpec {
        name: _,
        axes,
        faults: _,
        startup,
        launch,
        nccl,
    } = topology.spec();
    properties.add("axes", axes.iter().map(shape_of_axis).join(", "));
    properties.add("startup", startup);
    properties.add("launch", launch);
    if let Some(generation) = nccl {
        properties.add("nccl", generation);
    }
    for axis in &axes {
        let mut opposite_axes = opposite.layers().iter().map(|layer| &layer.axis);
        if opposite_axes.any(|other| are_counterparts(axis, other)) {
            add_axis(properties, axis);
        }
    }
    for fault in canonical_faults(topology) {
        properties.add(spell_fault(&fault), "a fault");
    }
}

fn shape_of_axis(axis: &Axis) -> String {
    let name = word(&axis.name);
    format!("{} {name} = {}({})", axis.scope, axis.wiring, axis.size)
}

fn are_counterparts(a: &Axis, b: &Axis) -> bool {
    a.name == b.name && std::mem::discriminant(&a.wiring) == std::mem::discriminant(&b.wiring)
}

fn add_axis(properties: &mut Properties, axis: &Axis) {
    // Every field is named, so that a new one cannot be forgotten here. The scope is in the shape.
    let Axis {
        name,
        scope: _,
        size,
        wiring,
        bandwidth,
        latency,
        routed,
        peer,
        terms,
    } = axis;
    let of_axis = |property: &str| format!("{} {property}", word(name));

    properties.add(of_axis("bandwidth"), bandwidth);
    properties.add(of_axis("latency"), latency);
    properties.add(of_axis("routed"), routed);
    properties.add(of_axis("peer"), peer);
    for (key, value) in terms.settings() {
        properties.add(of_axis(key), value);
    }
    match wiring {
        Wiring::Switch { ports, rails } => {
            if let Some(ports) = ports {
                properties.add(of_axis("ports"), ports);
            }
            properties.add(of_axis("rails"), rails);
        }
        Wiring::Spine { oversubscription } => {
            properties.add(of_axis("oversubscription"), oversubscription);
        }
        Wiring::Graph { switches, edges } => {
            for switch in switches {
                properties.add(of_axis(&format!("switch {}", word(switch))), "declared");
            }
            for edge in edges {
                let figures = format!("{} × {}, {}", edge.links, edge.bandwidth, edge.latency);
                properties.add(of_axis(&name_of_edge(edge, *size, switches)), figures);
            }
        }
        Wiring::Full | Wiring::Ring | Wiring::Line => {}
    }
}

/// Switches go by their names, since their numbers depend on the order in which they are declared.
fn name_of_edge(edge: &Edge, axis_size: u32, switches: &[String]) -> String {
    let name_of_vertex = |vertex: u32| match vertex.checked_sub(axis_size) {
        Some(switch) => format!("switch {}", word(&switches[switch as usize])),
        None => vertex.to_string(),
    };
    let mut ends = [edge.from, edge.to].map(name_of_vertex);
    if edge.one_way {
        return format!("link {}", ends.join(" -> "));
    }
    // With the shorter name first, numbers are in rising order and come before switches.
    ends.sort_by_key(|end| (end.len(), end.clone()));
    format!("link {}", ends.join(" -- "))
}

/// Joins absent ranks into the longest ranges, however the schedule has split them up.
fn canonical_faults(topology: &Topology) -> Vec<Fault> {
    let mut faults = topology.faults().to_vec();
    faults.retain(|fault| !matches!(fault, Fault::Absent { .. }));
    for rank in (0..topology.ranks()).map(Rank) {
        if !topology.is_absent(rank) {
            continue;
        }
        match faults.last_mut() {
            Some(Fault::Absent { last, .. }) if last.0 + 1 == rank.0 => *last = rank,
            _ => faults.push(Fault::Absent {
                first: rank,
                last: rank,
            }),
        }
    }
    faults
}

/// Spells a fault as a source does.
fn spell_fault(fault: &Fault) -> String {
    match fault {
        Fault::Down { between: [a, b] } => format!("down({}, {})", a.min(b).0, a.max(b).0),
        Fault::PortDown { first, last, axis } => {
            format!(
                "down({}, axis = {})",
                spell_ranks(*first, *last),
                word(axis)
            )
        }
        Fault::Absent { first, last } => format!("absent({})", spell_ranks(*first, *last)),
        Fault::Slow {
            first,
            last,
            axis,
            factor,
        } => {
            let ranks = spell_ranks(*first, *last);
            format!("slow({ranks}, axis = {}, factor = {factor})", word(axis))
        }
    }
}

fn spell_ranks(first: Rank, last: Rank) -> String {
    if first == last {
        first.0.to_string()
    } else {
        format!("{} .. {}", first.0, last.0)
    }
}
