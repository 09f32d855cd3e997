//! Asks the methods that suit a group for their cycles, and takes the fastest.

use std::rc::Rc;

use itertools::Itertools;
use kanga_ir::{Buffer, Protocol, Rank, Run, Step, topology::Scope};

use super::{packing, reversal::both_ways, sparse, stitch::stitch, torus};
use crate::{
    compose::SketchedStep,
    machine::{Cycles, Machine, ranks_at},
    sketch::{Profile, Setting},
    slow_routes::SlowRoutes,
};

/// Every number of a family's cycles is tried, unless that would price more hops than this.
const MAX_PRICED_HOPS: usize = 1 << 20;
/// Cycles are compared at a size where bandwidth counts most, and latency decides ties.
const COMPARED_BYTES: f64 = (16 << 20) as f64;

/// Returns one cycle for each channel. The ranks of a chip follow each other.
pub fn through_ranks(machine: &mut Machine, ranks: &[Rank], channels: Option<usize>) -> Cycles {
    let mut chips = machine.split_by(Scope::Chip, ranks);
    if let [only_chip] = &chips[..] {
        chips = only_chip.iter().map(|&position| vec![position]).collect();
    }
    let first_ranks = chips.iter().map(|chip| ranks[chip[0]]).collect_vec();
    let between_chips = through_sites(machine, &first_ranks);
    let lone_rank = Rc::new(vec![vec![0]]);
    let on_chip = |chip: &Vec<usize>| match chip.len() {
        1 => lone_rank.clone(),
        _ => through_sites(machine, &ranks_at(ranks, chip)),
    };
    let on_chips = chips.iter().map(on_chip).collect_vec();

    let cycle = |channel: usize| {
        let mut cycle = Vec::with_capacity(ranks.len());
        for &chip in &between_chips[channel % between_chips.len()] {
            let order = &on_chips[chip][channel % on_chips[chip].len()];
            cycle.extend(order.iter().map(|&local| chips[chip][local]));
        }
        cycle
    };
    (0..channels.unwrap_or(between_chips.len()))
        .map(cycle)
        .collect()
}

/// The `sites` are in rising order, and lie all on one chip or each on its own.
pub fn through_sites(machine: &mut Machine, sites: &[Rank]) -> Rc<Cycles> {
    let key = machine.canonical_key(sites);
    if let Some(known) = machine.known_cycles.get(&key) {
        return known.clone();
    }
    let families = families(machine, sites);
    let cycles = Rc::new(fastest(machine, sites, &families));
    tracing::debug!(sites = sites.len(), cycles = cycles.len(), "found cycles");
    machine.known_cycles.insert(key, cycles.clone());
    cycles
}

fn families(machine: &mut Machine, sites: &[Rank]) -> Vec<Cycles> {
    let in_order = || (0..sites.len()).collect_vec();
    if sites.len() <= 2 {
        return vec![vec![in_order()]];
    }
    let scope = machine.scope(sites);
    let axes = machine.axes_between(sites);
    let woven = torus::weave(machine, sites, &axes);
    let uses_every_link = woven.as_ref().is_some_and(|it| it.len() >= 2 * axes.len());
    let mut families = Vec::from_iter(woven);

    let part_scope = match scope {
        Scope::Cluster => Scope::Pod,
        _ => Scope::Node,
    };
    let parts = machine.split_by(part_scope, sites);
    let mut outer_axes = axes.iter().filter(|layer| layer.axis.scope >= scope);
    if scope > Scope::Node && parts.len() < sites.len() {
        families.extend(stitch(machine, sites, &parts, through_sites));
    } else if machine.share_a_switch(sites) && outer_axes.all(|it| it.axis.wiring.is_switched()) {
        // On a switch, one cycle in any order keeps every port busy.
        families.push(vec![in_order()]);
    } else if !uses_every_link {
        families.extend(search(machine, sites));
        families.push(both_ways([in_order()]));
    }
    if families.is_empty() {
        families.push(both_ways([in_order()]));
    }
    families
}

fn search(machine: &Machine, sites: &[Rank]) -> Vec<Cycles> {
    let Some(neighbours) = sparse::neighbours(machine, sites) else {
        return vec![];
    };
    let mut families = Vec::from_iter(packing::pack(machine, sites, &neighbours));
    if families.is_empty() || sites.len() > packing::THOROUGH_UP_TO {
        families.extend(sparse::families(&neighbours));
    }
    families
}

/// Returns the first few cycles of one family. Of equally fast choices, it takes the one with fewest.
fn fastest(machine: &mut Machine, sites: &[Rank], families: &[Cycles]) -> Cycles {
    let mut choices = vec![];
    for family in families {
        let can_try_all = sites.len() * family.len().pow(2) <= MAX_PRICED_HOPS;
        let fewest = if can_try_all { 1 } else { family.len() };
        choices.extend((fewest..=family.len()).map(|count| &family[..count]));
    }
    if let [only] = choices[..] {
        return only.to_vec();
    }
    choices.sort_by_key(|cycles| cycles.len());
    let mut best = choices[0];
    let mut least_seconds = f64::INFINITY;
    for cycles in choices {
        let seconds = seconds_of_a_step(machine, sites, cycles);
        if seconds < 0.999 * least_seconds {
            best = cycles;
            least_seconds = seconds;
        }
    }
    best.to_vec()
}

fn seconds_of_a_step(machine: &mut Machine, sites: &[Rank], cycles: &[Vec<usize>]) -> f64 {
    let mut step = Step::default();
    for (channel, cycle) in (0..).zip(cycles) {
        for (&from, &to) in cycle.iter().circular_tuple_windows() {
            let chunks = [Run::new(channel, 1)];
            step.push(
                &chunks,
                sites[to].at(Buffer::OUT),
                [sites[from].at(Buffer::IN)],
            );
        }
    }
    let setting = Setting {
        widths: None,
        counts: None,
        attaches_local_steps: false,
        relay_groups: Some(&[sites.to_vec()]),
        slow_routes: &SlowRoutes::default(),
        members: sites.len(),
        chunk_share: &|_| 1.0 / cycles.len() as f64,
    };
    let profile = Profile::new(
        &mut machine.router,
        vec![SketchedStep::whole(step)],
        setting,
    );
    profile.cost[Protocol::Simple].seconds(COMPARED_BYTES)
}
