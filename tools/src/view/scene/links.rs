//! Lists the links of one axis, which a topology otherwise only computes on demand.

use itertools::Itertools;
use kanga_ir::{
    Rank, Topology,
    topology::{Edge, Layer, Link, Network, Wiring},
};

/// One direction of a link.
pub struct DirectedLink {
    /// A site on the same copy of the axis as the link. For a port, it is a site that uses the port.
    pub site: Rank,
    pub ends: LinkEnds,
    /// This is `None` if the link is down.
    pub link: Option<Link>,
}

#[derive(Clone, Copy)]
pub enum LinkEnds {
    /// The link joins its site to a switch or spine.
    Port,
    /// The link joins two coordinates of the axis. The switches of a graph follow the coordinates.
    Direct { from: u32, to: u32 },
}

pub fn of_axis(topology: &Topology, network: &Network, axis: usize) -> Vec<DirectedLink> {
    match &topology.layers()[axis].axis.wiring {
        Wiring::Switch { .. } | Wiring::Spine { .. } => of_ports(topology, axis),
        Wiring::Full | Wiring::Ring | Wiring::Line => between_neighbours(topology, axis),
        Wiring::Graph { edges, .. } => of_graph(topology, network, axis, edges),
    }
}

/// Returns the ports of the first cell that `layer` joins, in rising order. All cells are alike.
pub fn ports_of_cell(layer: &Layer) -> Vec<u32> {
    let ports = sites(layer, layer.stride).map(|site| layer.port(site));
    ports.sorted().dedup().collect()
}

/// Returns the sites of `layer` among the first `ranks` ranks.
fn sites(layer: &Layer, ranks: u32) -> impl Iterator<Item = Rank> {
    (0..ranks).step_by(layer.unit() as usize).map(Rank)
}

/// A site's port is found as the first link of a hop from it, and the last link of the hop back.
fn of_ports(topology: &Topology, axis: usize) -> Vec<DirectedLink> {
    let layer = &topology.layers()[axis];
    let mut links = vec![];
    for site in sites(layer, topology.ranks()) {
        // A switch has very many neighbours, so they are listed only where no next cell will do.
        let next = layer.moved(site, (layer.coordinate(site) + 1) % layer.axis.size);
        let peers = if next != site && layer.is_attached(next) {
            vec![next]
        } else {
            layer.neighbours(site)
        };
        let port_towards = |peer| {
            let outwards = *links_of_hop(topology, axis, site, peer).first()?;
            let inwards = *links_of_hop(topology, axis, peer, site).last()?;
            Some([outwards, inwards])
        };
        if let Some(directions) = peers.into_iter().find_map(port_towards) {
            links.extend(directions.map(|link| DirectedLink {
                site,
                ends: LinkEnds::Port,
                link: Some(link),
            }));
        }
    }
    links
}

fn between_neighbours(topology: &Topology, axis: usize) -> Vec<DirectedLink> {
    let layer = &topology.layers()[axis];
    let mut links = vec![];
    for site in sites(layer, topology.ranks()) {
        for neighbour in layer.neighbours(site) {
            let from = layer.coordinate(site);
            let to = layer.coordinate(neighbour);
            links.push(DirectedLink {
                site,
                ends: LinkEnds::Direct { from, to },
                link: links_of_hop(topology, axis, site, neighbour)
                    .first()
                    .copied(),
            });
        }
    }
    links
}

/// No hop consists of just one link to a graph's switch, so the ids come from `network`.
///
/// It lists the links that are up, copy by copy, and within a copy in the order of their ends.
fn of_graph(
    topology: &Topology,
    network: &Network,
    axis: usize,
    edges: &[Edge],
) -> Vec<DirectedLink> {
    let layer = &topology.layers()[axis];
    let all_ids = network.arcs.iter().filter_map(|arc| arc.link);
    let mut ids = all_ids.filter(|&link| topology.axis_of(link) == axis);
    let arcs = edges
        .iter()
        .flat_map(Edge::directions)
        .sorted()
        .collect_vec();

    let mut links = vec![];
    for site in sites(layer, topology.ranks()) {
        let is_first_of_copy = layer.instance(site) == site;
        if !is_first_of_copy {
            continue;
        }
        for &(from, to) in &arcs {
            let joins_sites = from.max(to) < layer.axis.size;
            let is_down =
                joins_sites && layer.is_down(layer.moved(site, from), layer.moved(site, to));
            links.push(DirectedLink {
                site,
                ends: LinkEnds::Direct { from, to },
                link: if is_down { None } else { ids.next() },
            });
        }
    }
    links
}

/// Returns the links of this axis that one hop crosses. There are none if there is no such hop.
fn links_of_hop(topology: &Topology, axis: usize, from: Rank, to: Rank) -> Vec<Link> {
    let Some(hop) = topology.layers()[axis].hop(from, to) else {
        return vec![];
    };
    let links = hop.legs.iter().map(|leg| leg.link);
    links
        .filter(|&link| topology.axis_of(link) == axis)
        .collect()
}

impl DirectedLink {
    /// Returns the sites that the link is attached to. A switch is no site.
    pub fn sites(&self, layer: &Layer) -> impl Iterator<Item = Rank> {
        let site_at = |vertex| (vertex < layer.axis.size).then(|| layer.moved(self.site, vertex));
        let ends = match self.ends {
            LinkEnds::Port => [Some(self.site), None],
            LinkEnds::Direct { from, to } => [site_at(from), site_at(to)],
        };
        ends.into_iter().flatten()
    }
}
