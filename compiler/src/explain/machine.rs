//! Reports the machine as it was understood, so that a wrong unit or count shows at a glance.

use itertools::Itertools;
use kanga_ir::{
    Protocol, Rank, Topology,
    topology::{Fault, Layer, Scope, Wiring},
};
use kanga_support::figures::{counted, four_digits, rate};

use super::report::{AxisReport, MachineReport, microseconds};

pub fn report_machine(topology: &Topology) -> MachineReport {
    let mut spec = topology.spec();
    spec.faults.clear();
    let healthy = &Topology::new(spec).expect("only faults were taken away");
    let ranks = topology.ranks();
    MachineReport {
        name: topology.name().into(),
        chips: ranks / topology.width(Scope::Chip),
        nodes: ranks / topology.width(Scope::Node),
        absent: ranks - topology.present().len() as u32,
        startup_us: microseconds(topology.startup()),
        launch_us: microseconds(topology.launch()),
        axes: healthy.layers().iter().map(report_axis).collect(),
        chip_bandwidth: chip_bandwidth(healthy),
        node_bandwidth: node_bandwidth(healthy),
        faults: topology
            .faults()
            .iter()
            .map(|fault| fault_in_words(topology, fault))
            .collect(),
    }
}

fn chip_bandwidth(topology: &Topology) -> f64 {
    let mut total = 0.0;
    for layer in topology.layers() {
        if layer.axis.size > 1 && layer.axis.scope == Scope::Node && layer.below().is_none() {
            total += best_capacity(layer);
        }
    }
    total
}

fn node_bandwidth(topology: &Topology) -> f64 {
    let chips = (0..topology.width(Scope::Node)).step_by(topology.width(Scope::Chip) as usize);
    let mut total = 0.0;
    for layer in topology.layers() {
        // A spine above the network's own switch adds no way out of a node.
        let starts_at_the_node = layer.below().is_none_or(|it| it.axis.scope <= Scope::Node);
        if layer.axis.size > 1 && layer.axis.scope > Scope::Node && starts_at_the_node {
            let ports = chips.clone().map(Rank).unique_by(|&site| layer.port(site));
            total += ports.map(|site| layer.capacity(site, false)).sum::<f64>();
        }
    }
    total
}

fn best_capacity(layer: &Layer) -> f64 {
    let tried = match layer.axis.wiring {
        Wiring::Graph { .. } => layer.axis.size,
        // The second site of a line has both neighbours.
        _ => layer.axis.size.min(2),
    };
    let sites = (0..tried).map(|coordinate| layer.moved(Rank(0), coordinate));
    sites
        .map(|it| layer.capacity(it, false))
        .fold(0.0, f64::max)
}

fn report_axis(layer: &Layer) -> AxisReport {
    let axis = &layer.axis;
    let second_site = Rank(layer.unit());
    AxisReport {
        name: axis.name.clone(),
        scope: axis.scope,
        size: axis.size,
        wiring: axis.wiring.to_string(),
        bandwidth: best_capacity(layer),
        shares_ports: layer.below().is_none() && layer.port(second_site) == 0,
        latency_us: microseconds(axis.latency.seconds()),
        remarks: remarks(layer),
    }
}

fn remarks(layer: &Layer) -> Vec<String> {
    let axis = &layer.axis;
    let mut remarks = vec![];
    match &axis.wiring {
        &Wiring::Switch { ports, rails } => {
            if let Some(ports) = ports {
                remarks.push(format!("{} to a node", counted(ports.into(), "port")));
            }
            if rails {
                remarks.push("rails".into());
            }
        }
        Wiring::Spine { oversubscription } => {
            remarks.push(format!(
                "oversubscribed {}×",
                four_digits(*oversubscription)
            ));
        }
        Wiring::Graph { edges, .. } => {
            let links = edges.iter().map(|edge| u64::from(edge.links)).sum();
            remarks.push(counted(links, "link"));
        }
        Wiring::Full | Wiring::Ring | Wiring::Line => {
            remarks.push(format!("{} a link", axis.bandwidth));
        }
    }
    if axis.routed {
        remarks.push("routed".into());
    }
    if !axis.peer {
        remarks.push("no peer access".into());
    }
    if !axis.terms.message.is_zero() {
        remarks.push(format!("{} a message", axis.terms.message));
    }
    let protocols = [Protocol::Ll, Protocol::Ll128].into_iter();
    let offered = protocols
        .filter(|&it| layer.charges.offers(it))
        .join(" and ");
    if !offered.is_empty() {
        remarks.push(format!("offers {offered}"));
    }
    if axis.terms.reduces {
        remarks.push("reduces".into());
    }
    remarks
}

fn fault_in_words(topology: &Topology, fault: &Fault) -> String {
    match *fault {
        Fault::Down { between: [a, b] } => format!("down: the link between {a} and {b}"),
        Fault::PortDown {
            first,
            last,
            ref axis,
        } => {
            let ports = if first == last { "port" } else { "ports" };
            let ranks = Rank::range_in_words(first, last);
            format!("down: the {ports} of {ranks} on {axis}")
        }
        Fault::Slow {
            first,
            last,
            ref axis,
            factor,
        } => {
            let ranks = Rank::range_in_words(first, last);
            let mut text = format!(
                "slow: {ranks} on {axis}, at {}× its bandwidth",
                four_digits(factor)
            );
            let mut layers = topology.layers().iter();
            if let Some(layer) = layers.find(|layer| layer.axis.name == *axis)
                && layer.axis.bandwidth.0 > 0
            {
                text += &format!(
                    ", which is {}",
                    rate(factor * layer.axis.bandwidth.0 as f64)
                );
            }
            text
        }
        Fault::Absent { first, last } => format!("absent: {}", Rank::range_in_words(first, last)),
    }
}
