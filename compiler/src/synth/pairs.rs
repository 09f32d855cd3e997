//! Picks the pairs of members that a synthesised schedule may send between.

use itertools::Itertools;
use kanga_ir::{
    Rank, Topology,
    topology::{Layer, Scope},
};
use rustc_hash::FxHashMap;

use super::route_limits::PairRoute;
use crate::{cycles, machine::Machine};

/// On a switch with more ports than this, a rank sends only to those 1, 2, 4 and more places on.
const MAX_PEERS: usize = 16;

/// A sender and a receiver, by their positions.
type Pair = (usize, usize);

pub fn neighbour_routes(machine: &mut Machine, members: &[Rank]) -> Vec<PairRoute> {
    let mut routes = vec![];
    for (from, to) in pairs(machine, members) {
        if let Some(route) = machine.router.route(members[from], members[to]) {
            let route = route.into_owned();
            routes.push(PairRoute { from, to, route });
        }
    }
    routes
}

/// Returns the neighbours on each axis. Where those do not connect the group, longer routes do.
fn pairs(machine: &mut Machine, members: &[Rank]) -> Vec<Pair> {
    let p = members.len();
    let positions: FxHashMap<Rank, usize> = members.iter().copied().zip(0..).collect();
    let mut pairs = vec![];
    for (from, &rank) in members.iter().enumerate() {
        for layer in machine.topology.layers() {
            let peers = peers_on_axis(machine.topology, layer, rank, &positions);
            pairs.extend(peers.into_iter().map(|to| (from, to)));
        }
    }

    let directions = [Direction::Forwards, Direction::Backwards];
    if directions
        .iter()
        .any(|&it| reached(&pairs, p, it).contains(&false))
    {
        for cycle in cycles::through_ranks(machine, members, None) {
            let hops = cycle.iter().copied().circular_tuple_windows();
            pairs.extend(
                hops.filter(|&(from, to)| machine.router.reaches(members[from], members[to])),
            );
        }
    }
    for direction in directions {
        while let Some(pair) = pair_to_the_unreached(machine, members, &pairs, direction) {
            pairs.push(pair);
        }
    }
    pairs.into_iter().sorted().dedup().collect()
}

/// A peer has the same place on its chip. In a large group, it also has the same place on its node.
fn peers_on_axis(
    topology: &Topology,
    layer: &Layer,
    rank: Rank,
    positions: &FxHashMap<Rank, usize>,
) -> Vec<usize> {
    let site = layer.site(rank);
    let node_width = topology.width(Scope::Node);
    let keeps_to_its_rail = layer.axis.scope > Scope::Node && positions.len() > MAX_PEERS;
    let twins = layer
        .neighbours(site)
        .into_iter()
        .map(|it| Rank(it.0 + rank.0 - site.0));
    let twins =
        twins.filter(|twin| !keeps_to_its_rail || twin.0 % node_width == rank.0 % node_width);

    let mut peers = vec![];
    for twin in twins.sorted_by_key(|twin| twin.0.wrapping_sub(rank.0)) {
        if let Some(&position) = positions.get(&twin)
            && let Some(hop) = layer.hop(site, layer.site(twin))
        {
            let is_through_a_switch = hop.legs.len() > 1;
            peers.push((position, is_through_a_switch));
        }
    }

    let are_many = peers.len() >= MAX_PEERS;
    let mut kept = vec![];
    for (places_on, (position, is_through_a_switch)) in (1usize..).zip(peers) {
        if !(are_many && is_through_a_switch) || places_on.is_power_of_two() {
            kept.push(position);
        }
    }
    kept
}

#[derive(Clone, Copy)]
enum Direction {
    Forwards,
    Backwards,
}

impl Direction {
    fn orient(self, (a, b): Pair) -> Pair {
        match self {
            Direction::Forwards => (a, b),
            Direction::Backwards => (b, a),
        }
    }
}

fn pair_to_the_unreached(
    machine: &mut Machine,
    members: &[Rank],
    pairs: &[Pair],
    direction: Direction,
) -> Option<Pair> {
    let reached = reached(pairs, members.len(), direction);
    let (inside, outside): (Vec<usize>, Vec<usize>) =
        (0..members.len()).partition(|&it| reached[it]);
    let crossings = outside.iter().cartesian_product(&inside);
    let mut crossings = crossings.map(|(&far, &near)| direction.orient((near, far)));
    crossings.find(|&(from, to)| machine.router.reaches(members[from], members[to]))
}

/// Says which members the first one reaches, or backwards, which ones reach it.
fn reached(pairs: &[Pair], p: usize, direction: Direction) -> Vec<bool> {
    let successors = pairs
        .iter()
        .map(|&pair| direction.orient(pair))
        .into_group_map();
    let mut reached = vec![false; p];
    let mut unvisited = vec![0];
    while let Some(member) = unvisited.pop() {
        if !reached[member] {
            reached[member] = true;
            unvisited.extend(successors.get(&member).into_iter().flatten());
        }
    }
    reached
}
