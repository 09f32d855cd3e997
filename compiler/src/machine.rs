//! A topology, together with what the compiler has found out about it.

use std::rc::Rc;

use itertools::Itertools;
use kanga_ir::{
    Rank, Topology,
    topology::{Fault, Layer, Link, Network, Router, Scope},
};
use rustc_hash::{FxHashMap, FxHashSet};

/// A machine with more links than this is not searched as a graph.
const MAX_SEARCHED_LINKS: usize = 20_000;
/// The links that a group does not use are found only within these two limits. Routes of several
/// hops are slow to find, and between them they use nearly every link anyway.
const MAX_ROUTED_PAIRS: usize = 300_000;
const MAX_FORWARDING_SITES: u32 = 32;

/// The cycles that rings run on. Each lists every position of its group once.
pub type Cycles = Vec<Vec<usize>>;

/// The pairs of some members whose routes are slower than a relay, by their positions.
#[derive(Default)]
pub struct SlowPairs {
    pub narrow: Vec<(usize, usize)>,
    pub late: Vec<(usize, usize)>,
    /// From this size of a transfer on, a relay beats one of the narrow routes.
    pub break_even_bytes: Option<f64>,
}

/// This is equal for groups that are wired alike, so that one search serves thousands of nodes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CanonicalKey {
    ranks: Vec<Rank>,
    has_faults: bool,
}

pub struct Machine<'a> {
    pub topology: &'a Topology,
    pub router: Router<'a>,
    pub known_cycles: FxHashMap<CanonicalKey, Rc<Cycles>>,
    pub known_slow_pairs: FxHashMap<CanonicalKey, Rc<SlowPairs>>,
    /// These are the chips with a link that is down or slow.
    faulty_chips: FxHashSet<Rank>,
}

impl<'a> Machine<'a> {
    pub fn new(topology: &'a Topology) -> Machine<'a> {
        Machine {
            topology,
            router: Router::new(topology),
            known_cycles: FxHashMap::default(),
            known_slow_pairs: FxHashMap::default(),
            faulty_chips: faulty_chips(topology),
        }
    }

    /// Returns the links that can serve `groups`, or `None` if the machine is too large to search.
    pub fn network(&mut self, groups: &[Vec<Rank>]) -> Option<Network> {
        let mut network = Network::new(self.topology, MAX_SEARCHED_LINKS)?;
        let layers = self.topology.layers().iter();
        let routed_axes = layers.filter(|layer| layer.axis.routed);
        let forwarding_sites: u32 = routed_axes.map(|layer| layer.axis.size).product();
        let pairs: usize = groups.iter().map(|group| group.len().pow(2)).sum();
        if forwarding_sites <= MAX_FORWARDING_SITES && pairs <= MAX_ROUTED_PAIRS {
            let used = self.links_between_members(groups);
            let arcs = &mut network.arcs;
            arcs.retain(|arc| arc.link.is_none_or(|link| used.contains(&link)));
        }
        Some(network)
    }

    fn links_between_members(&mut self, groups: &[Vec<Rank>]) -> FxHashSet<Link> {
        let mut links = FxHashSet::default();
        for group in groups {
            for (&from, &to) in group.iter().cartesian_product(group) {
                if from != to
                    && let Some(route) = self.router.route(from, to)
                {
                    links.extend(route.legs.iter().map(|leg| leg.link));
                }
            }
        }
        links
    }

    /// A healthy group is moved to coordinate 0 on each axis that it does not extend along. A group
    /// with a fault is like no other.
    pub fn canonical_key(&self, ranks: &[Rank]) -> CanonicalKey {
        // A dead port also cuts off the ranks that share it, which its fault does not name.
        let is_faulty = |&rank: &Rank| {
            self.faulty_chips.contains(&self.topology.chip(rank))
                || self.topology.layer_with_dead_port(rank).is_some()
        };
        let has_faults = ranks.iter().any(is_faulty);
        let mut offset = 0;
        for layer in self.topology.layers() {
            if !has_faults && !extends_along(layer, ranks) {
                offset += layer.coordinate(ranks[0]) * layer.stride;
            }
        }
        CanonicalKey {
            ranks: ranks.iter().map(|rank| Rank(rank.0 - offset)).collect(),
            has_faults,
        }
    }

    /// Returns the axes on which the `sites` differ. They lie all on one chip, or each on its own.
    pub fn axes_between(&self, sites: &[Rank]) -> Vec<&'a Layer> {
        let are_on_one_chip = self.scope(sites) == Scope::Chip;
        let layers = self.topology.layers().iter();
        layers
            .filter(|layer| (layer.axis.scope == Scope::Chip) == are_on_one_chip)
            .filter(|layer| extends_along(layer, sites))
            .collect()
    }

