//! Finds the ways in which a right algorithm goes wrong once one of MSCCL's runtimes has loaded it.
//!
//! The runtimes keep numbers in narrow integers, fuse steps, and have connections of limited room.
//! kanga's own back ends do none of that, so they can still run such a file.

use super::{
    algo::{Action, Algo, Buffer, Placement, Protocol},
    fault::{Class, Fault},
    fusion,
    happens_before::HappensBefore,
};

/// A connection's buffer has this many slots, and a message takes at least one.
const SLOTS_PER_CONNECTION: usize = 8;
const SLOTS_PER_SIMPLE_MESSAGE: usize = 4;

/// Returns the first fault of each kind.
pub fn find(algo: &Algo, order: &HappensBefore) -> Vec<Fault> {
    let faults = [
        wrapped_dependency(algo),
        deadlock_on_full_connections(algo, order),
        overwritten_input(algo),
        wrapped_offset(algo),
        uneven_fusion(algo),
    ];
    faults.into_iter().flatten().collect()
}

fn wrapped_dependency(algo: &Algo) -> Option<Fault> {
    for (id, step) in &algo.steps {
        if let Some(dependency) = step.dependency
            && i8::try_from(dependency.block_number).is_err()
        {
            let cause = format!(
                "MSCCL keeps `depid` in 8 bits, and so loads {} as {}, waits for the wrong block, \
                 and can hang: give the blocks that others wait for ids up to {}",
                dependency.block_number,
                dependency.block_number as i8,
                i8::MAX
            );
            return Some(algo.location_of(id).fault(Class::Deadlock, cause));
        }
    }
    None
}

fn deadlock_on_full_connections(algo: &Algo, order: &HappensBefore) -> Option<Fault> {
    let capacity = match algo.protocol {
        Protocol::Simple => SLOTS_PER_CONNECTION / SLOTS_PER_SIMPLE_MESSAGE,
        Protocol::LowLatency | Protocol::LowLatency128 => SLOTS_PER_CONNECTION,
    };
    let cycle = order.cycle_with_capacity(algo, capacity)?;
    let cause = format!(
        "it hangs if a connection holds only {capacity} messages, as MSCCL's do under {}{}",
        algo.protocol,
        cycle.describe(algo)
    );
    Some(cycle.location(algo).fault(Class::Deadlock, cause))
}

/// A caller whose input and output are apart expects to keep its input.
fn overwritten_input(algo: &Algo) -> Option<Fault> {
    if !algo.placements.contains(&Placement::OutOfPlace) {
        return None;
    }
    for (id, step) in &algo.steps {
        let changes_nothing =
            step.count == 0 || (step.action == Action::Copy && step.source == step.destination);
        if let Some(slot) = step.destination
            && slot.buffer == Buffer::Input
            && !changes_nothing
        {
            let cause = format!(
                "it writes {slot}, so on MSCCL an out-of-place call loses its input: \
                 write to the scratch buffer `s` instead"
            );
            return Some(algo.location_of(id).fault(Class::WrongResult, cause));
        }
    }
    None
}

fn wrapped_offset(algo: &Algo) -> Option<Fault> {
    for (id, step) in &algo.steps {
        for slot in step.slots() {
            if i16::try_from(slot.offset).is_err() && !step.is_refused_for(slot) {
                let cause = format!(
                    "MSCCL keeps an offset in 16 bits, and so uses {}[{}] for {slot}: \
                     offsets must not be over 32,767",
                    slot.buffer, slot.offset as i16
                );
                return Some(algo.location_of(id).fault(Class::OutOfRange, cause));
            }
        }
    }
    None
}

/// Fused steps have one count for them all.
fn uneven_fusion(algo: &Algo) -> Option<Fault> {
    for thread_block in algo.thread_blocks.values() {
        for run in fusion::runs(algo, thread_block) {
            let count = algo.steps[run[0]].count;
            if let Some(&step) = run.iter().find(|&&step| algo.steps[step].count != count) {
                let cause = "MSCCL fuses it with the `re` before it, whose `cnt` differs: \
                             give that hasdep=\"1\"";
                return Some(algo.location_of(step).fault(Class::WrongResult, cause));
            }
        }
    }
    None
}
