//! Finds the single hops that one axis offers between the members of a group.

use itertools::Itertools;
use kanga_ir::{
    Rank,
    topology::{Edge, Layer, Wiring},
};
use rustc_hash::FxHashMap;

use super::digraph::{Components, Digraph, Forwarders};

pub(super) struct AxisLinks<'a> {
    layer: &'a Layer,
    /// For a `graph` axis, this lists each edge that touches a position under its lower end.
    edges_by_position: FxHashMap<u32, Vec<&'a Edge>>,
    /// For a `graph` axis, these are the components that its switches make among themselves.
    switches: Components,
}

#[derive(Clone, Copy)]
struct Member {
    /// The members of one instance of the axis, such as one ring of a torus, have the same value.
    instance: Rank,
    site: Rank,
    vertex: u32,
}

impl<'a> AxisLinks<'a> {
    pub fn new(layer: &'a Layer) -> AxisLinks<'a> {
        let mut links = AxisLinks {
            layer,
            edges_by_position: FxHashMap::default(),
            switches: Components::default(),
        };
        if let Wiring::Graph { switches, edges } = &layer.axis.wiring {
            let first_switch = layer.axis.size;
            let mut switch_graph = Digraph::new(switches.len());
            for edge in edges {
                let lower_end = edge.from.min(edge.to);
                if lower_end < first_switch {
                    links
                        .edges_by_position
                        .entry(lower_end)
                        .or_default()
                        .push(edge);
                } else {
                    switch_graph.add_link(
                        edge.from - first_switch,
                        edge.to - first_switch,
                        edge.one_way,
                    );
                }
            }
            links.switches = switch_graph.into_components();
        }
        links
    }

    pub fn is_routed(&self) -> bool {
        self.layer.axis.routed
    }

    /// Adds the hops between `ranks`, which must be sorted and be the first vertices of `graph`.
    pub fn add_to(&self, graph: &mut Digraph, ranks: &[Rank]) {
        let mut members = Vec::with_capacity(ranks.len());
        for (vertex, &rank) in (0..).zip(ranks) {
            let site = self.layer.site(rank);
            if !self.layer.is_attached(site) {
                continue;
            }
            members.push(Member {
                instance: self.layer.instance(site),
                site,
                vertex,
            });
        }
        members.sort_by_key(|member| member.instance);
        for members in members.chunk_by(|left, right| left.instance == right.instance) {
            if members.len() < 2 {
                continue;
            }
            match self.layer.axis.wiring {
                Wiring::Graph { .. } => self.link_listed_edges(graph, members),
                Wiring::Ring | Wiring::Line => self.link_neighbours(graph, members),
                Wiring::Switch { .. } | Wiring::Spine { .. } | Wiring::Full => {
                    self.link_all_pairs(graph, members)
                }
            }
        }
    }

    fn link_neighbours(&self, graph: &mut Digraph, members: &[Member]) {
        for (member, next) in members.iter().circular_tuple_windows() {
            let are_adjacent = self.layer.distance(member.site, next.site) == 1;
            if are_adjacent && !self.layer.is_down(member.site, next.site) {
                graph.merge(member.vertex, next.vertex);
            }
        }
    }

    /// This is a search over the complement of the links that are down. A member stays unreached
    /// only once for each such link, so the time is linear although all pairs are linked.
    fn link_all_pairs(&self, graph: &mut Digraph, members: &[Member]) {
        let mut unreached = members.to_vec();
        let mut frontier = vec![];
        while let Some(member) = frontier.pop().or_else(|| unreached.pop()) {
            let is_linked = |other: &mut Member| !self.layer.is_down(member.site, other.site);
            for other in unreached.extract_if(.., is_linked) {
                graph.merge(member.vertex, other.vertex);
                frontier.push(other);
            }
        }
    }

    fn link_listed_edges(&self, graph: &mut Digraph, members: &[Member]) {
        let mut switches = Forwarders::new(&self.switches);
        for member in members {
            let position = self.layer.coordinate(member.site);
            for edge in self.edges_by_position.get(&position).into_iter().flatten() {
                let far_end = edge.from.max(edge.to);
                let far_vertex = if let Some(switch) = far_end.checked_sub(self.layer.axis.size) {
                    switches.vertex_for(graph, switch)
                } else if let Some(peer) = self.linked_peer(members, member, far_end) {
                    peer.vertex
                } else {
                    continue;
                };
                if edge.from == position {
                    graph.add_link(member.vertex, far_vertex, edge.one_way);
                } else {
                    graph.add_link(far_vertex, member.vertex, edge.one_way);
                }
            }
        }
    }

    /// Returns the member at `position`, if there is one and the link to it is not down.
    fn linked_peer(&self, members: &[Member], from: &Member, position: u32) -> Option<Member> {
        let site = self.layer.moved(from.site, position);
        let index = members
            .binary_search_by_key(&site, |member| member.site)
            .ok()?;
        if self.layer.is_down(from.site, site) {
            return None;
        }
        Some(members[index])
    }
}
