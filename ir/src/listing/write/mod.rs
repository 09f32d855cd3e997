//! Writes a listing. One schedule always gives the same text.

mod digest;
mod summary;
mod topology;
mod words;

use std::io::{self, Write};

use itertools::Itertools;
use words::{name_word, quantity_word};

use crate::{
    Accumulate, Band, Collective, Counts, FORMAT_VERSION, Instruction, Kind, Order, Place,
    Protocol, Proved, Rank, Run,
    file_format::{LISTING_KEYWORD, required_features},
    push::{push_buffer, push_number},
};

/// Writes the schedule line by line, so that no copy of it is held in memory.
pub fn write(schedule: &Proved, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "{LISTING_KEYWORD} version={FORMAT_VERSION}")?;
    write!(out, " ranks={}", schedule.ranks)?;
    for feature in required_features(schedule) {
        write!(out, " requires={feature}")?;
    }
    writeln!(out, "\n")?;
    summary::write(schedule, out)?;
    if let Some(topology) = &schedule.topology {
        topology::write(&topology.spec(), out)?;
    }
    for collective in &schedule.collectives {
        write_collective(collective, out)?;
    }
    writeln!(out, "\nend")
}

fn write_collective(collective: &Collective, out: &mut dyn Write) -> io::Result<()> {
    let kind = collective.kind;
    write!(out, "\ncollective {} {kind}", name_word(&collective.name))?;
    write!(out, " dtype={} op={}", collective.dtype, collective.op)?;
    if kind.has_root() {
        write!(out, " root={}", collective.root)?;
    }
    if collective.order != Order::Any {
        write!(out, " order={}", collective.order)?;
    }
    if collective.accumulate != Accumulate::None {
        write!(out, " accumulate={}", collective.accumulate)?;
    }
    if let Some(sizes) = collective.sizes {
        write!(out, " size={}", quantity_word(sizes))?;
    }
    writeln!(out)?;

    for group in &collective.groups {
        writeln!(out, "  group {}", runs_of(group).iter().format(", "))?;
    }
    if kind == Kind::Permute {
        for (sender, receiver) in &collective.pairs {
            writeln!(out, "  pair {sender} -> {receiver}")?;
        }
    }
    for row in collective.counts.iter().flat_map(Counts::rows) {
        writeln!(out, "  counts {}", row.iter().format(", "))?;
    }
    for band in &collective.bands {
        write_band(band, out)?;
    }
    Ok(())
}

/// Turns the members of a group into few runs, which list them in the same order.
fn runs_of(members: &[Rank]) -> Vec<Run> {
    let mut joined: Vec<Run> = vec![];
    for consecutive in members.chunk_by(|a, b| a.0 + 1 == b.0) {
        let range = Run::new(consecutive[0].0.into(), consecutive.len() as u64);
        if let Some(last) = joined.last_mut()
            && last.ends_before(range)
            && let Some(longer) = last.join(range)
        {
            *last = longer;
        } else {
            joined.push(range);
        }
    }

    let mut runs = vec![];
    for run in joined {
        // `0, 5` reads better than `0 every 5 x2`.
        if run.repeats == 2 {
            runs.extend(run.ranges().map(|range| Run::new(range.start, run.length)));
        } else {
            runs.push(run);
        }
    }
    runs
}

fn write_band(band: &Band, out: &mut dyn Write) -> io::Result<()> {
    let algorithm = name_word(&band.algorithm);
    write!(out, "\nband {algorithm} chunks={}", band.chunks)?;
    if band.protocol != Protocol::Simple {
        write!(out, " protocol={}", band.protocol)?;
    }
    if let Some(max) = band.max_bytes {
        write!(out, " max={}", quantity_word(max))?;
    }
    writeln!(out)?;

    let mut line = vec![];
    for (number, step) in (1..).zip(&band.steps) {
        writeln!(out, "step {number}")?;
        for instruction in step.iter() {
            line.clear();
            push_instruction(&mut line, instruction)?;
            out.write_all(&line)?;
        }
    }
    Ok(())
}

/// Appends the text that `Display` gives for an instruction, at several times its speed.
fn push_instruction(line: &mut Vec<u8>, instruction: Instruction) -> io::Result<()> {
    if instruction.in_switch {
        return writeln!(line, "  {instruction}");
    }
    line.extend(b"  ");
    push_place(line, instruction.to);
    for (index, &source) in instruction.from.iter().enumerate() {
        line.extend(if index == 0 { b" = " } else { b" + " });
        push_place(line, source);
    }
    line.extend(b"  @ ");
    match instruction.chunks {
        [run] if run.count() == 1 => push_number(line, run.start),
        runs => write!(line, "{}", runs.iter().format(", "))?,
    }
    line.push(b'\n');
    Ok(())
}

fn push_place(line: &mut Vec<u8>, place: Place) {
    line.push(b'r');
    push_number(line, place.rank.0.into());
    line.push(b'.');
    push_buffer(line, place.buffer);
}
