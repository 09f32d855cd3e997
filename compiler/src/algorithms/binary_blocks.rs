//! Recursive halving that gives the pairwise sum of any number of members (Rabenseifner, 2004).
//!
//! ```text
//! step 1   0 ↔ 1   2 ↔ 3   4 ↔ 5       Each step joins two neighbouring blocks of members, whose
//! step 2   0 1 ↔ 2 3       4 5         members then share the joint sum. A block that has no
//! step 3   0 1 2 3  ↔  4 5             neighbour waits.
//! ```
//!
//! It takes ⌈log2 p⌉ steps. The members of a short block hold more than their part, so it can take
//! twice as long as halving does with a power of two.

use std::ops::Range;

use itertools::Itertools;
use kanga_ir::ChunkSet;

use crate::compose::{Emit, Steps, Task};

/// Leaves the sum of each member's share in its output, and returns the number of steps.
pub fn scatter(task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize {
    let p = shares.len();
    let steps = p.next_power_of_two().ilog2() as usize;
    for index in 0..steps {
        let half = 1 << index;
        let size = 2 * half;
        // The shares of owners that are equal modulo the block's size stay together.
        let with_residue = |residue| ChunkSet::union(shares.iter().skip(residue).step_by(size));
        let chunks = (0..size).map(with_residue).collect_vec();

        out.fill_in_turns(index, p.next_multiple_of(size), |turn, step| {
            let residue = turn % size;
            let start = turn - residue;
            let middle = start + half;
            let end = p.min(start + size);
            if middle < end {
                let sum_of = |block: Range<usize>| {
                    let has_folded = block.len() > 1;
                    task.partial_sum(holder(block, residue), has_folded)
                };
                let to = task.sum_into(holder(start..end, residue), index + 1 == steps);
                let sources = [sum_of(start..middle), sum_of(middle..end)];
                step.fold_in_order(&chunks[residue], to, sources);
            }
        });
    }
    steps
}

/// Returns the member of a block that holds its sum of the shares with this residue.
fn holder(block: Range<usize>, residue: usize) -> usize {
    block.start + residue % block.len().next_power_of_two() % block.len()
}
