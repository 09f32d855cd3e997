//! Which sites are one hop apart on a layer, and which links that hop crosses.

use itertools::Itertools;

use super::{
    graph::Graph,
    layer::Layer,
    links::Direction,
    paths::{self, Latencies},
    route::Route,
    spec::Wiring,
};
use crate::Rank;

impl Layer {
    /// Returns the hop on this axis between two different sites, if there is one.
    pub fn hop(&self, from: Rank, to: Rank) -> Option<Route> {
        if self.instance(from) != self.instance(to) {
            return None;
        }
        match self.axis.wiring {
            Wiring::Switch { .. } => self.through_switch(from, to),
            Wiring::Spine { .. } => {
                // Traffic between two sites of one switch never goes up to the spine.
                let below = self.below()?;
                if below.instance(from) == below.instance(to) {
                    return None;
                }
                self.through_switch(from, to)
            }
            Wiring::Graph { .. } => self.graph_hop(self.graph()?, from, to),
            Wiring::Full | Wiring::Ring | Wiring::Line => self.direct_link(from, to),
        }
    }

    /// Whether it is plain from the wiring that the sites of `ranks` are all one hop apart, on this
    /// axis or, for a spine, below it. They may be so even if this returns false.
    pub fn joins_all(&self, ranks: &[Rank]) -> bool {
        let sites = || ranks.iter().map(|&rank| self.site(rank));
        let joins_every_pair = match (self.graph(), &self.axis.wiring) {
            (Some(graph), _) => graph.share_a_fabric(sites().map(|site| self.coordinate(site))),
            (None, Wiring::Full) => self.down.is_empty(),
            (None, _) if self.has_detached_sites() => sites().all(|site| self.is_attached(site)),
            (None, wiring) => wiring.is_switched(),
        };
        joins_every_pair && sites().map(|site| self.instance(site)).all_equal()
    }

    /// Returns the other sites that may be one hop from `site`. [`Layer::hop`] has the last word.
    pub fn neighbours(&self, site: Rank) -> Vec<Rank> {
        let here = self.coordinate(site);
        let size = self.axis.size;
        let coordinates = match (self.graph(), &self.axis.wiring) {
            (Some(graph), _) => graph.possible_neighbours(here),
            (None, _) if self.wraps() => vec![(here + 1) % size, (here + size - 1) % size],
            (None, Wiring::Ring | Wiring::Line) => {
                let either_side = [here + 1, here.wrapping_sub(1)].into_iter();
                either_side.filter(|&other| other < size).collect()
            }
            (None, _) => {
                let mut sites = self.sites_of_instance(site);
                sites.retain(|&other| other != site);
                return sites;
            }
        };
        let site_at = |coordinate| self.moved(site, coordinate);
        coordinates.into_iter().map(site_at).collect()
    }

    /// Goes up through the ports and uplinks below to this switch or spine, and down again.
    fn through_switch(&self, from: Rank, to: Rank) -> Option<Route> {
        if self.is_port_dead(from) || self.is_port_dead(to) {
            return None;
        }
        let mut route = match self.below() {
            Some(below) => below.through_switch(from, to)?,
            None => Route::empty_hop(),
        };
        route.latency += self.axis.latency.seconds();
        route.add(self.port_leg(from, Direction::Out));
        route.add(self.port_leg(to, Direction::In));
        Some(route)
    }

    fn graph_hop(&self, graph: &Graph, from: Rank, to: Rank) -> Option<Route> {
        let sender = self.coordinate(from);
        let receiver = self.coordinate(to);
        let direct = self.graph_link(from, sender, receiver);
        let switched = self.through_graph_switches(graph, from, sender, receiver);
        Route::widest([direct, switched].into_iter().flatten())
    }

    /// Returns the widest ways between two coordinates that pass through switches alone, and of
    /// those the ones through the fewest switches.
    ///
    /// The search for paths puts length before width. So it is run again and again, each time over
    /// only the links that are wider than the best way so far, until no way is left.
    fn through_graph_switches(
        &self,
        graph: &Graph,
        site: Rank,
        from: u32,
        to: u32,
    ) -> Option<Route> {
        if graph.switches_after(from).is_empty() {
            return None;
        }
        let mut best: Option<Route> = None;
        loop {
            let width_to_beat = best.as_ref().map_or(0.0, |best| best.width);
            let wider_link = |start, end| {
                let link = self.graph_link(site, start, end);
                link.filter(|link| link.width > width_to_beat)
            };
            let final_hop = |vertex| {
                if vertex == from {
                    return None;
                }
                wider_link(vertex, to)
            };
            let onward_hops = |vertex, _depth| {
                let switches = graph.switches_after(vertex).iter();
                switches
                    .filter_map(|&switch| Some((switch, wider_link(vertex, switch)?)))
                    .collect()
            };
            match paths::fewest_hops(from, to, final_hop, onward_hops, Latencies::Highest) {
                Some(wider) => best = Some(Route { hops: 1, ..wider }),
                None => return best,
            }
        }
    }
}
