//! The size up to which an enabled tree serves.

use itertools::Itertools;
use kanga_ir::{
    Rank,
    topology::{Route, Scope},
    units::Bytes,
};

use crate::machine::Machine;

/// Returns the size S at which the textbook formulas for a ring and a tree give the same time.
///
/// A ring takes 2(p − 1)(α + S/(p·W)). A tree
/// with its best number of slices takes 2(√((D − 1)α) + √(S/B))², where D = ⌈log2 p⌉. α and B are
/// the latency and bandwidth of the group's outermost hop. W is B times the ports of a node, since
/// a ring uses them all.
pub fn tree_crossover(machine: &mut Machine, group: &[Rank]) -> Bytes {
    let ranks = &group.iter().copied().sorted().collect_vec();
    let node = |rank: Rank| machine.topology.container(Scope::Node, rank);
    let first_node = &ranks[..ranks.partition_point(|&rank| node(rank) == node(ranks[0]))];
    let Some(hop) = outermost_hop(machine, ranks) else {
        return Bytes(0);
    };
    let ports = if first_node.len() < ranks.len() {
        network_ports(machine, first_node) as f64
    } else {
        1.0
    };
    // The links inside a node may not be able to feed all its ports.
    let hop_inside = outermost_hop(machine, first_node);
    let fed_ports = hop_inside.map_or(1.0, |inside| (inside.width / hop.width).max(1.0));
    let p = ranks.len() as f64;
    let depth = f64::from(ranks.len().next_power_of_two().ilog2());

    // With x = √(S/B), the two times are equal where a·x² + b·x = c.
    let a = 1.0 - (p - 1.0) / p / ports.min(fed_ports);
    let b = 2.0 * ((depth - 1.0) * hop.latency).sqrt();
    let c = (p - depth) * hop.latency;
    let x = ((b * b + 4.0 * a * c).sqrt() - b) / (2.0 * a);
    Bytes((x * x * hop.width) as u64).truncated_to_digits(3)
}

fn network_ports(machine: &Machine, node: &[Rank]) -> usize {
    let mut layers = machine.topology.layers().iter();
    let Some(network) = layers.find(|layer| layer.axis.scope > Scope::Node) else {
        return 1;
    };
    let ports = node.iter().map(|&rank| network.port(network.site(rank)));
    ports.dedup().count()
}

/// Returns a route that crosses the widest scope in the group, a single hop if there is one.
fn outermost_hop(machine: &mut Machine, ranks: &[Rank]) -> Option<Route> {
    const MAX_TRIED: usize = 256;
    let first = ranks[0];
    let scope = machine.scope(ranks);
    let topology = machine.topology;
    let router = &mut machine.router;
    let far_ranks = ranks[1..]
        .iter()
        .filter(|&&rank| topology.common_scope(first, rank) == scope)
        .take(MAX_TRIED);

    if let Some(hop) = far_ranks.clone().find_map(|&rank| router.hop(first, rank)) {
        return Some(hop);
    }
    for &rank in far_ranks {
        if let Some(route) = router.route(first, rank) {
            return Some(route.into_owned());
        }
    }
    let mut neighbours = ranks.iter().tuple_windows();
    neighbours.find_map(|(&a, &b)| router.hop(a, b))
}
