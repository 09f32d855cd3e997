//! Works out which members and chunks each subgroup has in a phase of `planned`.
//!
//! ```text
//! reduce-scatter over x           on S
//!   reduce-scatter over y         on S/x       Each reduce-scatter narrows the data that the
//!     all-reduce over z           on S/(x·y)   phases inside it work on, until its all-gather
//!   all-gather over y                          widens it again.
//! all-gather over x
//! ```

use itertools::Itertools;
use kanga_ir::{ChunkSet, Kind};

use super::{Digit, Phase, scattered_over};
use crate::{
    compose::{Blocks, StagePosition, Task},
    machine::positions_by_rank,
};

/// Calls `visit` with the task of each subgroup in one of the `phases` that together do `task`.
pub fn for_each_subtask(task: &Task, phases: &[Phase], index: usize, mut visit: impl FnMut(&Task)) {
    let kind = phases[index].kind;
    let digit = phases[index].digit().expect("it is a phase of `planned`");
    let mut digits = scattered_over(phases, index);
    if matches!(kind, Kind::ReduceScatter | Kind::AllGather) {
        // Such a phase has a block for each member of the subgroup.
        digits.push(digit);
    }
    let positions = positions_by_rank(task.members);
    let shards = shards(task, &positions, &digits);

    let kinds = phases.iter().map(|phase| phase.kind);
    let stage = task.stage(kind, StagePosition::new(kinds, index));
    for places in digit.subgroups(positions.len()) {
        let member = |&place: &usize| task.members[positions[place]];
        let block = |&place: &usize| shards[shard_number(&digits, place)].clone();
        visit(&Task {
            members: &places.iter().map(member).collect_vec(),
            blocks: Blocks::Listed(&places.iter().map(block).collect_vec()),
            ..stage
        });
    }
}

/// Members that agree on all the `digits` work on the same *shard* of the data.
fn shard_number(digits: &[Digit], place: usize) -> usize {
    let digits = digits.iter();
    digits.fold(0, |number, digit| number * digit.extent + digit.of(place))
}

/// Returns the chunks of each shard.
fn shards(task: &Task, positions: &[usize], digits: &[Digit]) -> Vec<ChunkSet> {
    if task.kind == Kind::AllReduce {
        // There is one block, and each digit cuts the pieces of the one before it.
        let mut shards = vec![task.block(0)];
        for digit in digits {
            let pieces = shards.iter().flat_map(|shard| shard.pieces(digit.extent));
            shards = pieces.collect();
        }
        return shards;
    }
    // Each member owns a block, and a shard has the blocks of its members.
    let mut blocks = vec![vec![]; digits.iter().map(|digit| digit.extent).product()];
    for (place, &position) in positions.iter().enumerate() {
        blocks[shard_number(digits, place)].push(task.block(position));
    }
    blocks.iter().map(ChunkSet::union).collect()
}
