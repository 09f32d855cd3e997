//! The rails of a network, and how the blocks between two nodes are dealt out to them.
//!
//! A *rail* joins the ports that have the same number on every node. On a network without rails, such
//! ports are still a good way to pair the members of two nodes.

use itertools::{Itertools, iproduct};
use kanga_ir::{
    Rank, Topology,
    topology::{Layer, Scope, Wiring},
};

/// Where a member attaches to the network. Several members of a node may share a port.
#[derive(Clone, Copy, PartialEq)]
pub struct Port {
    rail: u32,
    bandwidth: f64,
}

/// The way of one block from one node to another. Members are named by their places on their nodes.
#[derive(Clone, Copy)]
pub struct Crossing {
    pub sender: usize,
    /// This member of the sender's node puts the block on the network.
    pub exit: usize,
    /// This member of the receiver's node takes it off.
    pub entry: usize,
    pub receiver: usize,
}

/// Whether the `ranks` are on more than one rail, and a block cannot take just any of them. That is
/// so if the network has rails, or if one of their ports is dead.
pub fn are_on_several_rails(topology: &Topology, ranks: &[Rank]) -> bool {
    let is_dead = |&rank: &Rank| topology.layer_with_dead_port(rank).is_some_and(is_network);
    (topology.layers().iter().any(has_rails) || ranks.iter().any(is_dead))
        && !ranks
            .iter()
            .map(|&it| port_of(topology, it).rail)
            .all_equal()
}

pub fn port_of(topology: &Topology, rank: Rank) -> Port {
    let ranks_per_chip = topology.width(Scope::Chip);
    let chips_per_node = topology.width(Scope::Node) / ranks_per_chip;
    let mut layers = topology.layers().iter();
    let with_rails = layers.clone().find(|layer| has_rails(layer));
    match with_rails.or_else(|| layers.find(|layer| is_network(layer))) {
        Some(network) => Port {
            rail: network.port(network.site(rank)) % chips_per_node,
            bandwidth: network.port_bandwidth(network.site(rank)),
        },
        // Other wirings join the chips that have the same place on their nodes.
        None => Port {
            rail: rank.0 / ranks_per_chip % chips_per_node,
            bandwidth: 1.0,
        },
    }
}

/// Returns the part of a port's bandwidth that traffic to another rail can count on.
pub fn share_between_rails(topology: &Topology) -> f64 {
    let mut layers = topology.layers().iter();
    if !layers.any(has_rails) {
        return 1.0;
    }
    // Only the first spine above the rails is needed to join them.
    let mut switched = layers.filter(|layer| layer.axis.wiring.is_switched());
    match switched.next().map(|layer| &layer.axis.wiring) {
        Some(Wiring::Spine { oversubscription }) => (1.0 / oversubscription).min(1.0),
        _ => 0.0,
    }
}

fn has_rails(layer: &Layer) -> bool {
    matches!(layer.axis.wiring, Wiring::Switch { rails: true, .. })
}

fn is_network(layer: &Layer) -> bool {
    layer.axis.scope == Scope::Cluster && matches!(layer.axis.wiring, Wiring::Switch { .. })
}

/// Returns the way of each block between two nodes, whose members have the ports `from` and `to`.
///
/// A block takes its receiver's lane, unless there is none or that would then take longer than an
/// even load on all lanes. The other blocks take the least loaded lanes. A port has the part
/// `between_rails` of its bandwidth toward another rail. `weight_of` says how large the block from
/// one place to another is.
pub fn crossings(
    from: &[Port],
    to: &[Port],
    between_rails: f64,
    weight_of: &dyn Fn(usize, usize) -> f64,
) -> Vec<Crossing> {
    let block = |(sender, receiver)| Block {
        sender,
        receiver,
        weight: weight_of(sender, receiver),
    };
    // The receivers take turns, so that those on a full lane give up equally many blocks. The
    // largest blocks go first, as in the LPT rule of Graham (1969).
    let mut blocks = iproduct!(0..from.len(), 0..to.len())
        .map(block)
        .collect_vec();
    blocks.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let mut lanes = lanes(from, to, between_rails);
    let even_seconds = seconds_if_even(lanes.clone(), &blocks);
    let has_room = |lane: &Lane, block| lane.seconds_with(block) <= even_seconds;

    let mut crossings = vec![];
    let mut left_over = vec![];
    for block in blocks {
        let own_lane = lanes
            .iter_mut()
            .find(|it| it.entries.contains(&block.receiver));
        match own_lane {
            Some(lane) if has_room(lane, block) => crossings.push(lane.carry(block)),
            _ => left_over.push(block),
        }
    }
    for block in left_over {
        // A block that leaves by its sender's own lane is spared the first step.
        let is_own = |lane: &Lane| lane.exits.contains(&block.sender) && has_room(lane, block);
        let own_lane = lanes.iter().position(is_own);
        let lane = own_lane.unwrap_or_else(|| least_loaded(&lanes, block));
        crossings.push(lanes[lane].carry(block));
    }
    crossings
}

