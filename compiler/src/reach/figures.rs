//! The figures of each axis that a group extends along. They leave the faults out.

use itertools::Itertools;
use kanga_ir::{
    Protocol, Rank, Topology,
    topology::{Layer, Scope, Wiring},
};

use crate::{machine::extends_along, outline::Subgroup};

pub struct AxisFigures<'a> {
    pub layer: &'a Layer,
    /// The group has members at this many coordinates.
    pub extent: usize,
    /// The seconds of one hop, under the protocol of middle sizes if the axis offers that.
    pub latency: f64,
    pub message: f64,
    /// The bytes per second of one link or port.
    pub link_bandwidth: f64,
    /// The bytes per second of all links that leave a site.
    pub capacity: f64,
    /// The hops between the two members that are farthest apart on this axis.
    pub diameter: f64,
    pub mean_hops: f64,
    pub fewest_hops: f64,
    /// This many members of all groups that run at once share a site or a port.
    pub sharers: f64,
    /// This many of them belong to the group itself.
    pub own_sharers: f64,
}

impl<'a> AxisFigures<'a> {
    /// `group` is one of `all`, which run at once.
    pub fn all_of(topology: &'a Topology, group: &Subgroup, all: &[Subgroup]) -> Vec<Self> {
        let layers = topology.layers().iter();
        let layers = layers.filter(|layer| extends_along(layer, &group.seats));
        layers.map(|it| AxisFigures::new(it, group, all)).collect()
    }

    fn new(layer: &'a Layer, group: &Subgroup, all: &[Subgroup]) -> Self {
        let first = group.seats[0];
        let along_axis = group.seats.iter().unique_by(|&&it| layer.coordinate(it));
        let distances = along_axis.map(|&seat| f64::from(layer.distance(first, seat)));
        let distances = distances.collect_vec();
        let extent = distances.len();
        let capacity = capacity_at(layer, group.members[0]);
        let crossing = all.iter().filter(|it| extends_along(layer, &it.seats));
        let mut figures = AxisFigures {
            layer,
            extent,
            latency: layer.axis.latency.seconds(),
            message: layer.charges.message,
            link_bandwidth: capacity,
            capacity,
            diameter: distances.iter().copied().fold(1.0, f64::max),
            mean_hops: distances.iter().sum::<f64>() / (extent - 1) as f64,
            fewest_hops: distances[1..].iter().copied().fold(f64::INFINITY, f64::min),
            sharers: most_on_one_port(layer, crossing.clone().flat_map(|it| &it.members)),
            own_sharers: most_on_one_port(layer, &group.members),
        };
        if !layer.axis.wiring.is_switched() {
            figures.measure_links(layer.site(group.members[0]), &group.members);
        }
        // A spine is reached through the switches below it, even if the group has no other use for them.
        let below = layer.and_those_below().skip(1);
        for switch in below.take_while(|it| !extends_along(it, &group.seats)) {
            figures.latency += switch.axis.latency.seconds();
            figures.message = figures.message.max(switch.charges.message);
            let sharers = most_on_one_port(switch, crossing.clone().flat_map(|it| &it.members));
            let port = capacity_at(switch, group.members[0]);
            figures.capacity = figures.capacity.min(port * figures.sharers / sharers);
            figures.link_bandwidth = figures.capacity;
        }
        if layer.charges.offers(Protocol::Ll128) {
            figures.latency = layer.charges.under(Protocol::Ll128, figures.latency);
        }
        figures
    }

    /// The links of a graph each have their own figures, so those that leave one site stand for all.
    fn measure_links(&mut self, site: Rank, members: &[Rank]) {
        const MAX_MEASURED_LINKS: usize = 64;
        let neighbours = self.layer.neighbours(site);
        let measured = neighbours.iter().take(MAX_MEASURED_LINKS);
        for hop in measured.filter_map(|&other| self.layer.hop(site, other)) {
            self.latency = self.latency.max(hop.latency);
            self.link_bandwidth = self.link_bandwidth.min(hop.width);
        }
        if let Wiring::Graph { .. } = self.layer.axis.wiring {
            // A mesh loads an irregular graph unevenly, as if its routes were at least two hops long.
            if !self.layer.joins_all(members) {
                let degree = neighbours.len().max(2) as f64;
                self.diameter = (self.extent as f64).log(degree).ceil().max(1.0);
            }
            self.mean_hops = self.diameter.max(2.0);
        }
    }

    pub fn is_switched(&self) -> bool {
        self.layer.axis.wiring.is_switched()
    }

    pub fn is_on_chip(&self) -> bool {
        self.layer.axis.scope == Scope::Chip
    }

    /// This many groups share a site or a port.
    pub fn sharing_groups(&self) -> f64 {
        self.sharers / self.own_sharers
    }
}

/// The member stands for its whole group, whose other ports work even if its own is dead.
fn capacity_at(layer: &Layer, member: Rank) -> f64 {
    let site = layer.site(member);
    if layer.is_port_dead(site) {
        layer.rated_port_bandwidth(site)
    } else {
        layer.capacity(site, false)
    }
}

fn most_on_one_port<'r>(layer: &Layer, ranks: impl IntoIterator<Item = &'r Rank>) -> f64 {
    let ports = ranks.into_iter().map(|&it| layer.port(layer.site(it)));
    let counts = ports.sorted_unstable().dedup_with_count();
    counts.map(|(count, _)| count).max().unwrap_or(1) as f64
}
