//! Cuts a band into stages, each of which is one kernel, so that messages can move between them.
//!
//! A message needs a cut somewhere between the step that writes it and the first step that reads
//! it. Finding the fewest cuts is the interval stabbing problem, and its greedy solution is
//! optimal: take the intervals in the order of their ends, and cut as late as possible.

use crate::fold_order::OrderedFold;

/// The steps between which a message must move.
pub(super) struct MessageSpan {
    pub written: u32,
    pub first_read: u32,
}

/// A fold, and the stage whose kernel runs it. One that forwards a value at the very start of a
/// kernel has the last step of the stage before.
#[derive(Clone, Copy)]
pub(super) struct StagedFold {
    pub stage: usize,
    pub fold: OrderedFold,
}

/// All ranks of a group have the same stages, so their kernels and messages cannot wait for each
/// other in a circle.
pub(super) struct Stages {
    /// The last step of each stage but the final one, in rising order.
    last_steps: Vec<u32>,
}

impl Stages {
    pub fn fewest(mut spans: Vec<MessageSpan>) -> Stages {
        spans.sort_unstable_by_key(|span| span.first_read);
        let mut last_steps = vec![];
        for span in spans {
            if last_steps.last().is_none_or(|&cut| cut < span.written) {
                last_steps.push(span.first_read - 1);
            }
        }
        Stages { last_steps }
    }

    pub fn count(&self) -> usize {
        self.last_steps.len() + 1
    }

    pub fn of_step(&self, step: u32) -> usize {
        self.last_steps.partition_point(|&last| last < step)
    }
}
