//! A time that no schedule can beat: the greatest that a cut along the axes, or the farthest pair, demands.

use itertools::Itertools;
use kanga_ir::{
    Collective, Kind, Rank, Topology,
    topology::{Layer, Scope, Wiring},
    units::Bytes,
};

use crate::time::Line;

pub struct Bound(Line);

impl Bound {
    pub fn new(topology: &Topology, collective: &Collective) -> Bound {
        let layers = topology.layers();
        let of_all_sites = |layer: &Layer| {
            let sites = (0..topology.ranks()).step_by(layer.unit() as usize).map(Rank);
            sites.map(|site| Port::new(layer, site)).collect_vec()
        };
        let ports = layers.iter().map(of_all_sites).collect_vec();
        let mut line = Line::default();
        for first_cut in (0..layers.len()).filter(|&index| layers[index].axis.size > 1) {
            let (width, doors) = (layers[first_cut].stride, doors(topology, &ports, first_cut));
            for group in &collective.groups {
                line.per_byte = line.per_byte.max(seconds_per_byte(collective, group, width, &doors));
            }
        }
        line.latency = collective.groups.iter().map(|group| farthest(topology, collective, group)).fold(0.0, f64::max);
        Bound(line)
    }

    /// Without barriers, transfers and latencies can overlap, so only the larger holds.
    pub fn seconds(&self, size: Bytes) -> f64 {
        self.0.latency.max(self.0.per_byte * size.0 as f64)
    }
}

/// What a site is attached to on one axis, and the bytes per second that can leave and enter there.
#[derive(Clone, Copy)]
struct Port {
    id: u32,
    leaving: f64,
    entering: f64,
}

impl Port {
    fn new(layer: &Layer, site: Rank) -> Port {
        let leaving = layer.capacity(site, false);
        let entering =
            if matches!(layer.axis.wiring, Wiring::Graph { .. }) { layer.capacity(site, true) } else { leaving };
        Port { id: layer.port(site), leaving, entering }
    }
}

/// Cuts the machine into parts that hold all axes before `first_cut`, and gives the bandwidth out of and into each.
fn doors(topology: &Topology, ports: &[Vec<Port>], first_cut: usize) -> Vec<(f64, f64)> {
    let layers = topology.layers();
    let width = layers[first_cut].stride as usize;
    let mut doors = vec![(0.0, 0.0); topology.ranks() as usize / width];
    for (layer, ports) in layers.iter().zip(ports).skip(first_cut) {
        // What passes a spine has passed the ports below it, so it is no further door if those are cut.
        let is_cut = |below: &Layer| layers[first_cut..].iter().any(|cut| cut.axis.name == below.axis.name);
        if layer.below().is_some_and(is_cut) || (layer.axis.size == 1 && !layer.axis.wiring.is_switched()) {
            continue;
        }
        let unit = layer.unit() as usize;
        for (part, door) in doors.iter_mut().enumerate() {
            let mut inside = ports[part * width / unit..((part + 1) * width).div_ceil(unit)].to_vec();
            inside.sort_by_key(|port| port.id);
            for port in inside.iter().dedup_by(|a, b| a.id == b.id) {
                *door = (door.0 + port.leaving, door.1 + port.entering);
            }
        }
    }
    doors
}

fn seconds_per_byte(collective: &Collective, group: &[Rank], width: u32, doors: &[(f64, f64)]) -> f64 {
    let part_of = |position: usize| (group[position].0 / width) as usize;
    let parts = (0..group.len()).map(part_of).sorted().dedup_with_count().collect_vec();
    if parts.len() < 2 {
        return 0.0;
    }
    if collective.kind == Kind::Permute {
        let crossing = collective.pairs.iter().filter(|&&(from, to)| part_of(from) != part_of(to));
        let arrivals = crossing.map(|&(from, to)| (part_of(to), from)).sorted().dedup().map(|(part, _)| part);
        return arrivals.dedup_with_count().map(|(blocks, part)| blocks as f64 / doors[part].1).fold(0.0, f64::max);
    }
    let (p, root) = (group.len() as f64, part_of(collective.root));
    let of_part = |&(members, part): &(usize, usize)| {
        let (own, is_root) = (members as f64 / p, f64::from(part == root));
        let (leaving, entering) = match collective.kind {
            Kind::AllGather => (own, 1.0 - own),
            Kind::ReduceScatter => (1.0 - own, own),
            Kind::Broadcast => (is_root, 1.0 - is_root),
            Kind::Reduce => (1.0 - is_root, is_root),
            Kind::AllReduce => (1.0, 1.0),
            _ => (p * own * (1.0 - own), p * own * (1.0 - own)),
        };
        f64::max(leaving / doors[part].0, entering / doors[part].1)
    };
    let together = 2.0 * (parts.len() - 1) as f64 / parts.iter().map(|&(_, part)| doors[part].0).sum::<f64>();
    parts.iter().map(of_part).fold(if collective.kind == Kind::AllReduce { together } else { 0.0 }, f64::max)
}

/// The least latency of one hop on an axis.
fn hop(layer: &Layer) -> f64 {
    match &layer.axis.wiring {
        Wiring::Graph { edges, .. } => edges.iter().map(|edge| edge.latency).min().unwrap_or_default().seconds(),
        _ => layer.axis.latency.seconds() + layer.below().map_or(0.0, hop),
    }
}

/// The least latency between two members that must communicate.
fn farthest(topology: &Topology, collective: &Collective, group: &[Rank]) -> f64 {
    let layers = topology.layers();

    // A cluster switch or a spine crosses several axes in one hop, and then their latencies do not add.
    let shortcut = |layer: &Layer| {
        layers.iter().filter(|it| !std::ptr::eq(*it, layer) && it.spans(layer)).map(hop).reduce(f64::min)
    };
    let axes = layers.iter().map(|layer| (layer, hop(layer), shortcut(layer))).collect_vec();
    let adds_up = axes.iter().all(|(_, _, shortcut)| shortcut.is_none());
    let between = |a: Rank, b: Rank| {
        let on_chip = topology.chip(a) == topology.chip(b);
        let crossed = axes.iter().filter(|(layer, ..)| (layer.axis.scope == Scope::Chip) == on_chip);
        let each = crossed
            .map(|&(layer, hop, shortcut)| (f64::from(layer.distance(a, b)) * hop).min(shortcut.unwrap_or(f64::MAX)));
        if adds_up { each.sum() } else { each.fold(0.0, f64::max) }
    };
    match collective.kind {
        Kind::Permute => collective.pairs.iter().map(|&(a, b)| between(group[a], group[b])).fold(0.0, f64::max),
        _ => group.iter().map(|&member| between(group[collective.root], member)).fold(0.0, f64::max),
    }
}
