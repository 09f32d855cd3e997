//! The interface of an algorithm's dataflow.

use kanga_ir::{ChunkSet, Kind};

use super::{Emit, Steps, Task};

/// An algorithm that has been fitted to the wiring of one group.
pub trait Composer {
    /// Returns how many chunks each block must have for the composer to share them out evenly.
    fn chunks(&self, kind: Kind) -> usize;

    fn channels(&self) -> usize {
        1
    }

    /// Whether any two of its sets of chunks are disjoint, or one holds the other. A proof then takes
    /// each set as a whole, however many ranges it has.
    fn has_nested_sets(&self) -> bool {
        true
    }

    /// Writes the task's instructions from step 0 on. Its members are those that were fitted.
    fn compose(&self, task: &Task, out: &mut Steps);
}

/// For algorithms whose all-reduce is their reduce-scatter followed by their all-gather.
pub trait ScatterGather {
    /// Leaves the sum of each member's share in its output, and returns the number of steps.
    fn scatter(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps) -> usize;

    /// Hands the share in each member's input to all, from step `first` on.
    fn gather(&self, task: &Task, shares: &[ChunkSet], out: &mut Steps, first: usize);

    fn shares(&self, task: &Task) -> Vec<ChunkSet> {
        task.shares()
    }

    /// Composes the halves that the task's collective has.
    fn scatter_then_gather(&self, task: &Task, out: &mut Steps) {
        let shares = self.shares(task);
        if task.kind == Kind::AllGather {
            return self.gather(task, &shares, out, 0);
        }
        let steps = self.scatter(task, &shares, out);
        if task.kind == Kind::AllReduce {
            self.gather(&task.then_gather(), &shares, out, steps);
        }
    }
}

/// Returns the chunks that a block needs for each of `owners` to have a share of it.
pub fn chunks_to_share(kind: Kind, owners: usize) -> usize {
    if kind == Kind::AllReduce { owners } else { 1 }
}

/// In a group of one, every algorithm only copies the input.
pub struct LoneMember;

impl Composer for LoneMember {
    fn chunks(&self, _: Kind) -> usize {
        1
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        if task.kind != Kind::Permute || !task.pairs.is_empty() {
            let step = out.at(0);
            step.copy(&task.block(0), task.output(0), task.input(0));
        }
    }
}
