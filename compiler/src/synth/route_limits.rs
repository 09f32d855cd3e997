//! The routes that an attempt may use.
//!
//! A step waits for its slowest route. So a schedule that leaves the slowest routes idle can be the
//! faster one, above all at small sizes, and a greedy search does not see that by itself.

use itertools::Itertools;
use kanga_ir::{topology::Route, units::Latency};
use petgraph::{algo::kosaraju_scc, graph::DiGraph};

/// Besides all routes, at most this many limits are tried on the latency, and as many on the width.
const MAX_LIMITS: usize = 3;
/// A larger group cannot afford to search several times.
const SMALL_GROUP: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RouteLimits {
    max_picoseconds: u64,
    min_bytes_per_second: u64,
}

/// The route from one member to another, which are named by their positions.
pub struct PairRoute {
    pub from: usize,
    pub to: usize,
    pub route: Route,
}

impl RouteLimits {
    pub const NONE: RouteLimits = RouteLimits {
        max_picoseconds: u64::MAX,
        min_bytes_per_second: 0,
    };

    /// Returns no limit, and then limits that admit fewer of the `routes` but still connect a group
    /// of `p`.
    pub fn worth_trying(p: usize, routes: &[PairRoute]) -> Vec<RouteLimits> {
        let mut all = vec![RouteLimits::NONE];
        if p > SMALL_GROUP {
            return all;
        }
        let latencies = routes.iter().map(|it| picoseconds(&it.route));
        let on_latency = latencies.sorted().rev().dedup().map(|limit| RouteLimits {
            max_picoseconds: limit,
            ..RouteLimits::NONE
        });
        let widths = routes.iter().map(|it| it.route.width as u64);
        let on_width = widths.sorted().dedup().map(|limit| RouteLimits {
            min_bytes_per_second: limit,
            ..RouteLimits::NONE
        });
        // The first of each kind admits every route.
        all.extend(on_latency.skip(1).take(MAX_LIMITS));
        all.extend(on_width.skip(1).take(MAX_LIMITS));

        all.retain(|&limits| limits == RouteLimits::NONE || limits.connect(p, routes));
        let admitted = |limits: &RouteLimits| {
            let indices = routes.iter().positions(|it| limits.admit(&it.route));
            indices.collect_vec()
        };
        all.into_iter().unique_by(admitted).collect()
    }

    pub fn admit(self, route: &Route) -> bool {
        picoseconds(route) <= self.max_picoseconds
            && route.width as u64 >= self.min_bytes_per_second
    }

    /// Whether each of `p` members can reach every other over the admitted `routes`.
    pub fn connect(self, p: usize, routes: &[PairRoute]) -> bool {
        let admitted = routes.iter().filter(|it| self.admit(&it.route));
        let graph = DiGraph::<(), (), usize>::from_edges(admitted.map(|it| (it.from, it.to)));
        graph.node_count() == p && kosaraju_scc(&graph).len() == 1
    }
}

fn picoseconds(route: &Route) -> u64 {
    Latency::from_seconds(route.latency).0
}
