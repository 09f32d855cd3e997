//! A group as the synthesiser sees it: who can send to whom, and over which links.

use std::ops::Range;

use itertools::Itertools;
use kanga_ir::{
    ByProtocol, Rank, Topology,
    cost::{Cost, Loads, Transfer},
    topology::Route,
};
use petgraph::{
    algo::kosaraju_scc,
    graph::DiGraph,
    visit::{Bfs, Walker},
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::route_limits::PairRoute;

/// Members and links are named by their indices.
pub struct Graph {
    /// They are grouped by receiver. Within a group, the nearest sender behind it comes first.
    pub edges: Vec<Edge>,
    /// These are the edges into each member.
    pub incoming: Vec<Range<usize>>,
    /// These are the bytes per second of each link.
    pub bandwidths: Vec<f64>,
    /// A *region* is a set of members that is harder to get into than its members are. A chunk should
    /// enter each only once.
    pub regions: Vec<Vec<usize>>,
    topology: Topology,
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// These are the ranks that really send and receive, whichever way the edge points.
    sender: Rank,
    receiver: Rank,
    route: Route,
    pub legs: SmallVec<[Leg; 2]>,
    pub entered_region: Option<usize>,
    /// Whether other edges get a chunk across with less of its narrowest link, as tied routes do.
    pub is_wasteful: bool,
}

/// The part of an edge's traffic that crosses one link.
#[derive(Clone, Copy)]
pub struct Leg {
    pub link: usize,
    pub share: f64,
}

impl Graph {
    /// If it `is_reversed`, each edge points against the transfer that it stands for.
    pub fn new(
        topology: &Topology,
        members: &[Rank],
        routes: &[&PairRoute],
        is_reversed: bool,
    ) -> Graph {
        let mut link_indices = FxHashMap::default();
        let mut bandwidths = vec![];
        let mut keyed_edges = vec![];
        for &&PairRoute {
            from: sender,
            to: receiver,
            ref route,
        } in routes
        {
            let mut legs = SmallVec::new();
            for leg in &route.legs {
                let link = *link_indices.entry(leg.link).or_insert_with(|| {
                    bandwidths.push(leg.bandwidth);
                    bandwidths.len() - 1
                });
                let share = leg.share;
                legs.push(Leg { link, share });
            }
            let (from, to) = if is_reversed {
                (receiver, sender)
            } else {
                (sender, receiver)
            };
            let edge = Edge {
                from,
                to,
                sender: members[sender],
                receiver: members[receiver],
                route: route.clone(),
                legs,
                entered_region: None,
                is_wasteful: false,
            };
            // This is counted the way that the data goes, as the peers on a large switch were picked.
            let distance = members[receiver].0.wrapping_sub(members[sender].0);
            keyed_edges.push(((to, distance), edge));
        }
        keyed_edges.sort_by_key(|(key, _)| *key);
        let mut edges = keyed_edges.into_iter().map(|(_, edge)| edge).collect_vec();
        mark_wasteful(&mut edges, &bandwidths);

        let first_into = |member: usize| edges.partition_point(|edge| edge.to < member);
        let incoming = (0..members.len()).map(|member| first_into(member)..first_into(member + 1));
        Graph {
            incoming: incoming.collect(),
            edges,
            bandwidths,
            regions: vec![],
            topology: topology.clone(),
        }
    }

    pub fn members(&self) -> usize {
        self.incoming.len()
    }

    /// Returns the cost of a step in which each of some edges carries so many chunks as one message.
    /// The size that it is for is that of one chunk.
    pub fn cost_of_step<'e>(
        &self,
        edges: impl Iterator<Item = (&'e Edge, usize)>,
    ) -> ByProtocol<Cost> {
        let mut loads = Loads::default();
        for (edge, chunks) in edges {
            let transfer = Transfer {
                from: edge.sender,
                to: edge.receiver,
                share: chunks as f64,
            };
            loads.add(&self.topology, transfer, &edge.route);
        }
        ByProtocol::from_fn(|protocol| loads.cost(&self.topology, protocol))
    }

    /// No step has less latency than this, under any protocol.
    pub fn least_latency(&self) -> f64 {
        let quickest = |edge: &Edge| {
            let charges = self.topology.charges_of_route(&edge.route);
            let factor = charges.latency_factor.values().copied().fold(1.0, f64::min);
            factor * edge.route.latency + charges.message
        };
        self.edges
            .iter()
            .map(quickest)
            .reduce(f64::min)
            .unwrap_or(0.0)
    }

    /// Returns links such that all data which enters a set of members must cross one of them.
    /// The members are in rising order.
    pub fn cut_links(&self, inside: &[usize]) -> Vec<usize> {
        let edges_into = |&member: &usize| &self.edges[self.incoming[member].clone()];
        let is_from_outside = |edge: &&Edge| inside.binary_search(&edge.from).is_err();
        let entering = inside.iter().flat_map(edges_into).filter(is_from_outside);
        let sharers = entering
            .clone()
            .flat_map(|edge| &edge.legs)
            .counts_by(|leg| leg.link);
        let fair_share = |leg: &Leg| self.bandwidths[leg.link] / sharers[&leg.link] as f64;

        let mut links = vec![];
        for Edge { legs, .. } in entering {
            if legs.iter().all(|leg| leg.share == 1.0) {
                // One link of a single path is enough, and the most contended gives the best bound.
                let tightest = legs
                    .iter()
                    .min_by(|a, b| fair_share(a).total_cmp(&fair_share(b)));
                links.extend(tightest.map(|leg| leg.link));
            } else {
                links.extend(legs.iter().map(|leg| leg.link));
            }
        }
        links.into_iter().sorted().dedup().collect()
    }

    /// Whether chunks can get from the `origins` to all members, if each link may carry so many in a
    /// step. The origins are one member, or all.
    pub fn can_spread_within(&self, budgets: &[f64], origins: &[usize]) -> bool {
        let fits = |edge: &&Edge| edge.legs.iter().all(|leg| leg.share <= budgets[leg.link]);
        let usable = self.edges.iter().filter(fits).map(|it| (it.from, it.to));
        let graph = DiGraph::<(), (), usize>::from_edges(usable);
        if graph.node_count() < self.members() {
            return false;
        }
        match origins {
            &[root] => Bfs::new(&graph, root.into()).iter(&graph).count() == self.members(),
            _ => kosaraju_scc(&graph).len() == 1,
        }
    }

    /// Returns the most edges that a chunk from one of the `origins` must cross.
    pub fn depth(&self, origins: impl Iterator<Item = usize>) -> usize {
        let successors = self
            .edges
            .iter()
            .map(|it| (it.from, it.to))
            .into_group_map();
        let eccentricity = |origin: usize| {
            let mut seen = FxHashSet::from_iter([origin]);
            let mut frontier = vec![origin];
            let mut levels = 0;
            while !frontier.is_empty() {
                let next = frontier
                    .iter()
                    .filter_map(|it| successors.get(it))
                    .flatten();
                frontier = next.copied().filter(|&it| seen.insert(it)).collect();
                levels += 1;
            }
            levels - 1
        };
        origins.map(eccentricity).max().unwrap_or(0)
    }
}

fn mark_wasteful(edges: &mut [Edge], bandwidths: &[f64]) {
    let mut least_shares = vec![f64::INFINITY; bandwidths.len()];
    for leg in edges.iter().flat_map(|edge| &edge.legs) {
        least_shares[leg.link] = least_shares[leg.link].min(leg.share);
    }
    let strain = |leg: &Leg| leg.share / bandwidths[leg.link];
    for edge in edges {
        let greatest = edge.legs.iter().map(strain).fold(0.0, f64::max);
        let mut narrowest = edge.legs.iter().filter(|leg| strain(leg) == greatest);
        edge.is_wasteful = narrowest.any(|leg| leg.share > 1.001 * least_shares[leg.link]);
    }
}
