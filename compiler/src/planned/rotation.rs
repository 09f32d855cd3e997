//! Runs the same phases with each axis of a torus first in turn, to keep all its links busy.

use itertools::Itertools;
use kanga_ir::{Kind, Topology};

use crate::{machine::links_chips_directly, outline::Phase};

/// Returns one track for each rotation, or `None` if the phases cannot be rotated.
pub fn rotations(topology: &Topology, phases: &[Phase]) -> Option<Vec<Vec<Phase>>> {
    let is_direct = |&axis: &usize| links_chips_directly(&topology.layers()[axis]);
    let axes = phases.iter().filter_map(axis_of).filter(is_direct);
    let axes = axes.unique().collect_vec();
    let (scatters, mut gathers): (Vec<Phase>, Vec<Phase>) =
        (phases.iter()).partition(|phase| phase.kind == Kind::ReduceScatter);
    if axes.len() < 2 || gathers.iter().any(|phase| phase.kind != Kind::AllGather) {
        return None;
    }

    // The gathers mirror the scatters, so they are rotated in reverse.
    gathers.reverse();
    let track = |turn: usize| {
        let mut track = rotated(&scatters, &axes, turn);
        track.extend(rotated(&gathers, &axes, turn).into_iter().rev());
        track
    };
    Some((0..axes.len()).map(track).collect())
}

/// The phases on other axes keep their places.
fn rotated(phases: &[Phase], axes: &[usize], turn: usize) -> Vec<Phase> {
    let new_order = |phase: &Phase| {
        let index = axes.iter().position(|&axis| Some(axis) == axis_of(phase))?;
        Some((index + turn) % axes.len())
    };
    let places = phases.iter().positions(|phase| new_order(phase).is_some());
    let moved = places.clone().map(|it| phases[it]).sorted_by_key(new_order);
    let mut rotated = phases.to_vec();
    for (place, phase) in places.zip(moved) {
        rotated[place] = phase;
    }
    rotated
}

fn axis_of(phase: &Phase) -> Option<usize> {
    phase.digit()?.axis
}
