//! Writes a JSON file. Each instruction gets a line of its own, so that the file diffs well.

use std::io::{self, Write};

use serde::Serialize;

use crate::{
    Accumulate, Band, Collective, FORMAT_VERSION, Instruction, Kind, Order, Place, Protocol,
    Proved, Run,
    file_format::{JSON_FORMAT, escape_replacement_characters, required_features},
    push::{push_buffer, push_number},
};

/// Writes the schedule piece by piece, so that no copy of it is held in memory.
pub fn write(schedule: &Proved, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{ "format": "{JSON_FORMAT}","#)?;
    write!(out, r#" "version": {FORMAT_VERSION},"#)?;
    write!(
        out,
        r#" "requires": {},"#,
        to_json(&required_features(schedule))
    )?;
    write!(out, r#" "ranks": {},"#, schedule.ranks)?;
    if let Some(topology) = &schedule.topology {
        write!(out, "\n  \"topology\": {},", to_json(&topology.spec()))?;
    }
    write!(out, "\n  \"collectives\": [")?;
    for (index, collective) in schedule.collectives.iter().enumerate() {
        write!(out, "{}\n    ", comma_before(index))?;
        write_collective(collective, out)?;
    }
    writeln!(out, " ] }}")
}

fn write_collective(collective: &Collective, out: &mut dyn Write) -> io::Result<()> {
    // Naming every field makes the compiler point here when one is added.
    let Collective {
        name,
        kind,
        dtype,
        op,
        order,
        accumulate,
        ranks_may_differ,
        root,
        pairs,
        counts,
        sizes,
        groups,
        bands,
    } = collective;
    write!(out, r#"{{ "name": {},"#, to_json(name))?;
    write!(
        out,
        r#" "kind": "{kind}", "dtype": "{dtype}", "op": "{op}","#
    )?;
    if kind.has_root() {
        write!(out, r#" "root": {root},"#)?;
    }
    if *kind == Kind::Permute {
        write!(out, r#" "pairs": {},"#, to_json(pairs))?;
    }
    if *order != Order::Any {
        write!(out, r#" "order": "{order}","#)?;
    }
    if *accumulate != Accumulate::None {
        write!(out, r#" "accumulate": "{accumulate}","#)?;
    }
    if *ranks_may_differ {
        write!(out, r#" "ranks_may_differ": true,"#)?;
    }
    if let Some(sizes) = sizes {
        write!(out, r#" "sizes": {},"#, to_json(sizes))?;
    }
    if let Some(counts) = counts {
        write!(out, "\n      \"counts\": {},", to_json(&counts.rows()))?;
    }
    write!(out, "\n      \"groups\": {},", to_json(groups))?;
    write!(out, "\n      \"bands\": [")?;
    for (index, band) in bands.iter().enumerate() {
        write!(out, "{}\n        ", comma_before(index))?;
        write_band(band, out)?;
    }
    write!(out, " ] }}")
}

fn write_band(band: &Band, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{ "max_bytes": {},"#, to_json(&band.max_bytes))?;
    write!(out, r#" "algorithm": {},"#, to_json(&band.algorithm))?;
    if band.protocol != Protocol::Simple {
        write!(out, r#" "protocol": "{}","#, band.protocol)?;
    }
    write!(out, r#" "chunks": {}, "steps": ["#, band.chunks)?;
    let mut line = vec![];
    for (step_index, step) in band.steps.iter().enumerate() {
        write!(out, "{}\n[", comma_before(step_index))?;
        for (index, instruction) in step.iter().enumerate() {
            line.clear();
            if index > 0 {
                line.extend(b",\n ");
            }
            push_instruction(&mut line, instruction);
            out.write_all(&line)?;
        }
        write!(out, "]")?;
    }
    write!(out, " ] }}")
}

fn push_instruction(line: &mut Vec<u8>, instruction: Instruction) {
    line.extend(br#"{"chunks":"#);
    push_list(line, instruction.chunks, push_run);
    line.extend(br#","to":"#);
    push_place(line, instruction.to);
    line.extend(br#","from":"#);
    push_list(line, instruction.from, push_place);
    if instruction.in_switch {
        line.extend(br#","in_switch":true"#);
    }
    line.push(b'}');
}

fn push_run(line: &mut Vec<u8>, run: Run) {
    if run.repeats == 1 {
        push_list(line, &[run.start, run.length], push_number);
    } else {
        let numbers = [run.start, run.length, run.stride, run.repeats];
        push_list(line, &numbers, push_number);
    }
}

fn push_place(line: &mut Vec<u8>, place: Place) {
    line.push(b'[');
    push_number(line, place.rank.0.into());
    line.extend(b",\"");
    push_buffer(line, place.buffer);
    line.extend(b"\"]");
}

fn push_list<T: Copy>(line: &mut Vec<u8>, items: &[T], push_item: impl Fn(&mut Vec<u8>, T)) {
    line.push(b'[');
    for (index, &item) in items.iter().enumerate() {
        if index > 0 {
            line.push(b',');
        }
        push_item(line, item);
    }
    line.push(b']');
}

fn to_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("our types have string keys");
    escape_replacement_characters(&json)
}

fn comma_before(index: usize) -> &'static str {
    if index == 0 { "" } else { "," }
}
