//! RDH read as "reduction-distribution hub", which `rdh = hub` selects.
//!
//! ```text
//! 0 ─┐     ┌─ 0     A central rank folds or collects everything,
//! 1 ─┼─ 1 ─┼─ 1     and all copy from it.
//! 2 ─┘     └─ 2
//! ```
//!
//! It takes two steps. In an all-reduce the hub receives and sends (p − 1)S.

use itertools::Itertools;
use kanga_ir::{ChunkSet, Kind, Rank, topology::Wiring};

use crate::{
    compose::{Composer, Emit, Steps, Sum, Task, sum_in_turns},
    machine::Machine,
};

/// About this many members of a large group are compared.
const COMPARED_MEMBERS: usize = 64;

pub struct Hub {
    hub: usize,
}

impl Hub {
    /// The hub is the member that is the fewest hops from its farthest peer.
    pub fn new(machine: &mut Machine, members: &[Rank]) -> Hub {
        // An odd stride does not fall in step with axes whose sizes are powers of two.
        let stride = (members.len() / COMPARED_MEMBERS) | 1;
        let sample = (0..members.len()).step_by(stride);
        let mut eccentricity = |hub: usize| {
            let others = sample.clone().map(|other| members[other]);
            others.map(|other| hops(machine, other, members[hub])).max()
        };
        let hub = sample.clone().min_by_key(|&hub| eccentricity(hub));
        Hub {
            hub: hub.expect("a group is not empty"),
        }
    }
}

fn hops(machine: &mut Machine, from: Rank, to: Rank) -> u32 {
    let layers = machine.topology.layers().iter();
    let mut wirings = layers.clone().map(|layer| &layer.axis.wiring);
    if from != to && wirings.any(|wiring| matches!(wiring, Wiring::Graph { .. })) {
        let route = machine.router.route(from, to);
        route.map_or(u32::MAX, |route| route.hops)
    } else {
        layers.map(|layer| layer.distance(from, to)).sum()
    }
}

impl Composer for Hub {
    fn chunks(&self, _: Kind) -> usize {
        1
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let block_count = task.kind.blocks(task.members.len()) as usize;
        let blocks = (0..block_count).map(|it| task.block(it)).collect_vec();
        let everything = ChunkSet::union(&blocks);
        let scatters = task.kind == Kind::ReduceScatter;
        let at_hub = if scatters && task.has_wide_sums {
            task.members[self.hub].at(task.spare(0))
        } else {
            task.sum_into(self.hub, !scatters)
        };

        let mut steps = 1;
        if task.kind.reduces() {
            steps = sum_in_turns(task, out, 0, 1, task.members.len(), |_| Sum {
                chunks: &everything,
                to: at_hub,
                from: task.inputs().collect(),
            });
        } else {
            for (block, from) in blocks.iter().zip(task.inputs()) {
                out.at(0).copy(block, at_hub, from);
            }
        }
        for member in 0..task.members.len() {
            let wanted = match blocks.get(member) {
                Some(own_block) if scatters => own_block,
                _ => &everything,
            };
            out.at(steps).copy(wanted, task.output(member), at_hub);
        }
    }
}
