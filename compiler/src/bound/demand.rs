//! How much data a collective must move across a cut, whatever the schedule.

use std::collections::BTreeSet;

use kanga_ir::{Collective, Kind};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In,
    Out,
}

/// Returns how many times the call's size must enter or leave one side of a cut.
///
/// That side has the members at the positions `inside`, in rising order, of a group of `p`.
pub fn demand(collective: &Collective, p: usize, inside: &[usize], direction: Direction) -> f64 {
    use Direction::{In, Out};

    if inside.is_empty() || inside.len() == p {
        return 0.0;
    }
    let is_inside = |position: usize| inside.binary_search(&position).is_ok();
    if let Some(counts) = &collective.counts {
        let outside: Vec<usize> = (0..p).filter(|&position| !is_inside(position)).collect();
        let exchanged = counts.exchanged(inside, &outside);
        return match direction {
            In => exchanged.received,
            Out => exchanged.sent,
        };
    }
    let own_part = inside.len() as f64 / p as f64;
    let has_root = f64::from(is_inside(collective.root));
    match (collective.kind, direction) {
        (Kind::AllReduce, _) => 1.0,
        (Kind::AllGather, Out) | (Kind::ReduceScatter, In) => own_part,
        (Kind::AllGather, In) | (Kind::ReduceScatter, Out) => 1.0 - own_part,
        (Kind::Broadcast, Out) | (Kind::Reduce, In) => has_root,
        (Kind::Broadcast, In) | (Kind::Reduce, Out) => 1.0 - has_root,
        (Kind::AllToAll | Kind::AllToAllV, _) => all_to_all_demand(p, inside.len()),
        (Kind::Permute, In) => {
            // A block's number is its sender's position, and each block need enter only once.
            let blocks = inside.iter().map(|&it| collective.output_blocks(p, it));
            let senders: BTreeSet<u64> = blocks.flat_map(|blocks| blocks.iter()).collect();
            senders
                .iter()
                .filter(|&&it| !is_inside(it as usize))
                .count() as f64
        }
        // What leaves one side enters another, and is counted there.
        (Kind::Permute, Out) => 0.0,
    }
}

/// Returns how many times the call's size so many members of a group of `p` send to the others,
/// if all counts are equal.
pub fn all_to_all_demand(p: usize, inside: usize) -> f64 {
    (inside * (p - inside)) as f64 / p as f64
}