    /// Whether a switch or spine of their common scope joins all of `ranks`.
    pub fn share_a_switch(&self, ranks: &[Rank]) -> bool {
        let scope = self.scope(ranks);
        self.topology.layers().iter().any(|layer| {
            layer.axis.scope == scope && layer.axis.wiring.is_switched() && layer.joins_all(ranks)
        })
    }

    /// Returns the innermost scope that holds all of `ranks`.
    pub fn scope(&self, ranks: &[Rank]) -> Scope {
        let ends = ranks.iter().minmax().into_option();
        let (&least, &greatest) = ends.expect("a group is not empty");
        self.topology.common_scope(least, greatest)
    }

    /// Splits the positions in `ranks` by chip, node or pod. Each part is in the order of its ranks.
    pub fn split_by(&self, scope: Scope, ranks: &[Rank]) -> Vec<Vec<usize>> {
        let container = |position: usize| self.topology.container(scope, ranks[position]);
        positions_by_rank(ranks)
            .chunk_by(|&a, &b| container(a) == container(b))
            .map(<[usize]>::to_vec)
            .collect()
    }
}

fn faulty_chips(topology: &Topology) -> FxHashSet<Rank> {
    let mut ranges = vec![];
    for fault in topology.faults() {
        match *fault {
            Fault::Down { between } => ranges.extend(between.map(|rank| (rank.0, rank.0))),
            Fault::Slow { first, last, .. } => ranges.push((first.0, last.0)),
            Fault::PortDown { .. } | Fault::Absent { .. } => {}
        }
    }
    // Faults may overlap, and no rank is visited twice.
    ranges.sort_unstable();
    let mut chips = FxHashSet::default();
    let mut unvisited = 0;
    for (first, last) in ranges {
        chips.extend((first.max(unvisited)..=last).map(|rank| topology.chip(Rank(rank))));
        unvisited = unvisited.max(last + 1);
    }
    chips
}

/// Returns the indices of the axes of a torus or grid that `ranks` extend along.
pub fn rotatable_axes(topology: &Topology, ranks: &[Rank]) -> Vec<usize> {
    let layers = topology.layers().iter();
    let is_rotatable = |layer: &Layer| links_chips_directly(layer) && extends_along(layer, ranks);
    layers.positions(is_rotatable).collect()
}

pub fn links_chips_directly(layer: &Layer) -> bool {
    layer.axis.scope != Scope::Chip && !layer.axis.wiring.is_switched()
}

pub fn extends_along(layer: &Layer, ranks: &[Rank]) -> bool {
    !ranks.iter().map(|&rank| layer.coordinate(rank)).all_equal()
}

/// Returns the positions of a group in the order of their ranks.
pub fn positions_by_rank(ranks: &[Rank]) -> Vec<usize> {
    let positions = 0..ranks.len();
    positions
        .sorted_by_key(|&position| ranks[position])
        .collect()
}

/// Returns the ranks at some positions of a group.
pub fn ranks_at(ranks: &[Rank], positions: &[usize]) -> Vec<Rank> {
    positions.iter().map(|&position| ranks[position]).collect()
}
