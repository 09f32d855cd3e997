//! Stitches the cycles of several nodes, or of several pods, into cycles through them all.
//!
//! There is one cycle for each port, and each enters and leaves a part at other ports than the rest.

use std::rc::Rc;

use itertools::Itertools;
use kanga_ir::{
    Rank,
    topology::{Layer, Scope, Wiring},
};
use rustc_hash::FxHashMap;

use crate::machine::{Cycles, Machine, ranks_at};

const MAX_CYCLES: usize = 32;
/// With up to this many sites, it is worth offering more than one family.
const SMALL_GROUP: usize = 4096;
/// The search for paths with distinct ends makes this many moves.
const CUT_BUDGET: usize = 10_000;

/// It finds the cycles through some smaller set of sites.
type FindCycles = fn(&mut Machine, &[Rank]) -> Rc<Cycles>;

/// A node or a pod. Its cycles and ports count its own sites from 0.
struct Part<'a> {
    /// These are the positions of its sites in the whole group.
    positions: &'a [usize],
    cycles: Rc<Cycles>,
    /// There is one for each site.
    ports: Vec<Port>,
}

#[derive(Clone, Copy)]
struct Port {
    id: u32,
    bandwidth: f64,
    is_dead: bool,
}

pub fn stitch(
    machine: &mut Machine,
    sites: &[Rank],
    parts: &[Vec<usize>],
    find_cycles: FindCycles,
) -> Vec<Cycles> {
    let layer = layer_with_the_ports(machine, sites);
    let port = |&rank: &Rank| Port {
        id: layer.port(layer.site(rank)),
        bandwidth: layer.port_bandwidth(layer.site(rank)),
        is_dead: layer.is_port_dead(layer.site(rank)),
    };
    let part = |positions| {
        let own_sites = ranks_at(sites, positions);
        Part {
            positions,
            cycles: find_cycles(machine, &own_sites),
            ports: own_sites.iter().map(port).collect(),
        }
    };
    let parts = parts.iter().map(Vec::as_slice).map(part).collect_vec();

    let has_rails = matches!(layer.axis.wiring, Wiring::Switch { rails: true, .. });
    let mut attached = sites.to_vec();
    attached.retain(|&rank| !layer.is_port_dead(layer.site(rank)));
    let is_on_a_switch = !attached.is_empty() && machine.share_a_switch(&attached);
    let mut families = vec![];
    if has_rails || !is_on_a_switch || attached.len() < sites.len() {
        families.extend(along_rails(machine, sites, &parts, find_cycles));
    }
    if is_on_a_switch && (families.is_empty() || sites.len() <= SMALL_GROUP) {
        families.extend(over_a_switch(&parts, 0.0));
        let ports = parts.iter().flat_map(|part| &part.ports);
        if let Some((narrowest, widest)) = ports.map(|port| port.bandwidth).minmax().into_option()
            && narrowest < widest
        {
            families.extend(over_a_switch(&parts, widest));
        }
    }
    families
}

fn layer_with_the_ports<'a>(machine: &Machine<'a>, sites: &[Rank]) -> &'a Layer {
    let scope = machine.scope(sites);
    let mut layers = machine.topology.layers().iter();
    let crossing = layers.find(|layer| layer.axis.scope == scope && layer.axis.size > 1);
    let mut layer = crossing.expect("some axis parts the sites");
    // A spine is reached through the ports of the switch below it.
    while let Some(below) = layer.below() {
        layer = below;
    }
    layer
}

/// Any port can send to any other. Ports with less than `least_bandwidth` are left idle.
fn over_a_switch(parts: &[Part], least_bandwidth: f64) -> Option<Cycles> {
    let usable_ports = |part: &Part| {
        let is_usable = |port: &Port| !port.is_dead && port.bandwidth >= least_bandwidth;
        let id_if_usable = |port: &Port| is_usable(port).then_some(port.id);
        part.ports.iter().map(id_if_usable).collect_vec()
    };
    let port_counts = parts.iter().map(|part| count_ports(&usable_ports(part)));
    let count = port_counts.min()?;
    if count == 0 {
        return None;
    }

    // Parts that are wired alike share their cycles, and so can share their paths.
    let mut known_paths = FxHashMap::default();
    let mut cycles = vec![vec![]; count];
    for part in parts {
        let cut = || cut_into_paths(&part.cycles, &usable_ports(part), count);
        let paths = known_paths
            .entry(Rc::as_ptr(&part.cycles))
            .or_insert_with(cut);
        for (cycle, path) in cycles.iter_mut().zip(&*paths) {
            cycle.extend(path.iter().map(|&site| part.positions[site]));
        }
    }
    Some(cycles)
}

