//! Finds the runs of `re` steps that MSCCL's loaders fuse into one sum of several sources.

use super::algo::{Action, Algo, Step, StepId, ThreadBlock};

/// The kernel has room for this many sources in one sum.
pub const MAX_SOURCES: usize = 16;

/// Returns each run of a thread block, with its steps in their order. No run is empty.
pub fn runs(algo: &Algo, thread_block: &ThreadBlock) -> Vec<Vec<StepId>> {
    let mut runs: Vec<Vec<StepId>> = vec![];
    let mut reductions = 0;
    for id in thread_block.steps() {
        let step = &algo.steps[id];
        if step.action != Action::Reduce {
            continue;
        }
        let previous = algo.previous_in_thread_block(id);
        // The loader counts the `re` steps of the whole thread block and not those of the run, so
        // it cuts a run only this once.
        let continues_run = reductions != MAX_SOURCES
            && previous.is_some_and(|previous| are_fused(&algo.steps[previous], step));
        match runs.last_mut() {
            Some(run) if continues_run => run.push(id),
            _ => runs.push(vec![id]),
        }
        reductions += 1;
    }
    runs
}

fn are_fused(previous: &Step, reduction: &Step) -> bool {
    let source_buffer = |step: &Step| step.source.map(|source| source.buffer);
    previous.action == Action::Reduce
        && previous.destination == reduction.destination
        && source_buffer(previous) == source_buffer(reduction)
        && !previous.signals
        && reduction.dependency.is_none()
}
