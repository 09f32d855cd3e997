//! The facts about a group that decide which algorithms are legal for it.

use itertools::Itertools;
use kanga_ir::{Rank, Topology, topology::Scope, units::Bytes};

use crate::{
    Level,
    machine::{Machine, extends_along},
    outline::{Subgroup, are_aligned},
    rails, slow_routes,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub ranks: usize,
    pub nodes: usize,
    pub fewest_per_node: usize,
    pub most_per_node: usize,
    pub pods: usize,
    pub is_in_one_pod: bool,
    pub chips: usize,
    pub ranks_per_chip: usize,
    /// Whether the group has all ranks of each chip that it touches.
    pub has_whole_chips: bool,
    /// Whether one switch joins all its chips.
    pub is_on_a_switch: bool,
    pub is_on_a_reducing_switch: bool,
    /// If any member has no route to another, this is such a pair.
    pub unrouted: Option<(Rank, Rank)>,
    /// If a relay has much more bandwidth than some route, it is the faster from this size on.
    pub size_for_relays: Option<Bytes>,
    /// Whether some node has several members, and the group is on several rails of a network.
    pub is_on_several_rails: bool,
    /// Whether it extends along several axes that are worth a stage each.
    pub has_several_axes: bool,
    /// Whether the members are in the order of their ranks, and each chip has a block of their pairwise sum.
    pub has_aligned_chips: bool,
    pub has_aligned_nodes: bool,
}

impl Shape {
    pub fn new(machine: &mut Machine, group: &Subgroup) -> Shape {
        let topology = machine.topology;
        let ranks = group.members.iter().copied().sorted().collect_vec();
        let split_by = |scope| {
            let container = |rank| topology.container(scope, rank);
            let parts = ranks.chunk_by(|&a, &b| container(a) == container(b));
            parts.collect_vec()
        };
        let nodes = split_by(Scope::Node);
        let chips = split_by(Scope::Chip);

        let per_node = nodes.iter().map(|node| node.len()).minmax();
        let (fewest_per_node, most_per_node) = per_node.into_option().unwrap_or_default();
        let is_sorted = ranks == group.members;
        let ranks_per_chip = topology.width(Scope::Chip) as usize;
        Shape {
            ranks: ranks.len(),
            nodes: nodes.len(),
            fewest_per_node,
            most_per_node,
            pods: split_by(Scope::Pod).len(),
            is_in_one_pod: machine.scope(&ranks) <= Scope::Pod,
            chips: chips.len(),
            ranks_per_chip,
            has_whole_chips: chips.iter().all(|chip| chip.len() == ranks_per_chip),
            is_on_a_switch: machine.share_a_switch(&ranks),
            is_on_a_reducing_switch: topology.reducing_switch(&ranks).is_some(),
            unrouted: machine.router.unrouted_pair(&ranks),
            size_for_relays: slow_routes::size_for_relays(machine, &ranks),
            is_on_several_rails: most_per_node > 1 && rails::are_on_several_rails(topology, &ranks),
            has_aligned_chips: is_sorted && are_aligned(chips.iter().map(|it| it.len())),
            has_aligned_nodes: is_sorted && are_aligned(nodes.iter().map(|it| it.len())),
            has_several_axes: has_several_axes(topology, &group.seats),
        }
    }

    pub fn prefers_relays(&self, size: Bytes) -> bool {
        self.size_for_relays.is_some_and(|least| size >= least)
    }

    pub fn level(&self) -> Level {
        if self.nodes == 1 {
            Level::Intra
        } else {
            Level::Inter
        }
    }
}

/// Chips on one switch have meshes of their own, so they do not count.
fn has_several_axes(topology: &Topology, seats: &[Rank]) -> bool {
    let layers = topology.layers().iter();
    let axes = layers.filter(|layer| extends_along(layer, seats));
    let (on_chips, others): (Vec<_>, Vec<_>) = axes.partition(|it| it.axis.scope == Scope::Chip);
    match others[..] {
        [] => on_chips.len() > 1,
        [only] => !on_chips.is_empty() && !only.axis.wiring.is_switched(),
        _ => true,
    }
}
