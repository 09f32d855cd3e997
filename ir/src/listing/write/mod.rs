//! Writes a listing or a digest. One schedule always gives the same text.

mod topology;

use std::io::{self, Write};

use itertools::Itertools;

use super::{
    shifts::Shifts,
    summary::{self, BandSummary},
    words::{name_word, quantity_word},
};
use crate::{
    Accumulate, Band, Collective, Counts, FORMAT_VERSION, Instruction, Kind, Order, Place,
    Protocol, Proved, Run, Schedule,
    file_format::{Form, required_features},
    push::{push_buffer, push_number},
};

/// Writes the schedule line by line, so that no copy of it is held in memory.
pub fn write(schedule: &Proved, out: &mut dyn Write) -> io::Result<()> {
    let topology = schedule.topology.as_ref();
    let summarise = |collective| BandSummary::of_all(topology, collective);
    let summaries = schedule.collectives.iter().map(summarise).collect_vec();
    let requires = required_features(schedule);
    write_as(Form::Listing, schedule, &requires, &summaries, out)
}

/// `summaries` has a list for each collective.
pub(super) fn write_as(
    form: Form,
    schedule: &Schedule,
    requires: &[&str],
    summaries: &[Vec<BandSummary>],
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(out, "{form} version={FORMAT_VERSION}")?;
    write!(out, " ranks={}", schedule.ranks)?;
    for feature in requires {
        write!(out, " requires={feature}")?;
    }
    writeln!(out, "\n")?;
    for (collective, summaries) in schedule.collectives.iter().zip(summaries) {
        for line in summary::lines(collective, summaries) {
            writeln!(out, "#{line}")?;
        }
    }
    if let Some(topology) = &schedule.topology {
        topology::write(&topology.spec(), out)?;
    }
    for collective in &schedule.collectives {
        write_collective(form, collective, out)?;
    }
    writeln!(out, "\nend")
}

fn write_collective(form: Form, collective: &Collective, out: &mut dyn Write) -> io::Result<()> {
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
    if collective.ranks_may_differ {
        write!(out, " ranks_may_differ=true")?;
    }
    if let Some(sizes) = collective.sizes {
        write!(out, " size={}", quantity_word(sizes))?;
    }
    writeln!(out)?;

    let groups = collective.groups.iter();
    let groups = groups.map(|group| group.iter().map(|rank| rank.0.into()).collect());
    let spell_group = |ranks: &[u64]| format!("group {}", runs_of(ranks).iter().format(", "));
    write_entries(form, &groups.collect_vec(), spell_group, out)?;
    if kind == Kind::Permute {
        let pairs = collective.pairs.iter();
        let pairs = pairs.map(|&(sender, receiver)| vec![sender as u64, receiver as u64]);
        let spell_pair = |ends: &[u64]| format!("pair {} -> {}", ends[0], ends[1]);
        write_entries(form, &pairs.collect_vec(), spell_pair, out)?;
    }
    for row in collective.counts.iter().flat_map(Counts::rows) {
        writeln!(out, "  counts {}", row.iter().format(", "))?;
    }
    for band in &collective.bands {
        if form == Form::Listing {
            writeln!(out)?;
        }
        write_band(band, out)?;
    }
    Ok(())
}

/// Writes a line for each group or pair. A digest has one line for many that repeat a pattern.
fn write_entries(
    form: Form,
    mut entries: &[Vec<u64>],
    spell: fn(&[u64]) -> String,
    out: &mut dyn Write,
) -> io::Result<()> {
    while let Some(first) = entries.first() {
        writeln!(out, "  {}", spell(first))?;
        let mut written = 1;
        if form == Form::Digest
            && let Some(Shifts { by, count }) = Shifts::of_first(entries)
        {
            writeln!(out, "  shifted by={by} count={count}")?;
            written += count;
        }
        entries = &entries[written..];
    }
    Ok(())
}

/// Turns the members of a group into few runs, which list them in the same order.
fn runs_of(members: &[u64]) -> Vec<Run> {
    let mut joined: Vec<Run> = vec![];
    for consecutive in members.chunk_by(|a, b| a + 1 == *b) {
        let range = Run::new(consecutive[0], consecutive.len() as u64);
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
    write!(out, "band {algorithm} chunks={}", band.chunks)?;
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
