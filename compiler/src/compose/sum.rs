//! Sums that one rank takes over a list of places, in the order that the collective asks for.
//!
//! That is one fold, unless the order is `tree`. Then each addition is an instruction of its own:
//!
//! ```text
//! step 1   t0 = a + b     t1 = c + d     t2 = e      Only this step reads from other ranks.
//! step 2   t0 = t0 + t1
//! step 3   to = t0 + t2
//! ```
//!
//! The later steps are local, so they cost nothing in the time model, and back ends fuse them.

use std::borrow::Cow;

use kanga_ir::{Order, Place, Run, Step};

use super::{Emit, Steps, Task};

pub struct Sum<'a> {
    pub chunks: &'a [Run],
    pub to: Place,
    /// They are in the members' order. For the result to be part of the group's pairwise sum, each
    /// must hold the same power of two of members, except that the last may hold fewer.
    pub from: Cow<'a, [Place]>,
}

/// Writes one sum for each turn, from step `first` on, and returns the number of steps.
///
/// No sum has more than `most_sources`. Sums at the same rank must be of different chunks.
pub fn sum_in_turns<'a>(
    task: &Task,
    out: &mut Steps,
    first: usize,
    turns: usize,
    most_sources: usize,
    sum_of_turn: impl Fn(usize) -> Sum<'a>,
) -> usize {
    if task.order != Order::Tree {
        out.fill_in_turns(first, turns, |turn, step| {
            let sum = sum_of_turn(turn);
            sum.write_last_fold(&sum.from, step);
        });
        return 1;
    }
    let levels = most_sources.next_power_of_two().ilog2().max(1) as usize;
    for level in 0..levels {
        out.fill_in_turns(first + level, turns, |turn, step| {
            sum_of_turn(turn).write_level(task, level, step);
        });
    }
    levels
}

impl Sum<'_> {
    /// Adds the neighbouring sums of 2^`level` sources each.
    fn write_level(&self, task: &Task, level: usize, step: &mut Step) {
        let count = self.from.len();
        let span = 1 << level;
        if level > 0 && count <= span {
            return;
        }
        let rank = self.to.rank;
        let temporary = |start: usize| rank.at(task.spare(start / 2));
        let held = |start: usize| {
            let is_unpaired_and_local = start + 1 == count && self.from[start].rank == rank;
            if level == 0 || is_unpaired_and_local {
                self.from[start]
            } else {
                temporary(start)
            }
        };
        if count == 1 {
            return self.write_last_fold(&self.from, step);
        }
        for left in (0..count).step_by(2 * span) {
            let right = left + span;
            if count <= 2 * span {
                self.write_last_fold(&[held(left), held(right)], step);
            } else if right < count {
                step.fold_in_order(self.chunks, temporary(left), [held(left), held(right)]);
            } else if held(left).rank != rank {
                // Fetching it later would cost a second latency.
                step.copy(self.chunks, temporary(left), held(left));
            }
        }
    }

    fn write_last_fold(&self, sources: &[Place], step: &mut Step) {
        match *sources {
            [only] => step.copy(self.chunks, self.to, only),
            _ => step.fold_in_order(self.chunks, self.to, sources.iter().copied()),
        }
    }
}
