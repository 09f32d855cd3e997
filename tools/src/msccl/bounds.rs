//! Checks that every step stays within its buffers.
//!
//! A buffer has two sizes: the one that its `<gpu>` declares, and the one that it really has in a
//! call. A step must respect both.

use kanga_ir::Kind;
use kanga_support::figures::counted;

use super::{
    algo::{Action, Algo, Buffer, Slot, StepId},
    fault::{Class, Fault},
};

/// The number of chunks in each of the buffers that a caller passes.
#[derive(Clone, Copy)]
pub struct CallChunks {
    pub input: u32,
    pub output: u32,
}

/// Returns the sizes of a call's buffers, unless the collective is one that does not define them.
pub fn check(algo: &Algo) -> Result<Option<CallChunks>, Fault> {
    let call = match algo.collective.kind() {
        Some(kind) => Some(call_chunks(algo, kind)?),
        None => None,
    };
    for (id, step) in &algo.steps {
        for slot in step.slots() {
            check_slot(algo, id, slot, call)?;
        }
    }
    Ok(call)
}

fn call_chunks(algo: &Algo, kind: Kind) -> Result<CallChunks, Fault> {
    let all = algo.chunks;
    let gpus = algo.gpu_count();
    if !u64::from(all).is_multiple_of(kind.blocks_per_size(gpus as usize)) {
        let collective = algo.collective;
        let cause =
            format!("`nchunksperloop` is {all}, which {collective} cannot share among {gpus} GPUs");
        return Err(algo.location.fault(Class::Malformed, cause));
    }
    Ok(CallChunks {
        input: if kind == Kind::AllGather {
            all / gpus
        } else {
            all
        },
        output: if kind == Kind::ReduceScatter {
            all / gpus
        } else {
            all
        },
    })
}

fn check_slot(algo: &Algo, id: StepId, slot: Slot, call: Option<CallChunks>) -> Result<(), Fault> {
    let step = &algo.steps[id];
    let gpu = &algo.gpus[algo.gpu_of(id) as usize];
    let buffer = slot.buffer;
    let end = slot.offset + step.count;
    let is_written = step.destination == Some(slot);
    let real_size = match buffer {
        Buffer::Input => call.map(|call| call.input),
        Buffer::Output => call.map(|call| call.output),
        Buffer::Scratch => None,
    };
    let declared_size = gpu.declared_chunks[buffer as usize];
    // MSCCL does not hold the source of an `rrc` to the declared size, and its tools leave that
    // source out when they work the size out.
    let is_exempt = real_size.is_some() && step.action == Action::ReceiveReduceCopy && !is_written;

    let bound = if end > declared_size && !is_exempt {
        format!(
            "line {} has {buffer}_chunks=\"{declared_size}\"",
            gpu.location.line
        )
    } else if let Some(real_size) = real_size
        && end > real_size
    {
        format!(
            "with nchunksperloop=\"{}\", the `{buffer}` of {} has {}",
            algo.chunks,
            algo.collective,
            counted(real_size.into(), "chunk")
        )
    } else {
        return Ok(());
    };
    let verb = if is_written { "writes" } else { "reads" };
    let mut slots = slot.to_string();
    if step.count > 1 {
        slots += &format!(" to {}", slot.plus(step.count - 1));
    }
    let cause = format!("it {verb} {slots}, but {bound}");
    Err(algo.location_of(id).fault(Class::OutOfRange, cause))
}
