//! Lists all links of a small machine as a plain directed graph, for flows and shortest paths.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    layer::{Layer, last_switched},
    links::Direction,
    route::{Leg, Link, Route},
    spec::Scope,
    validated::Topology,
};
use crate::Rank;

/// Every vertex forwards, so the network can carry all that the machine can, and perhaps more. That
/// makes it fit for lower bounds on time. Its first vertices are the ranks.
pub struct Network {
    pub vertices: usize,
    pub arcs: Vec<Arc>,
}

#[derive(Clone, Copy)]
pub struct Arc {
    pub from: usize,
    pub to: usize,
    /// It is in bytes per second, and infinite on the way from a rank to its chip's links.
    pub bandwidth: f64,
    /// It is in seconds. A hop through switches has all its latency on the way in.
    pub latency: f64,
    /// This is `None` where the bandwidth is infinite.
    pub link: Option<Link>,
}

impl Network {
    /// Returns `None` if the machine has more than `max_links` links or ranks.
    pub fn new(topology: &Topology, max_links: usize) -> Option<Network> {
        let links: f64 = topology.layers().iter().map(Layer::link_count).sum();
        if links.max(topology.ranks().into()) > max_links as f64 {
            return None;
        }
        let mut builder = Builder {
            layers: topology.layers(),
            numbers: FxHashMap::default(),
            arcs: vec![],
        };
        builder.add_ranks(topology);
        for (axis, layer) in topology.layers().iter().enumerate() {
            if layer.axis.wiring.is_switched() {
                builder.add_ports(axis);
            } else {
                builder.add_links(axis);
            }
        }
        Some(Network {
            vertices: builder.numbers.len(),
            arcs: builder.arcs,
        })
    }

    pub fn reversed(&self) -> Network {
        let reverse = |arc: &Arc| Arc {
            from: arc.to,
            to: arc.from,
            ..*arc
        };
        Network {
            vertices: self.vertices,
            arcs: self.arcs.iter().map(reverse).collect(),
        }
    }
}

/// A chip or a port has one vertex for each direction. With a single vertex, the ranks that share
/// it would reach each other through it at no cost.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Vertex {
    Rank(Rank),
    Chip {
        first: Rank,
        direction: Direction,
    },
    Port {
        axis: usize,
        port: u32,
        direction: Direction,
    },
    Switch {
        axis: usize,
        instance: Rank,
        /// This tells the switches of a graph apart.
        number: u32,
    },
}

struct Builder<'a> {
    layers: &'a [Layer],
    numbers: FxHashMap<Vertex, usize>,
    arcs: Vec<Arc>,
}

impl Builder<'_> {
    fn add_ranks(&mut self, topology: &Topology) {
        let ranks = (0..topology.ranks()).map(Rank);
        for rank in ranks.clone() {
            self.number(Vertex::Rank(rank));
        }
        if topology.width(Scope::Chip) == 1 {
            return;
        }
        for rank in ranks {
            let first = topology.chip(rank);
            let chip = |direction| Vertex::Chip { first, direction };
            self.join_freely(Vertex::Rank(rank), chip(Direction::Out));
            self.join_freely(chip(Direction::In), Vertex::Rank(rank));
        }
    }

    /// Adds the ports of a switch, or the uplinks of a spine.
    fn add_ports(&mut self, axis: usize) {
        let layer = &self.layers[axis];
        let mut added_ports = FxHashSet::default();
        for site in layer.sites() {
            let port_out = self.port_vertex(axis, site, Direction::Out);
            let port_in = self.port_vertex(axis, site, Direction::In);
            if layer.below().is_none() {
                self.join_freely(site_vertex(layer, site, Direction::Out), port_out);
                self.join_freely(port_in, site_vertex(layer, site, Direction::In));
            }
            if !layer.is_port_dead(site) && added_ports.insert(layer.port(site)) {
                let switch = self.switch_vertex(axis, site);
                let latency = layer.axis.latency.seconds();
                let leg = |direction| layer.port_leg(site, direction);
                self.join(port_out, switch, leg(Direction::Out), latency);
                self.join(switch, port_in, leg(Direction::In), 0.0);
            }
        }
    }

    /// A spine's uplink starts at the switch below it.
    fn port_vertex(&self, axis: usize, site: Rank, direction: Direction) -> Vertex {
        let layer = &self.layers[axis];
        if layer.below().is_some() {
            return self.switch_vertex(last_switched(&self.layers[..axis]), site);
        }
        Vertex::Port {
            axis,
            port: layer.port(site),
            direction,
        }
    }

    fn switch_vertex(&self, axis: usize, site: Rank) -> Vertex {
        Vertex::Switch {
            axis,
            instance: self.layers[axis].instance(site),
            number: 0,
        }
    }

    /// Adds the links of a ring, a line, a full axis or a graph.
    fn add_links(&mut self, axis: usize) {
        let layer = &self.layers[axis];
        for site in layer.sites() {
            let Some(graph) = layer.graph() else {
                for next in layer.neighbours(site) {
                    let ends = [site, next].map(|end| layer.coordinate(end));
                    self.add_link(axis, site, ends, layer.direct_link(site, next));
                }
                continue;
            };
            if layer.instance(site) == site {
                for arc in graph.arcs() {
                    let link = layer.graph_link(site, arc.from, arc.to);
                    self.add_link(axis, site, [arc.from, arc.to], link);
                }
            }
        }
    }

    /// The ends are coordinates or a graph's switches, in the instance that `site` is on. `link` is
    /// `None` if it is down.
    fn add_link(&mut self, axis: usize, site: Rank, [from, to]: [u32; 2], link: Option<Route>) {
        let Some(link) = link else {
            return;
        };
        let layer = &self.layers[axis];
        let is_switch = |number| number >= layer.axis.size;
        let vertex = |number, direction| {
            if is_switch(number) {
                Vertex::Switch {
                    axis,
                    instance: site,
                    number,
                }
            } else {
                site_vertex(layer, layer.moved(site, number), direction)
            }
        };
        let latency = if is_switch(from) { 0.0 } else { link.latency };
        let sender = vertex(from, Direction::Out);
        let receiver = vertex(to, Direction::In);
        self.join(sender, receiver, link.legs[0], latency);
    }

    fn join(&mut self, from: Vertex, to: Vertex, leg: Leg, latency: f64) {
        let arc = Arc {
            from: self.number(from),
            to: self.number(to),
            bandwidth: leg.bandwidth,
            latency,
            link: Some(leg.link),
        };
        self.arcs.push(arc);
    }

    fn join_freely(&mut self, from: Vertex, to: Vertex) {
        let arc = Arc {
            from: self.number(from),
            to: self.number(to),
            bandwidth: f64::INFINITY,
            latency: 0.0,
            link: None,
        };
        self.arcs.push(arc);
    }

    /// Vertices are numbered in the order in which they are first met.
    fn number(&mut self, vertex: Vertex) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(vertex).or_insert(next)
    }
}

fn site_vertex(layer: &Layer, site: Rank, direction: Direction) -> Vertex {
    if layer.unit() == 1 {
        return Vertex::Rank(site);
    }
    Vertex::Chip {
        first: site,
        direction,
    }
}
