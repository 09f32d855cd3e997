//! Chooses the groups of a grouped mesh.

use itertools::Itertools;
use kanga_ir::{Rank, topology::Wiring};

use super::figures::AxisFigures;
use crate::outline::Tier;

/// Neuron's grouped mesh on Inf2 has groups of this size.
const NEURON_GROUP: usize = 6;
/// A group is at most as large as the default of `mesh_max_nodes`.
const LARGEST_GROUP: usize = 16;

/// Returns the groups that the wiring itself suggests, if it does.
pub fn natural_groups(axes: &[AxisFigures], seats: &[Rank]) -> Option<Tier> {
    let between_chips = axes.iter().filter(|axis| !axis.is_on_chip());
    let axis = between_chips.exactly_one().ok()?;
    match axis.layer.axis.wiring {
        Wiring::Ring | Wiring::Line => {
            let ranks = seats.len();
            let has_shared_chips = axes.len() > 1;
            let is_like_inf2 =
                has_shared_chips && ranks > NEURON_GROUP && ranks.is_multiple_of(NEURON_GROUP);
            is_like_inf2.then_some(Tier::Groups(NEURON_GROUP))
        }
        Wiring::Graph { .. } => cliques(axis, seats[0]),
        _ => None,
    }
}

/// A DGX-1 has two sets of four GPUs, each fully linked. This looks for such sets of neighbours.
fn cliques(axis: &AxisFigures, seat: Rank) -> Option<Tier> {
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
    (size < sites && axis.diameter > 1.0).then_some(Tier::Span(size * layer.stride))
}

/// Returns the size of group that gives the least latency, if a step takes `latency` and a message
/// takes `message`. Groups that are not all equal need one more step, and lose bandwidth.
pub fn best_group_size(ranks: usize, latency: f64, message: f64) -> usize {
    // Where messages are free, the smallest groups that save a step still make the smallest schedule.
    let message = message.max(1e-3 * latency).max(f64::MIN_POSITIVE);
    let seconds = |size: usize| {
        let across = ranks.div_ceil(size);
        let handover = if ranks.is_multiple_of(size) {
            0.0
        } else {
            latency + 8.0 * message / size as f64
        };
        mesh_seconds(size, latency, message) + least_latency(across, latency, message) + handover
    };
    let sizes = (2..=LARGEST_GROUP.min(ranks.div_ceil(2)).max(2)).rev();
    let best = sizes.min_by(|&a, &b| seconds(a).total_cmp(&seconds(b)));
    best.expect("two is always tried")
}

/// Returns the best power of two for groups that follow the pairwise sum. The members of a short last
/// group each send for several, so it should be at least half full.
pub fn best_aligned_size(ranks: usize, latency: f64, message: f64) -> usize {
    let message = message.max(1e-3 * latency).max(f64::MIN_POSITIVE);
    let score = |size: usize| {
        let last = (ranks - 1) % size + 1;
        let across = least_latency(ranks.div_ceil(size), latency, message);
        let extra_bytes = 1.0 / last as f64 - 1.0 / size as f64;
        (mesh_seconds(size, latency, message) + across) * (1.0 + 2.0 * extra_bytes)
    };
    let sizes = [16, 8, 4, 2].into_iter().filter(|&size| size < ranks);
    let best = sizes.min_by(|&a, &b| score(a).total_cmp(&score(b)));
    best.unwrap_or(2)
}

/// Estimates the latency of the best number of levels of meshes on this many ranks.
pub fn least_latency(ranks: usize, latency: f64, message: f64) -> f64 {
    let fewest_levels = (ranks as f64).log(LARGEST_GROUP as f64).ceil().max(1.0) as u32;
    let with_levels = |levels: u32| {
        let levels = f64::from(levels);
        levels * (latency + ((ranks as f64).powf(1.0 / levels) - 1.0) * message)
    };
    let all = (fewest_levels..=fewest_levels.max(ranks.ilog2())).map(with_levels);
    all.fold(f64::INFINITY, f64::min)
}

fn mesh_seconds(ranks: usize, latency: f64, message: f64) -> f64 {
    latency + (ranks - 1) as f64 * message
}
