//! Chooses the groups of a grouped mesh.

use itertools::Itertools;
use kanga_ir::{Rank, topology::Wiring};

use super::figures::AxisFigures;
use crate::outline::Tier;

/// Neuron's grouped mesh on Inf2 has groups of this size.
const NEURON_GROUP: usize = 6;
/// A group is at most as large as the default of `mesh_max_nodes`.
const LARGEST_GROUP: usize = 16;

pub struct Grouping {
    pub tier: Tier,
    pub size: usize,
    /// Whether the wiring suggests these groups.
    pub is_natural: bool,
    /// Whether all groups have the same size.
    pub is_even: bool,
    /// The busiest member serves this many rails. Only a short last block of the pairwise sum has several.
    pub most_rails: usize,
}

/// What a step of a mesh costs, apart from its bytes.
#[derive(Clone, Copy)]
pub struct StepCost {
    pub latency: f64,
    /// This is paid for each peer.
    pub message: f64,
}

impl Grouping {
    /// If `is_pairwise`, the groups must be blocks of the pairwise sum.
    pub fn new(
        axes: &[AxisFigures],
        seats: &[Rank],
        step: StepCost,
        is_pairwise: bool,
    ) -> Grouping {
        let ranks = seats.len();
        // Where messages are free, the smallest groups that save a step make the smallest schedule.
        let step = StepCost {
            message: step.message.max(1e-3 * step.latency).max(1e-15),
            ..step
        };
        let natural = natural_groups(axes, seats);
        let natural = natural.filter(|(_, size)| !is_pairwise || size.is_power_of_two());
        let size = match natural {
            Some((_, size)) => size,
            None if is_pairwise => best_aligned_size(ranks, step),
            None => best_size(ranks, step),
        };
        let tier = match natural {
            _ if is_pairwise => Tier::AlignedGroups(size),
            Some((tier, _)) => tier,
            None => Tier::Groups(size),
        };
        Grouping {
            tier,
            size,
            is_natural: natural.is_some(),
            is_even: ranks.is_multiple_of(size),
            most_rails: if is_pairwise {
                size / last_size(ranks, size)
            } else {
                1
            },
        }
    }
}

impl StepCost {
    fn of_mesh(self, ranks: f64) -> f64 {
        self.latency + (ranks - 1.0) * self.message
    }

    /// Estimates the latency of the best number of levels of meshes on this many ranks.
    pub fn in_levels(self, ranks: usize) -> f64 {
        let fewest = (ranks as f64).log(LARGEST_GROUP as f64).ceil().max(1.0) as u32;
        let with_levels = |levels: u32| {
            let levels = f64::from(levels);
            levels * self.of_mesh((ranks as f64).powf(1.0 / levels))
        };
        let all = (fewest..=fewest.max(ranks.ilog2())).map(with_levels);
        all.fold(f64::INFINITY, f64::min)
    }

    fn in_groups(self, ranks: usize, size: usize) -> f64 {
        self.of_mesh(size as f64) + self.in_levels(ranks.div_ceil(size))
    }
}

/// Returns the groups that the wiring itself suggests, if it does, with their size.
fn natural_groups(axes: &[AxisFigures], seats: &[Rank]) -> Option<(Tier, usize)> {
    let between_chips = axes.iter().filter(|axis| !axis.is_on_chip());
    let axis = between_chips.exactly_one().ok()?;
    match axis.layer.axis.wiring {
        Wiring::Ring | Wiring::Line => {
            let ranks = seats.len();
            let has_shared_chips = axes.len() > 1;
            let is_like_inf2 =
                has_shared_chips && ranks > NEURON_GROUP && ranks.is_multiple_of(NEURON_GROUP);
            is_like_inf2.then_some((Tier::Groups(NEURON_GROUP), NEURON_GROUP))
        }
        Wiring::Graph { .. } => cliques(axis, seats[0]).filter(|&(_, size)| size < seats.len()),
        _ => None,
    }
}

/// A DGX-1 has two sets of four GPUs, each fully linked. This looks for such sets of neighbours.
fn cliques(axis: &AxisFigures, seat: Rank) -> Option<(Tier, usize)> {
    let layer = axis.layer;
    let site = |coordinate| layer.moved(layer.site(seat), coordinate);
    let is_clique = |size: u32| {
        let mut pairs = (0..size).array_combinations();
        pairs.all(|[a, b]| layer.hop(site(a), site(b)).is_some())
    };
    let sites = layer.axis.size;
    let sizes = (2..=sites.min(LARGEST_GROUP as u32)).rev();
    let mut divisors = sizes.filter(|&size| sites.is_multiple_of(size));
    let size = divisors.find(|&size| is_clique(size))?;
    let tier = Tier::Span(size * layer.stride);
    (size < sites && axis.diameter > 1.0).then_some((tier, size as usize))
}

/// Uneven groups need one more step. They also lose a rail, which hurts small groups the most.
fn best_size(ranks: usize, step: StepCost) -> usize {
    least_by(2..=LARGEST_GROUP.min(ranks.div_ceil(2)), |size| {
        let seconds = step.in_groups(ranks, size);
        if ranks.is_multiple_of(size) {
            seconds
        } else {
            (seconds + step.latency) * (1.0 + 1.0 / size as f64)
        }
    })
}

/// The members of a short last group each send for several, so it should be at least half full.
fn best_aligned_size(ranks: usize, step: StepCost) -> usize {
    let sizes = (2..=LARGEST_GROUP.min(ranks - 1)).filter(|size| size.is_power_of_two());
    least_by(sizes, |size| {
        let last = last_size(ranks, size);
        let extra_bytes = 1.0 / last as f64 - 1.0 / size as f64;
        step.in_groups(ranks, size) * (1.0 + 2.0 * extra_bytes)
    })
}

fn last_size(ranks: usize, size: usize) -> usize {
    (ranks - 1) % size + 1
}

/// Of sizes with equal scores, it takes the largest.
fn least_by(sizes: impl DoubleEndedIterator<Item = usize>, score: impl Fn(usize) -> f64) -> usize {
    let best = sizes.rev().min_by(|&a, &b| score(a).total_cmp(&score(b)));
    best.unwrap_or(2)
}
