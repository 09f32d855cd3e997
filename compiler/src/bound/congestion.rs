//! The least time for which an all-to-all keeps its busiest link busy, whichever paths it takes.
//!
//! On an irregular graph this can be well above every cut, since data that goes far uses many links.

use itertools::Itertools;
use kanga_ir::{
    Collective, Rank, Topology,
    topology::{Network, Wiring},
};
use smallvec::smallvec;

use super::{demand::Direction, witness::Witnesses};
use crate::{
    flow::{self, Demand, Edge, Goal, Graph, Leg},
    machine::Machine,
};

/// No flow is looked for if the groups have more pairs than this.
const MAX_PAIRS: usize = 1 << 16;
/// A machine of switches, rings and lines that is larger than this is left to its cuts.
const MAX_REGULAR_RANKS: u32 = 32;
/// A cut is easier to understand, so the flow replaces it only if it gains this factor.
const WORTHWHILE_GAIN: f64 = 1.001;
/// Cuts are looked for around this many senders.
const SWEEPS: usize = 32;

/// The collective must be an all-to-all.
pub fn add_flow(witnesses: &mut Witnesses, machine: &mut Machine, collective: &Collective) {
    let pairs: usize = collective.groups.iter().map(|it| it.len().pow(2)).sum();
    if pairs > MAX_PAIRS || is_large_and_regular(machine, collective) {
        return;
    }
    let Some(network) = machine.network(&collective.groups) else {
        return;
    };
    let mut demands = vec![];
    for group in &collective.groups {
        let between_ranks = |demand: Demand| Demand {
            from: group[demand.from].0 as usize,
            to: group[demand.to].0 as usize,
            ..demand
        };
        let mut between_positions = flow::demands(collective, group.len());
        between_positions.retain(|demand| demand.amount > 0.0);
        demands.extend(between_positions.into_iter().map(between_ranks));
    }
    if demands.is_empty() {
        return;
    }
    let goal = Goal {
        toll: 0.0,
        enough_seconds: WORTHWHILE_GAIN * witnesses.seconds_per_byte(),
    };
    let graph = graph_of(&network);
    let Some(flow) = flow::balance(&graph, &demands, goal) else {
        return;
    };

    // The prices only come near the truth. Where a cut sets the time, they point to it, and it is exact.
    let senders = demands
        .iter()
        .map(|demand| demand.from)
        .dedup()
        .collect_vec();
    for &sender in senders
        .iter()
        .step_by(senders.len().div_ceil(SWEEPS).max(1))
    {
        let distances = graph.shortest_paths(sender, &flow.edge_prices).distances;
        let order = (0..network.vertices).sorted_by(|&a, &b| distances[a].total_cmp(&distances[b]));
        let order = order.collect_vec();
        add_sweep_cuts(witnesses, machine.topology, &network, &demands, &order);
    }
    if flow.least_seconds > WORTHWHILE_GAIN * witnesses.seconds_per_byte() {
        witnesses.add_flow(flow.least_seconds);
    }
}

/// Tries the cuts after the first vertex of `order`, after the second and so on. Leighton and Rao
/// (1999) find sparse cuts in this way.
fn add_sweep_cuts(
    witnesses: &mut Witnesses,
    topology: &Topology,
    network: &Network,
    demands: &[Demand],
    order: &[usize],
) {
    let mut places = vec![0; order.len()];
    for (place, &vertex) in order.iter().enumerate() {
        places[vertex] = place;
    }
    let links = network.arcs.iter().filter(|arc| arc.link.is_some());
    let free_arcs = network.arcs.iter().filter(|arc| arc.link.is_none());
    let amounts = crossing_sums(
        &places,
        demands.iter().map(|it| ([it.from, it.to], it.amount)),
    );
    let bandwidths = crossing_sums(&places, links.map(|it| ([it.from, it.to], it.bandwidth)));
    let free_counts = crossing_sums(&places, free_arcs.map(|it| ([it.from, it.to], 1.0)));

    // The sums leave some noise where nothing crosses.
    let cuts = (0..order.len()).filter(|&last| free_counts[last] == 0.0 && bandwidths[last] >= 1.0);
    let seconds = |last: usize| amounts[last] / bandwidths[last];
    if let Some(last) = cuts.max_by(|&a, &b| seconds(a).total_cmp(&seconds(b))) {
        let ranks = (0..topology.ranks()).filter(|&rank| places[rank as usize] <= last);
        witnesses.add_cut(
            amounts[last],
            bandwidths[last],
            Direction::Out,
            ranks.map(Rank),
        );
    }
}

/// Returns, for each place, the sum over the pairs that lead from it or an earlier place to a later one.
fn crossing_sums(places: &[usize], pairs: impl Iterator<Item = ([usize; 2], f64)>) -> Vec<f64> {
    let mut sums = vec![0.0; places.len()];
    for ([from, to], value) in pairs {
        if places[from] < places[to] {
            sums[places[from]] += value;
            sums[places[to]] -= value;
        }
    }
    for place in 1..sums.len() {
        sums[place] += sums[place - 1];
    }
    sums
}

fn is_large_and_regular(machine: &Machine, collective: &Collective) -> bool {
    let topology = machine.topology;
    let mut wirings = topology.layers().iter().map(|layer| &layer.axis.wiring);
    topology.ranks() > MAX_REGULAR_RANKS
        && collective.groups[0].len() == topology.ranks() as usize
        && topology.faults().is_empty()
        && !wirings.any(|wiring| matches!(wiring, Wiring::Graph { .. }))
}

fn graph_of(network: &Network) -> Graph {
    let mut edges = vec![];
    let mut link_count = 0;
    for arc in &network.arcs {
        let mut legs = smallvec![];
        if arc.bandwidth.is_finite() {
            legs.push(Leg {
                link: link_count,
                seconds: 1.0 / arc.bandwidth,
            });
            link_count += 1;
        }
        edges.push(Edge {
            from: arc.from,
            to: arc.to,
            legs,
        });
    }
    Graph::new(network.vertices, link_count, edges)
}