#[derive(Clone, Copy)]
struct Block {
    sender: usize,
    receiver: usize,
    weight: f64,
}

/// A port of one node and a port of another, with the members that share each.
#[derive(Clone)]
struct Lane {
    exits: Vec<usize>,
    entries: Vec<usize>,
    bandwidth: f64,
    /// This is the weight of the blocks that it carries.
    load: f64,
}

/// Each rail that both nodes are on is a lane. Their other ports are paired off if a spine joins the
/// rails, or if there is no other way.
fn lanes(from: &[Port], to: &[Port], between_rails: f64) -> Vec<Lane> {
    let from_rails = working_rails(from);
    let to_rails = working_rails(to);
    let common = from_rails.iter().filter(|rail| to_rails.contains(rail));
    let mut pairs = common.map(|&rail| (rail, rail)).collect_vec();
    if between_rails > 0.0 || pairs.is_empty() {
        let spare_exits = from_rails.iter().filter(|rail| !to_rails.contains(rail));
        let spare_entries = to_rails.iter().filter(|rail| !from_rails.contains(rail));
        pairs.extend(spare_exits.copied().zip(spare_entries.copied()));
    }

    let on_rail = |ports: &[Port], rail| ports.iter().positions(|it| it.rail == rail).collect_vec();
    let lane = |(from_rail, to_rail)| {
        let exits = on_rail(from, from_rail);
        let entries = on_rail(to, to_rail);
        let ports = from[exits[0]].bandwidth.min(to[entries[0]].bandwidth);
        let crosses_a_spine = from_rail != to_rail && between_rails > 0.0;
        Lane {
            bandwidth: if crosses_a_spine {
                between_rails * ports
            } else {
                ports
            },
            exits,
            entries,
            load: 0.0,
        }
    };
    pairs.into_iter().map(lane).collect()
}

/// If all ports of a node are dead, relays have to find the way out, and any rail will do.
fn working_rails(ports: &[Port]) -> Vec<u32> {
    let working = ports.iter().filter(|port| port.bandwidth > 0.0);
    let rails = working.map(|port| port.rail).dedup().collect_vec();
    if rails.is_empty() {
        return vec![ports[0].rail];
    }
    rails
}

/// Returns the time in which the lanes carry the blocks if each takes the least loaded one.
fn seconds_if_even(mut lanes: Vec<Lane>, blocks: &[Block]) -> f64 {
    let mut seconds = 0.0f64;
    for &block in blocks {
        let lane = least_loaded(&lanes, block);
        seconds = seconds.max(lanes[lane].seconds_with(block));
        lanes[lane].load += block.weight;
    }
    seconds
}

fn least_loaded(lanes: &[Lane], block: Block) -> usize {
    let seconds = lanes.iter().map(|lane| lane.seconds_with(block));
    let least = seconds.position_min_by(f64::total_cmp);
    least.expect("two nodes have a lane")
}

impl Lane {
    fn seconds_with(&self, block: Block) -> f64 {
        (self.load + block.weight) / self.bandwidth
    }

    /// The members on a port share its work by the receivers.
    fn carry(&mut self, block: Block) -> Crossing {
        let Block {
            sender,
            receiver,
            weight,
        } = block;
        self.load += weight;
        let own_turn = self.entries.iter().position(|&entry| entry == receiver);
        let turn = own_turn.unwrap_or(receiver);
        Crossing {
            sender,
            exit: self.exits[turn % self.exits.len()],
            entry: self.entries[turn % self.entries.len()],
            receiver,
        }
    }
}
