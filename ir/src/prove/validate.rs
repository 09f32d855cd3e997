//! Checks the rules that do not depend on what any buffer holds.
//!
//! Execution relies on them. In particular, every rank and chunk that it meets is known to exist.

use itertools::Itertools;
use kanga_support::{figures::grouped, text::word};

use super::{
    context::Context,
    fault::{Fault, Problem},
    group::Group,
};
use crate::{Band, Buffer, Collective, Instruction, Kind, Order, Run, Schedule, limits};

/// Returns from the function with a [`Problem::Invalid`] that has this message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err(Problem::Invalid(format!($($message)*)))
    };
}

pub fn check_header(schedule: &Schedule) -> Result<(), Fault> {
    check_rank_count(schedule).map_err(Fault::of_file)?;
    check_names(&schedule.collectives).map_err(Fault::of_file)
}

fn check_rank_count(schedule: &Schedule) -> Result<(), Problem> {
    let ranks = schedule.ranks;
    if !(1..=limits::RANKS).contains(&ranks) {
        let most = grouped(limits::RANKS.into());
        let found = grouped(ranks.into());
        refuse!("a schedule has 1 to {most} ranks, not {found}");
    }
    if let Some(topology) = &schedule.topology
        && topology.ranks() != ranks
    {
        let topology_ranks = topology.ranks();
        refuse!("the schedule has {ranks} ranks, but its topology has {topology_ranks}");
    }
    Ok(())
}

fn check_names(collectives: &[Collective]) -> Result<(), Problem> {
    if collectives.is_empty() {
        refuse!("the schedule has no collective");
    }
    let names = collectives.iter().map(|collective| &collective.name);
    if let Some(name) = names.duplicates().next() {
        refuse!("two collectives are named {}", word(name));
    }
    Ok(())
}

/// Refuses a schedule that is too large to prove. Otherwise it returns the number of its sources.
pub fn check_size(schedule: &Schedule, max_sources: u64) -> Result<u64, Fault> {
    let collectives = schedule.collectives.iter();
    let bands = collectives.flat_map(|collective| &collective.bands);
    let count = bands.map(Band::source_count).sum();
    if count > max_sources {
        return Err(Fault::of_file(Problem::TooLarge {
            what: "sources",
            count,
            limit: max_sources,
        }));
    }
    Ok(count)
}

/// Checks all of a collective but its instructions. Its pairs must be sorted by receiver.
pub fn check_collective(schedule: &Schedule, collective: &Collective) -> Result<(), Fault> {
    let to_fault = |problem| Fault::of_collective(collective, problem);
    check_groups(schedule, collective).map_err(to_fault)?;
    check_type(collective).map_err(to_fault)?;
    check_ranks_may_differ(collective).map_err(to_fault)?;
    check_root_and_pairs(collective).map_err(to_fault)?;
    check_counts(collective).map_err(to_fault)?;
    check_bands(collective).map_err(to_fault)
}

fn check_groups(schedule: &Schedule, collective: &Collective) -> Result<(), Problem> {
    if smallest_group(collective) == 0 {
        refuse!("it needs at least one group, and each group at least one rank");
    }
    for &rank in collective.groups.iter().flatten() {
        if rank.0 >= schedule.ranks {
            let last = schedule.ranks - 1;
            refuse!("a group lists {rank}, but the ranks are r0 to r{last}");
        }
        if let Some(topology) = &schedule.topology
            && topology.is_absent(rank)
        {
            refuse!("a group lists {rank}, which is absent");
        }
    }
    Ok(())
}

fn check_type(collective: &Collective) -> Result<(), Problem> {
    let Collective { kind, dtype, .. } = collective;
    if kind.reduces() && dtype.is_float8() {
        refuse!("{kind} reduces, but {dtype} can only be moved");
    }
    Ok(())
}

fn check_ranks_may_differ(collective: &Collective) -> Result<(), Problem> {
    let Collective { kind, order, .. } = collective;
    if !collective.ranks_may_differ {
        return Ok(());
    }
    if *kind != Kind::AllReduce {
        refuse!("`ranks_may_differ` is for an all_reduce, as no two ranks of {kind} get one sum");
    }
    if *order != Order::Any {
        refuse!("`ranks_may_differ` contradicts `order = {order}`, which gives all the same bits");
    }
    Ok(())
}

fn check_root_and_pairs(collective: &Collective) -> Result<(), Problem> {
    // The root and the pairs apply to every group, so they must fit the smallest.
    let last = smallest_group(collective) - 1;
    let pairs = collective.pairs.iter();
    let paired = pairs.flat_map(|&(sender, receiver)| [sender, receiver]);
    for position in paired.chain([collective.root]) {
        if position > last {
            refuse!(
                "its root or a pair names position {position}, \
                 but a group has only positions 0 to {last}"
            );
        }
    }
    for [(_, receiver), (_, next_receiver)] in collective.pairs.array_windows() {
        if receiver == next_receiver {
            refuse!("two pairs send to position {receiver}");
        }
    }
    Ok(())
}

