//! Finds the reasons for which a runtime would not load a file, although its algorithm is right.
//!
//! The rules are those of `msccl_parser.cc`, which Azure's runtime and RCCL share, and of `topo.cc`
//! in Microsoft's runtime. Every file is held to the first. Only a file in Microsoft's dialect is
//! held to the second as well. Each warning is given for the first place that earns it.

use itertools::Itertools;
use kanga_support::figures::grouped;
use rustc_hash::FxHashMap;

use super::{
    algo::{Action, Algo, Buffer, Step, StepId, ThreadBlock},
    bounds::CallChunks,
    fault::Warning,
    fusion,
};

const MAX_STEPS: usize = 64;
const MICROSOFT_MAX_STEPS: usize = 256;
const MAX_THREAD_BLOCKS: u32 = 1024;
const MICROSOFT_MAX_THREAD_BLOCKS: u32 = 216;
const MAX_CHUNKS_PER_STEP: u32 = 71;
const MAX_CHANNELS: u32 = 32;
/// This counts the peers that a GPU sends to, and apart from them those that it receives from.
const MAX_PEERS_PER_CHANNEL: u32 = 32;
const MAX_GPUS: u32 = 1024;
/// A rank keeps the `<algo>`, every `<gpu>`, and its own thread blocks and steps.
const MAX_ELEMENTS: usize = 4095;

pub fn check(algo: &Algo, call: Option<CallChunks>) -> Vec<Warning> {
    let mut warnings = vec![];
    for rule in [dialect, too_many_gpus, too_many_elements, too_many_peers] {
        warnings.extend(rule(algo));
    }
    for rule in [
        too_many_thread_blocks,
        too_many_steps,
        high_channel,
        large_count,
        large_offset,
        dangling_nop,
        long_fusion,
    ] {
        let mut thread_blocks = algo.thread_blocks.values();
        warnings.extend(thread_blocks.find_map(|thread_block| rule(algo, thread_block)));
    }
    if algo.dialect.is_microsofts {
        warnings.extend(call.and_then(|call| wrong_declared_size(algo, call)));
    }
    warnings
}

fn dialect(algo: &Algo) -> Option<Warning> {
    let mut needs = vec![];
    let missing = algo.dialect.missing_for_azure.iter();
    needs.extend(missing.map(|attribute| format!("`{attribute}`")));
    if algo.dialect.has_microsofts_reduce_scatter {
        needs.push("the spelling coll=\"reducescatter\"".into());
    }
    let last = needs.pop()?;
    let mut cause = String::from("Azure's loader and RCCL's refuse this file, as <algo> needs ");
    if !needs.is_empty() {
        cause += &format!("{} and ", needs.join(", "));
    }
    cause += &last;
    if algo.dialect.is_microsofts && !algo.dialect.has_name {
        cause += ", and Microsoft's needs `name`";
    }
    Some(algo.location.warning(cause))
}

fn too_many_gpus(algo: &Algo) -> Option<Warning> {
    if algo.gpu_count() <= MAX_GPUS {
        return None;
    }
    let limit = grouped(MAX_GPUS.into());
    let cause = format!("stock runtimes have room for at most {limit} <gpu> elements");
    Some(algo.location.warning(cause))
}

fn too_many_elements(algo: &Algo) -> Option<Warning> {
    let mut elements = vec![1 + algo.gpus.len(); algo.gpus.len()];
    for thread_block in algo.thread_blocks.values() {
        elements[thread_block.gpu as usize] += 1 + thread_block.step_range.len();
    }
    let gpu = elements.iter().position(|&count| count > MAX_ELEMENTS)?;
    let cause = format!(
        "stock runtimes load at most {} XML elements for one GPU, and this one needs {}",
        grouped(MAX_ELEMENTS as u64),
        grouped(elements[gpu] as u64)
    );
    Some(algo.gpus[gpu].location.warning(cause))
}

fn too_many_peers(algo: &Algo) -> Option<Warning> {
    let mut counts: FxHashMap<_, u32> = FxHashMap::default();
    for thread_block in algo.thread_blocks.values() {
        let channel = thread_block.channel;
        for (direction, peer) in [
            ("send to", thread_block.send_peer),
            ("receive from", thread_block.receive_peer),
        ] {
            let count = counts
                .entry((thread_block.gpu, channel, direction))
                .or_default();
            *count += u32::from(peer.is_some());
            if *count > MAX_PEERS_PER_CHANNEL {
                return Some(thread_block.location().warning(format!(
                    "stock runtimes let a GPU {direction} at most {MAX_PEERS_PER_CHANNEL} peers \
                     on a channel, and channel {channel} has more: use further channels"
                )));
            }
        }
    }
    None
}

