//! Works out the cluster as it would be without its faults, and which node each host is.

use kanga_ir::{
    Rank, Topology,
    topology::{
        Axis, Fault, Scope, TopologySpec, Wiring,
        source::{Annotations, AxisComments},
    },
    units::Bandwidth,
};

use super::{inputs::Inputs, node};
use crate::{
    calibrate::round_to_digits,
    diagnose::{
        comparison::Comparison,
        hosts::Host,
        model::{self, Trial},
        partition::Partition,
    },
};

/// The search for a link's bandwidth starts at these bytes per second, which no link reaches.
const MOST_BANDWIDTH: f64 = 1e13;

pub struct Machine {
    pub topology: Topology,
    /// Each host, and the number of its node. Those rise.
    pub nodes: Vec<(Host, u32)>,
    pub annotations: Annotations,
}

impl Machine {
    pub fn infer(inputs: &Inputs) -> Option<Machine> {
        let hosts = inputs.slowdowns.host_order(&inputs.evidence.hosts);
        if hosts.is_empty() {
            return None;
        }
        let partition = inputs.slowdowns.partitions.first();
        let mut draft = match inputs.given {
            Some(given) if has_place_for(given, hosts.len(), partition) => {
                return Some(Machine::as_given(given, hosts));
            }
            Some(given) => Draft::with_nodes_of(given, inputs, hosts.len()),
            None => Draft::with_typical_nodes(inputs, hosts.len())?,
        };
        let nodes = match partition {
            Some(partition) => draft.split_network(partition, &hosts),
            None => hosts.into_iter().zip(0..).collect(),
        };
        Some(Machine {
            topology: Topology::new(draft.spec).ok()?,
            nodes,
            annotations: draft.annotations,
        })
    }

    fn as_given(given: &Topology, hosts: Vec<Host>) -> Machine {
        Machine {
            topology: given.clone(),
            nodes: hosts.into_iter().zip(model::present_nodes(given)).collect(),
            annotations: Annotations::default(),
        }
    }

    /// Returns the first and the last rank of a host.
    pub fn ranks_of(&self, host: Host) -> [Rank; 2] {
        let found = self.nodes.iter().find(|&&(other, _)| other == host);
        let &(_, node) = found.expect("every host has a node");
        let width = self.topology.width(Scope::Node);
        [Rank(node * width), Rank((node + 1) * width - 1)]
    }
}

/// A single switch is easily made again to suit the hosts. Any other network is kept if they fit.
fn has_place_for(given: &Topology, host_count: usize, partition: Option<&Partition>) -> bool {
    let node_count = model::present_nodes(given).len();
    if model::has_flat_network(given) {
        node_count == host_count && partition.is_none()
    } else {
        node_count >= host_count
    }
}

/// A machine whose last axis is the network's switch, until that is split.
struct Draft {
    spec: TopologySpec,
    annotations: Annotations,
}

impl Draft {
    fn with_nodes_of(given: &Topology, inputs: &Inputs, host_count: usize) -> Draft {
        let mut spec = given.spec();
        let is_network_switch = |axis: &&Axis| {
            axis.scope == Scope::Cluster && matches!(axis.wiring, Wiring::Switch { .. })
        };
        let network = spec.axes.iter().find(is_network_switch).cloned();
        spec.axes.retain(|axis| axis.scope <= Scope::Node);
        spec.faults.clear();
        let mut draft = Draft::new(spec, network.clone(), host_count);
        draft.annotations.heading.push(
            "The nodes are those of your topology. The network is made to suit the hosts in the \
             logs, and your own faults are left out."
                .into(),
        );
        if network.is_none() && host_count > 1 {
            draft.fit_bandwidth(draft.spec.axes.len() - 1, inputs.of_network());
        }
        draft
    }

    fn with_typical_nodes(inputs: &Inputs, host_count: usize) -> Option<Draft> {
        let mut draft = Draft::new(node::typical_node(inputs.evidence)?, None, host_count);
        draft.fit_bandwidth(0, inputs.of_node());
        draft.fit_bandwidth(1, inputs.of_network());
        Some(draft)
    }

