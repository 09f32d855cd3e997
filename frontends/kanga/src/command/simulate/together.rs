//! `kanga simulate --together` plays several collectives on the same links.

use std::io::{self, Write};

use kanga_compiler::Program;
use kanga_support::{
    figures::{duration, table},
    text::word,
};
use kanga_tools::simulate::{Call, Together, json, simulate_together, trace};

use super::text::LinkTable;
use crate::command::{destination::Destination, failure::Failure, output, progress::Progress};

pub fn simulate(
    calls: &[Call],
    trace_file: Option<Destination>,
    prints_json: bool,
) -> Result<(), Failure> {
    let mut progress = Progress::default();
    let mut show_progress = |activity, done| progress.show(activity, done);
    let together = simulate_together(calls, &mut show_progress).map_err(Failure::refused)?;
    drop(progress);

    if let Some(file) = &trace_file {
        let names = calls.iter().map(|call| call.collective().name.as_str());
        let simulations = together.contenders.iter().map(|it| &it.simulation);
        let named: Vec<_> = names.zip(simulations).collect();
        output::write(Some(file), |out| trace::write_all(&named, out))?;
    }
    output::write(None, |out| {
        if prints_json {
            json::write_together(calls, &together, out)
        } else {
            write_text(calls, &together, out)
        }
    })
}

/// Leaves out the collectives that are not named, so that they need not be compiled.
pub fn keep_only(mut program: Program, names: &[String]) -> Result<Program, Failure> {
    let requests = program.requests.iter();
    let known: Vec<&str> = requests.map(|it| it.collective.name.as_str()).collect();
    let names: Vec<&str> = names.iter().map(|name| name.trim()).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(name))
        && !known.is_empty()
    {
        return Err(Failure::refused(format!(
            "--together: there is no collective {}: the file has {}",
            word(unknown),
            known.join(", ")
        )));
    }
    program
        .requests
        .retain(|request| names.contains(&request.collective.name.as_str()));
    Ok(program)
}

fn write_text(calls: &[Call], together: &Together, out: &mut dyn Write) -> io::Result<()> {
    write_times(calls, together, out)?;
    writeln!(
        out,
        "Started at once, all have ended after {}. One after the other, they take {}.",
        duration(together.seconds()),
        duration(together.seconds_in_turn)
    )?;
    // With two calls, the pair is what the first table shows.
    if together.contenders[0].seconds_beside.len() > 1 {
        write_pairs(calls, together, out)?;
    }
    if together.links().is_empty() {
        return Ok(());
    }
    let links = LinkTable {
        topology: calls[0]
            .schedule
            .topology
            .as_ref()
            .expect("they were simulated on one"),
        links: together.links(),
        seconds: together.seconds(),
    };
    links.write(out)
}

fn write_times(calls: &[Call], together: &Together, out: &mut dyn Write) -> io::Result<()> {
    let titles = [
        "collective",
        "size",
        "algorithm",
        "alone",
        "together",
        "slowdown",
    ];
    let mut rows = vec![titles.map(String::from).to_vec()];
    for (call, contender) in calls.iter().zip(&together.contenders) {
        let seconds = contender.simulation.seconds;
        rows.push(vec![
            name_of(call),
            call.size.to_string(),
            word(&call.band().algorithm).into_owned(),
            duration(contender.seconds_alone),
            duration(seconds),
            factor(contender.slowdown(seconds)),
        ]);
    }
    writeln!(out, "{}", table(0, &rows, &[1, 3, 4, 5]).join("\n"))
}

fn write_pairs(calls: &[Call], together: &Together, out: &mut dyn Write) -> io::Result<()> {
    let mut titles = vec![String::new()];
    titles.extend(calls.iter().map(|call| format!("by {}", name_of(call))));
    let mut rows = vec![titles];
    for (call, contender) in calls.iter().zip(&together.contenders) {
        let mut row = vec![String::new(); 1 + calls.len()];
        row[0] = name_of(call);
        for &(other, seconds) in &contender.seconds_beside {
            row[1 + other] = factor(contender.slowdown(seconds));
        }
        rows.push(row);
    }
    let factor_columns: Vec<usize> = (1..=calls.len()).collect();
    writeln!(out, "\nslowdown beside just one other")?;
    writeln!(out, "{}", table(2, &rows, &factor_columns).join("\n"))
}

fn name_of(call: &Call) -> String {
    word(&call.collective().name).into_owned()
}

fn factor(slowdown: f64) -> String {
    format!("{slowdown:.2}×")
}