fn too_many_thread_blocks(algo: &Algo, thread_block: &ThreadBlock) -> Option<Warning> {
    let (runtime, limit) = if algo.dialect.is_microsofts {
        ("Microsoft's runtime", MICROSOFT_MAX_THREAD_BLOCKS)
    } else {
        ("Azure's runtime", MAX_THREAD_BLOCKS)
    };
    if thread_block.number < limit {
        return None;
    }
    let limit = grouped(limit.into());
    let cause = format!("{runtime} loads at most {limit} blocks for one GPU");
    Some(thread_block.location().warning(cause))
}

/// The loader checks each step's `s`, and then stores the step by its position.
fn too_many_steps(algo: &Algo, thread_block: &ThreadBlock) -> Option<Warning> {
    let numbers = thread_block.steps().map(|step| algo.steps[step].number);
    let steps = usize::max(numbers.max()? as usize + 1, thread_block.step_range.len());
    if steps <= MAX_STEPS {
        return None;
    }
    Some(thread_block.location().warning(format!(
        "it needs room for {steps} steps, but Azure's runtime and RCCL load {MAX_STEPS} unless \
         they are rebuilt, and Microsoft's at most {MICROSOFT_MAX_STEPS} steps to a block"
    )))
}

/// The loader lets channel 32 pass, but has no room for it.
fn high_channel(algo: &Algo, thread_block: &ThreadBlock) -> Option<Warning> {
    let limit = format!(
        "stock runtimes have only {MAX_CHANNELS} channels, from 0 to {}",
        MAX_CHANNELS - 1
    );
    if thread_block.channel >= MAX_CHANNELS {
        let cause = format!("it uses channel {}, but {limit}", thread_block.channel);
        return Some(thread_block.location().warning(cause));
    }
    if algo.channels > MAX_CHANNELS {
        let cause = format!("`nchannels` is {}, but {limit}", algo.channels);
        return Some(algo.location.warning(cause));
    }
    None
}

fn large_count(algo: &Algo, thread_block: &ThreadBlock) -> Option<Warning> {
    let is_too_large = |&step: &StepId| algo.steps[step].count > MAX_CHUNKS_PER_STEP;
    let step = thread_block.steps().find(is_too_large)?;
    let cause = format!("stock runtimes load no `cnt` over {MAX_CHUNKS_PER_STEP}");
    Some(algo.location_of(step).warning(cause))
}

fn large_offset(algo: &Algo, thread_block: &ThreadBlock) -> Option<Warning> {
    for id in thread_block.steps() {
        let step = &algo.steps[id];
        if let Some(slot) = step.slots().find(|slot| step.is_refused_for(*slot)) {
            return Some(algo.location_of(id).warning(format!(
                "MSCCL keeps an offset in 16 bits, and so refuses {slot}: \
                 offsets must not be over 32,767"
            )));
        }
    }
    None
}

fn dangling_nop(algo: &Algo, thread_block: &ThreadBlock) -> Option<Warning> {
    let dangles = |step: &Step, next: &Step| {
        step.action == Action::Nop && step.dependency.is_some() && next.dependency.is_none()
    };
    let mut neighbours = thread_block.steps().tuple_windows();
    let (nop, _) =
        neighbours.find(|&(step, next)| dangles(&algo.steps[step], &algo.steps[next]))?;
    let cause =
        "MSCCL refuses a `nop` before a step with no wait of its own: move this wait to that step";
    Some(algo.location_of(nop).warning(cause))
}

fn long_fusion(algo: &Algo, thread_block: &ThreadBlock) -> Option<Warning> {
    let runs = fusion::runs(algo, thread_block);
    let step = runs.iter().find_map(|run| run.get(fusion::MAX_SOURCES))?;
    Some(algo.location_of(*step).warning(format!(
        "MSCCL fuses it with the {} `re` steps before it, which is more than its kernel has room \
         for: give the step before it hasdep=\"1\"",
        fusion::MAX_SOURCES
    )))
}

fn wrong_declared_size(algo: &Algo, call: CallChunks) -> Option<Warning> {
    for gpu in &algo.gpus {
        for (buffer, real_size) in [(Buffer::Input, call.input), (Buffer::Output, call.output)] {
            let declared_size = gpu.declared_chunks[buffer as usize];
            if declared_size != 0 && declared_size != real_size {
                return Some(gpu.location.warning(format!(
                    "Microsoft's loader refuses {buffer}_chunks=\"{declared_size}\", \
                     as `nchunksperloop` allows only 0 or {real_size}"
                )));
            }
        }
    }
    None
}