    fn new(mut spec: TopologySpec, network: Option<Axis>, host_count: usize) -> Draft {
        let mut network = network.unwrap_or_else(|| node::typical_network(&spec));
        network.size = host_count as u32;
        spec.axes.push(network);
        let annotations = Annotations {
            axes: vec![AxisComments::default(); spec.axes.len()],
            ..Annotations::default()
        };
        Draft { spec, annotations }
    }

    /// Gives an axis the bandwidth at which the model takes as long as healthy hosts did.
    fn fit_bandwidth(&mut self, axis: usize, comparison: Option<&Comparison>) {
        let with_bandwidth = |factor: f64| {
            let mut spec = self.spec.clone();
            let bandwidth = round_to_digits(factor * MOST_BANDWIDTH, 4);
            spec.axes[axis].bandwidth = Bandwidth(bandwidth as u64);
            spec
        };
        let trial = comparison.and_then(|it| self.trial(it, &[]));
        let factor = trial.and_then(|trial| trial.solve(1.0, &with_bandwidth));
        self.annotations.axes[axis].above = match (comparison, factor) {
            (Some(comparison), Some(factor)) => {
                self.spec = with_bandwidth(factor);
                format!(
                    "The bandwidth gives the healthy time of {}. The rest is assumed.",
                    comparison.title()
                )
            }
            _ => "All these figures are assumed, because the logs do not show them.".into(),
        };
    }

    /// Gives each group a switch under a spine, and returns the node of each host. A host of no
    /// group goes where there is most room.
    fn split_network(&mut self, partition: &Partition, hosts: &[Host]) -> Vec<(Host, u32)> {
        let mut groups = partition.groups.clone();
        for &host in &hosts[partition.host_count()..] {
            let smallest = groups.iter_mut().min_by_key(|group| group.len());
            smallest.expect("a partition has groups").push(host);
        }
        let group_size = groups.iter().map(Vec::len).max().unwrap_or(1) as u32;
        let (network, inner_axes) = self.spec.axes.split_last_mut().expect("it has a network");
        network.size = group_size;
        let node_width: u32 = inner_axes.iter().map(|axis| axis.size).product();
        let spine_name = format!("{}_group", network.name);

        let mut nodes = vec![];
        for (group, index) in groups.iter().zip(0..) {
            nodes.extend(group.iter().copied().zip(index * group_size..));
            let first_empty = index * group_size + group.len() as u32;
            let end = (index + 1) * group_size;
            if first_empty < end {
                self.spec.faults.push(Fault::Absent {
                    first: Rank(first_empty * node_width),
                    last: Rank(end * node_width - 1),
                });
            }
        }
        if !self.spec.faults.is_empty() {
            self.annotations.above_faults = "All groups must have one size, so the smaller ones \
                end in ranks that are absent."
                .into();
        }
        let spine = Axis::new(&spine_name, Scope::Cluster, groups.len() as u32, spine(1.0));
        self.spec.axes.push(spine);
        self.fit_spine(partition, groups[0].len());
        nodes
    }

    /// `stranger` counts the nodes before the first one of the second group.
    fn fit_spine(&mut self, partition: &Partition, stranger: usize) {
        let with_uplink = |factor: f64| {
            let mut spec = self.spec.clone();
            let last = spec.axes.len() - 1;
            spec.axes[last].wiring = spine(round_to_digits(1.0 / factor, 3));
            spec
        };
        let slowdown = partition.slowness.exp();
        let trial = self.trial(partition.comparison, &[0, stranger]);
        let factor = trial.and_then(|trial| trial.solve(1.0 / slowdown, &with_uplink));
        self.spec = with_uplink(factor.unwrap_or(1.0 / slowdown));
        self.annotations.axes.push(AxisComments {
            above: "An uplink has the bandwidth that one pair got between groups. That is the \
                least that it can have: to learn whether it has more, run many such pairs at once."
                .into(),
            ..AxisComments::default()
        });
    }

    fn trial(&self, comparison: &Comparison, nodes: &[usize]) -> Option<Trial> {
        let topology = Topology::new(self.spec.clone()).ok()?;
        Trial::new(&topology, &comparison.setup, nodes, &comparison.healthy).ok()
    }
}

fn spine(oversubscription: f64) -> Wiring {
    Wiring::Spine { oversubscription }
}