/// Only sites of equal position are joined, so a cycle enters each part where it left the last.
///
/// It goes through the parts forwards and backwards in turn, between the same two rails. An odd
/// number of parts takes a third rail.
fn along_rails(
    machine: &mut Machine,
    sites: &[Rank],
    parts: &[Part],
    find_cycles: FindCycles,
) -> Option<Cycles> {
    let rails = Rails::new(machine, sites, parts);
    let mut rail_cycles = parts[0].cycles.to_vec();
    for cycle in &mut rail_cycles {
        cycle.retain(|&rail| rails.is_complete[rail]);
    }
    if rail_cycles[0].len() < 2 + parts.len() % 2 {
        return None;
    }

    let first_rail = rail_cycles[0][0];
    let site_on_first_rail =
        |(index, part): (usize, &Part)| sites[part.positions[rails.site(index, first_rail)]];
    let rail_sites = parts.iter().enumerate().map(site_on_first_rail);
    let part_orders = find_cycles(machine, &rail_sites.collect_vec());

    let ports = parts[0].ports.iter().zip(&rails.is_complete);
    let ports = ports.map(|(port, is_complete)| is_complete.then_some(port.id));
    let ports = ports.collect_vec();
    let paths = cut_into_paths(&rail_cycles, &ports, count_ports(&ports));

    let cycle = |((channel, path), order): ((usize, &Vec<usize>), &Vec<usize>)| {
        let entry_rail = |turn: usize| match turn % order.len() {
            turn if !turn.is_multiple_of(2) => path[path.len() - 1],
            turn if turn + 1 == order.len() => path[path.len() - 2],
            _ => path[0],
        };
        let mut cycle = vec![];
        for (turn, &index) in order.iter().enumerate() {
            let part = &parts[index];
            let entry = rails.site(index, entry_rail(turn));
            let exit = rails.site(index, entry_rail(turn + 1));
            let inside = path_between(&part.cycles[channel % part.cycles.len()], entry, exit);
            cycle.extend(inside.into_iter().map(|site| part.positions[site]));
        }
        cycle
    };
    let combinations = paths
        .iter()
        .enumerate()
        .cartesian_product(part_orders.iter());
    Some(combinations.take(MAX_CYCLES).map(cycle).collect())
}

/// A rail is named by its site in the first part.
struct Rails {
    /// For each part, this is where the chip of each site lies within it.
    offsets: Vec<Vec<u32>>,
    /// Whether each rail has a site with a working port in every part.
    is_complete: Vec<bool>,
}

impl Rails {
    fn new(machine: &Machine, sites: &[Rank], parts: &[Part]) -> Rails {
        let topology = machine.topology;
        let width = match machine.scope(sites) {
            Scope::Cluster => topology.width(Scope::Pod),
            _ => topology.width(Scope::Node),
        };
        let offset = |&position: &usize| topology.chip(sites[position]).0 % width;
        let offsets_in = |part: &Part| part.positions.iter().map(offset).collect_vec();
        let offsets = parts.iter().map(offsets_in).collect_vec();
        let is_everywhere = |offset| {
            parts.iter().zip(&offsets).all(|(part, offsets)| {
                let site = offsets.binary_search(offset);
                site.is_ok_and(|site| !part.ports[site].is_dead)
            })
        };
        Rails {
            is_complete: offsets[0].iter().map(is_everywhere).collect(),
            offsets,
        }
    }

    /// The rail must be complete.
    fn site(&self, part: usize, rail: usize) -> usize {
        self.offsets[part].partition_point(|&offset| offset < self.offsets[0][rail])
    }
}

/// Sites that share a port follow each other.
fn count_ports(ports: &[Option<u32>]) -> usize {
    ports.iter().flatten().dedup().count().min(MAX_CYCLES)
}

/// Returns all sites of `cycle`, from `entry` to `exit`, and along it as far as that can be.
fn path_between(cycle: &[usize], entry: usize, exit: usize) -> Vec<usize> {
    let mut path = cycle.to_vec();
    path.rotate_left(cycle.iter().take_while(|&&site| site != entry).count());
    if path[1] == exit {
        path[1..].reverse();
    }
    path.retain(|&site| site != exit);
    path.push(exit);
    path
}

/// Cuts the `cycles`, in turn, into `count` paths that all start at different ports and all end at
/// different ports. If there are fewer such cuts, the rest are made anywhere.
fn cut_into_paths(cycles: &[Vec<usize>], ports: &[Option<u32>], count: usize) -> Cycles {
    let cycle_of = |path: usize| &cycles[path % cycles.len()];
    let end_ports = |path: usize, cut: usize| {
        let cycle = cycle_of(path);
        let last = (cut + cycle.len() - 1) % cycle.len();
        Some((ports[cycle[cut]]?, ports[cycle[last]]?))
    };
    let can_follow = |cuts: &[usize], cut: usize| {
        let Some((start, end)) = end_ports(cuts.len(), cut) else {
            return false;
        };
        let mut taken = (0..)
            .zip(cuts)
            .filter_map(|(path, &cut)| end_ports(path, cut));
        taken.all(|(other_start, other_end)| other_start != start && other_end != end)
    };

    // This is a backtracking search that remembers how far it has come.
    let mut cuts = vec![];
    let mut best = vec![];
    let mut first_untried = 0;
    for _ in 0..CUT_BUDGET {
        if best.len() == count {
            break;
        }
        let mut untried = first_untried..cycle_of(cuts.len()).len();
        if let Some(cut) = untried.find(|&cut| can_follow(&cuts, cut)) {
            cuts.push(cut);
            first_untried = 0;
        } else if let Some(cut) = cuts.pop() {
            first_untried = cut + 1;
        }
        if cuts.len() > best.len() {
            best.clone_from(&cuts);
        }
    }

    let path = |index: usize| {
        let mut path = cycle_of(index).clone();
        let cut = best.get(index).copied().unwrap_or(index % path.len());
        path.rotate_left(cut);
        path
    };
    (0..count).map(path).collect()
}