fn check_counts(collective: &Collective) -> Result<(), Problem> {
    let Some(counts) = &collective.counts else {
        return Ok(());
    };
    if collective.kind != Kind::AllToAllV {
        refuse!("only an all_to_all_v has counts");
    }
    for members in collective.groups.iter().map(Vec::len).unique() {
        if let Err(problem) = counts.check(members) {
            refuse!("{problem}");
        }
    }
    Ok(())
}

fn smallest_group(collective: &Collective) -> usize {
    collective.groups.iter().map(Vec::len).min().unwrap_or(0)
}

/// Checks that every size of call has exactly one band.
fn check_bands(collective: &Collective) -> Result<(), Problem> {
    if collective.sizes.is_some_and(|sizes| sizes.min > sizes.max) {
        refuse!("its range of sizes runs backwards");
    }
    let Some((last, earlier)) = collective.bands.split_last() else {
        refuse!("it has no band");
    };
    let only_last_is_open =
        last.max_bytes.is_none() && earlier.iter().all(|band| band.max_bytes.is_some());
    let sizes_rise = earlier.is_sorted_by(|a, b| a.max_bytes < b.max_bytes);
    if !only_last_is_open || !sizes_rise {
        refuse!("the bands' upper sizes must rise, and the last band alone must have none");
    }
    if collective.kind == Kind::AllToAllV && !earlier.is_empty() {
        refuse!("all_to_all_v must have one band, as its ranks do not agree on a size");
    }
    for band in &collective.bands {
        if !(1..=limits::CHUNKS_PER_BLOCK).contains(&band.chunks) {
            let most = grouped(limits::CHUNKS_PER_BLOCK);
            refuse!("a band has 1 to {most} chunks, not {}", band.chunks);
        }
    }
    Ok(())
}

/// Checks an instruction, and returns the group that all of its ranks are in.
#[inline]
pub fn check_instruction<'a>(
    context: &mut Context,
    collective: &'a Collective,
    band: &'a Band,
    instruction: Instruction,
) -> Result<Group<'a>, Problem> {
    let destination = context.members.find(instruction.to.rank)?;
    let group = Group::new(collective, band, destination.group());
    check_operation(collective.kind, instruction)?;
    check_chunks(&group, instruction)?;
    check_transfers(context, &group, instruction)?;
    if instruction.to.buffer == Buffer::OUT {
        check_fits_output(&group, destination.position(), instruction)?;
    }
    Ok(group)
}

#[inline]
fn check_operation(kind: Kind, instruction: Instruction) -> Result<(), Problem> {
    let Instruction {
        chunks, to, from, ..
    } = instruction;
    if to.buffer == Buffer::IN {
        refuse!("{to} is written, but `in` never may be");
    }
    if from.is_empty() || chunks.is_empty() {
        refuse!("the instruction for {to} needs at least one source and one chunk");
    }
    if from.len() > 1 && !kind.reduces() {
        refuse!("{to} folds {} sources, but {kind} only copies", from.len());
    }
    Ok(())
}

#[inline]
fn check_chunks(group: &Group, instruction: Instruction) -> Result<(), Problem> {
    if instruction.range_count() > limits::RANGES_PER_INSTRUCTION {
        let most = grouped(limits::RANGES_PER_INSTRUCTION);
        refuse!("an instruction has at most {most} ranges of chunks");
    }
    let chunk_count = group.chunk_count();
    for run in instruction.chunks {
        if run.end().is_none_or(|end| end > chunk_count) {
            let to = instruction.to;
            let last = chunk_count - 1;
            refuse!("{to} names chunks {run}, but the chunks are 0 to {last}");
        }
    }
    Ok(())
}

/// Checks that each remote source is in the destination's group, and has a route to it.
#[inline]
fn check_transfers(
    context: &mut Context,
    group: &Group,
    instruction: Instruction,
) -> Result<(), Problem> {
    let to = instruction.to.rank;
    for source in instruction.remote_sources() {
        let from = source.rank;
        if context.members.find(from)?.group() != group.index {
            refuse!("{from} and {to} are in different groups");
        }
        if !context.routes.has_route(from, to) {
            let chunk = instruction.chunks[0].start;
            return Err(Problem::NoRoute { from, to, chunk });
        }
    }
    Ok(())
}

/// An output has memory only for the chunks that it must end with, so it can hold no others.
#[inline]
fn check_fits_output(
    group: &Group,
    position: usize,
    instruction: Instruction,
) -> Result<(), Problem> {
    let output_chunks = group.output_chunks(position);
    let fits_one_range = |run: &Run| output_chunks.range_end(run.start) >= run.end();
    if instruction.chunks.iter().all(fits_one_range) {
        return Ok(());
    }
    for chunks in instruction.chunk_ranges() {
        let first_outside = output_chunks
            .range_end(chunks.start)
            .unwrap_or(chunks.start);
        if first_outside < chunks.end {
            let contributor = group.sole_contributor(first_outside);
            return Err(Problem::NoPlace {
                place: instruction.to,
                chunk: first_outside,
                contribution: contributor.unwrap_or(instruction.from[0].rank),
            });
        }
    }
    Ok(())
}
