//! Applies a topology's faults to its ranks and links.

use rangemap::{RangeMap, RangeSet};

use super::{
    check::{Part, ValidationError},
    layer::{Layer, last_switched},
    spec::{Fault, Scope},
};
use crate::Rank;

pub(super) fn absent_ranks(faults: &[Fault]) -> RangeSet<u32> {
    let mut absent = RangeSet::new();
    for fault in faults {
        if let Fault::Absent { first, last } = fault {
            absent.insert(first.0..last.0 + 1);
        }
    }
    absent
}

/// Cuts the links that are down, and slows those that are slow.
pub(super) fn damage_links(
    faults: &[Fault],
    layers: &mut [Layer],
    ranks_per_chip: u32,
) -> Result<(), Vec<ValidationError>> {
    // All links are looked up before any is cut, so that naming one twice is no error.
    for Cut { axis, sites } in find_cuts(faults, layers, ranks_per_chip)? {
        layers[axis].down.insert(sites);
    }
    for index in 0..layers.len() {
        // A spine holds a copy of the layer below it, which must show that layer's faults too.
        if layers[index].below.is_some() {
            let below = layers[last_switched(&layers[..index])].clone();
            layers[index].below = Some(Box::new(below));
        }
        let factors = slow_factors(&layers[index], faults);
        layers[index].has_dead_ports = factors.contains(&0.0);
        layers[index].slow_factors = factors;
    }
    Ok(())
}

struct Cut {
    axis: usize,
    /// The lower site comes first.
    sites: (Rank, Rank),
}

fn find_cuts(
    faults: &[Fault],
    layers: &[Layer],
    ranks_per_chip: u32,
) -> Result<Vec<Cut>, Vec<ValidationError>> {
    let mut cuts = vec![];
    let mut errors = vec![];
    for (index, fault) in faults.iter().enumerate() {
        let Fault::Down { between: [a, b] } = *fault else {
            continue;
        };
        match find_cut(layers, ranks_per_chip, a, b) {
            Some(cut) => cuts.push(cut),
            None => errors.push(ValidationError {
                part: Part::Fault(index),
                message: format!(
                    "no direct link joins ranks {} and {}, so none can be down: \
                     for a port on a switch, use `slow` or `absent`, or `down({}, axis = NAME)`",
                    a.0, b.0, a.0
                ),
            }),
        }
    }
    if errors.is_empty() {
        Ok(cuts)
    } else {
        Err(errors)
    }
}

/// Finds the link between two ranks of one chip, or else between their chips.
fn find_cut(layers: &[Layer], ranks_per_chip: u32, a: Rank, b: Rank) -> Option<Cut> {
    let are_on_one_chip = a.0 / ranks_per_chip == b.0 / ranks_per_chip;
    for (axis, layer) in layers.iter().enumerate() {
        let lower = layer.site(a.min(b));
        let higher = layer.site(a.max(b));
        let is_on_chip = layer.axis.scope == Scope::Chip;
        if is_on_chip != are_on_one_chip || layer.instance(lower) != layer.instance(higher) {
            continue;
        }
        let has_link = |from, to| layer.direct_link(from, to).is_some();
        if has_link(lower, higher) || has_link(higher, lower) {
            let sites = (lower, higher);
            return Some(Cut { axis, sites });
        }
    }
    None
}

/// Returns the fraction of its bandwidth that each port has left, or nothing if none is slow. A
/// port that several faults slow runs at the least of their factors, and a dead one has none left.
fn slow_factors(layer: &Layer, faults: &[Fault]) -> Vec<f64> {
    let mut slowed = vec![];
    for fault in faults {
        match fault {
            Fault::Slow {
                first,
                last,
                axis,
                factor,
            } if *axis == layer.axis.name => slowed.push((first.0..last.0 + 1, *factor)),
            Fault::PortDown { first, last, axis } if *axis == layer.axis.name => {
                slowed.push((first.0..last.0 + 1, 0.0));
            }
            _ => {}
        }
    }
    if slowed.is_empty() {
        return vec![];
    }
    // Merging the ranges first means that each rank is visited once, however many faults overlap.
    // A later range overwrites an earlier one, so the least factors go last.
    slowed.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let factors_by_rank: RangeMap<u32, f64> = slowed.into_iter().collect();

    let mut factors = vec![1.0f64; layer.site_count as usize];
    for (ranks, factor) in factors_by_rank {
        for rank in ranks {
            let port = layer.port(layer.site(Rank(rank))) as usize;
            factors[port] = factors[port].min(factor);
        }
    }
    factors
}
