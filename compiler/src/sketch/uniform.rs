//! Prices a direct all-to-all on a large ring, line or torus by counting.
//!
//! Such a step has too many long routes to follow, and a sample of them is a few percent off. But the
//! busiest link of an axis is one that halves it, and by symmetry all such links carry the same.

use itertools::Itertools;
use kanga_ir::{
    Collective, Kind, Rank, Topology,
    cost::{Loads, Transfer},
    topology::{Layer, Link, Router, Scope, Wiring},
};

use super::Profile;

/// The routes of a smaller group are quick to follow.
const MIN_MEMBERS: usize = 128;

/// Returns the profile of one step in which each member sends an equal block to every other. Returns `None`
/// unless each group is a whole line, or a whole product of rings, on a machine without faults.
pub fn uniform_exchange(router: &mut Router, collective: &Collective) -> Option<Profile> {
    let topology = router.topology();
    let group = &collective.groups[0];
    let is_all_to_all = matches!(collective.kind, Kind::AllToAll | Kind::AllToAllV);
    let is_uniform = is_all_to_all && collective.counts.is_none();
    if !is_uniform || group.len() < MIN_MEMBERS || !topology.faults().is_empty() {
        return None;
    }
    let axes = whole_axes(topology, group)?;
    let has_those_axes = |other: &Vec<Rank>| whole_axes(topology, other).as_ref() == Some(&axes);
    if !collective.groups.iter().all(has_those_axes) {
        return None;
    }
    let layers = axes.iter().map(|&it| &topology.layers()[it]).collect_vec();
    let first = *group.iter().min()?;

    // The farthest member differs on every axis, so its route has the longest waits.
    let move_far = |rank, layer: &&Layer| layer.moved(rank, farthest_coordinate(layer));
    let farthest = layers.iter().fold(first, move_far);
    let p = group.len() as f64;
    let transfer = Transfer {
        from: first,
        to: farthest,
        share: 1.0 / p,
    };
    let mut longest = Loads::default();
    longest.add(topology, transfer, &*router.route(first, farthest)?);

    let links = layers.iter().map(|layer| busiest_link(layer, first));
    let links: Vec<_> = links.collect::<Option<_>>()?;
    let sender = (first, message_seconds(&layers));
    let loads = Loads::estimated(longest.waits(), links, Some(sender));
    let mut profile = Profile::of_step(topology, loads);
    profile.instructions = collective.groups.len() as f64 * p * p;
    profile.sources = profile.instructions;
    profile.bytes_sent = (p - 1.0) / p;
    Some(profile)
}

/// Returns the axes that the group fills, if its routes run along them alone.
fn whole_axes(topology: &Topology, group: &[Rank]) -> Option<Vec<usize>> {
    let layers = topology.layers();
    let varies = |layer: &Layer| !group.iter().map(|&it| layer.coordinate(it)).all_equal();
    let axes = layers.iter().positions(varies).collect_vec();
    let own = axes.iter().map(|&axis| &layers[axis]).collect_vec();
    let outermost = own.last()?.axis.scope;

    let is_uniform = |layer: &&Layer| {
        let has_the_wiring = match layer.axis.wiring {
            Wiring::Ring => true,
            // In a grid, the routes crowd toward the middle.
            Wiring::Line => own.len() == 1,
            _ => false,
        };
        let mut shortcuts = layers.iter().filter(|it| it.axis.wiring.is_switched());
        let has_a_shortcut = shortcuts.any(|it| it.axis.scope <= outermost && it.spans(layer));
        has_the_wiring && layer.axis.routed && layer.axis.scope > Scope::Chip && !has_a_shortcut
    };
    let sites: u32 = own.iter().map(|layer| layer.axis.size).product();
    let is_whole = sites as usize == group.len() && topology.width(Scope::Chip) == 1;
    (is_whole && own.iter().all(is_uniform)).then_some(axes)
}

fn is_closed(layer: &Layer) -> bool {
    layer.axis.wiring == Wiring::Ring && layer.axis.size > 2
}

fn farthest_coordinate(layer: &Layer) -> u32 {
    if is_closed(layer) {
        layer.axis.size / 2
    } else {
        layer.axis.size - 1
    }
}

/// Returns a link that halves the axis, and its seconds for each byte of the call's size.
fn busiest_link(layer: &Layer, first: Rank) -> Option<(Link, f64)> {
    let size = layer.axis.size;
    let half = size / 2;
    let hop = layer.hop(layer.moved(first, half - 1), layer.moved(first, half))?;
    let crossing = f64::from(half) * f64::from(size - half) / f64::from(size);
    let links = if is_closed(layer) { 2.0 } else { 1.0 };
    Some((hop.legs[0].link, crossing / links / hop.width))
}

/// Returns what one member pays for its messages. Each costs as much as on the dearest of its axes.
fn message_seconds(layers: &[&Layer]) -> f64 {
    let by_cost = |a: &&&Layer, b: &&&Layer| a.charges.message.total_cmp(&b.charges.message);
    let mut reached = 1.0;
    let mut seconds = 0.0;
    for layer in layers.iter().sorted_by(by_cost) {
        let further = reached * f64::from(layer.axis.size - 1);
        seconds += further * layer.charges.message;
        reached += further;
    }
    seconds
}
