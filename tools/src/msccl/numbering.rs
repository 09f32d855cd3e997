//! Checks how MSCCL's runtimes number thread blocks, channels and steps, which a file must follow.
//!
//! These checks come last, because a fault in the meaning tells the author more.

use itertools::Itertools;

use super::{
    algo::{Action, Algo, Step, StepId},
    fault::{Class, Fault, Warning},
    happens_before::HappensBefore,
};

pub fn check(algo: &Algo, order: &HappensBefore, warnings: &mut Vec<Warning>) -> Result<(), Fault> {
    check_ids_and_channels(algo)?;
    check_idle_nops(algo, order)?;
    warnings.extend(misnumbered_step(algo));
    Ok(())
}

fn check_ids_and_channels(algo: &Algo) -> Result<(), Fault> {
    let mut thread_blocks = algo.thread_blocks.values().collect_vec();
    thread_blocks.sort_by_key(|thread_block| (thread_block.gpu, thread_block.number));
    for of_one_gpu in thread_blocks.chunk_by(|first, next| first.gpu == next.gpu) {
        for (thread_block, expected) in of_one_gpu.iter().zip(0..) {
            let location = thread_block.location();
            if thread_block.number != expected {
                let cause = format!("block {expected} is missing: ids must have no gaps");
                return Err(location.fault(Class::Malformed, cause));
            }
            if thread_block.has_peer() && thread_block.channel >= algo.channels {
                let cause = format!(
                    "it uses channel {}, but `nchannels` is only {}",
                    thread_block.channel, algo.channels
                );
                return Err(location.fault(Class::OutOfRange, cause));
            }
        }
    }
    Ok(())
}

/// A runtime counts a `nop` only by the dependency that it holds. After one that holds none, the
/// thread block's counter stays short of the positions that others wait for.
fn check_idle_nops(algo: &Algo, order: &HappensBefore) -> Result<(), Fault> {
    let is_idle_nop = |step: &Step| step.action == Action::Nop && step.dependency.is_none();
    let idle_nops = algo
        .steps
        .keys()
        .filter(|&id| is_idle_nop(&algo.steps[id]))
        .collect_vec();
    for step in algo.steps.keys() {
        let Some(awaited) = order.predecessors[step].awaited else {
            continue;
        };
        let earlier_nops = &idle_nops[..idle_nops.partition_point(|&nop| nop < awaited)];
        if let Some(&nop) = earlier_nops.last()
            && algo.steps[nop].thread_block == algo.steps[awaited].thread_block
        {
            let cause = format!(
                "MSCCL does not count a `nop` that waits for nothing, \
                 so {} misses the signal of step {}: remove it",
                algo.location_of(step),
                algo.steps[awaited].number
            );
            return Err(algo.location_of(nop).fault(Class::Deadlock, cause));
        }
    }
    Ok(())
}

fn misnumbered_step(algo: &Algo) -> Option<Warning> {
    let is_misnumbered = |&step: &StepId| algo.steps[step].number != algo.position_of(step);
    let step = algo.steps.keys().find(is_misnumbered)?;
    let position = algo.position_of(step);
    let cause = format!("it is step {position} by its place, which is what MSCCL and `deps` go by");
    Some(algo.location_of(step).warning(cause))
}
