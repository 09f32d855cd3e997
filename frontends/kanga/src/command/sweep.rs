//! `kanga sweep` prices a job under every combination of some settings.

use std::path::PathBuf;

use clap::Args;
use kanga_compiler::{Target, layout_axis_names};
use kanga_tools::sweep::{self, Combinations, Subject, Variation, chart, csv, json, table};

use super::{
    destination::Destination, failure::Failure, flags::Input, input, output, progress::Progress,
};

#[derive(Args)]
#[command(
    mut_arg("file", |file| file.help("A source (.kanga); - reads standard input")),
    // A source describes its own machine, so this flag could only be refused.
    mut_arg("topology", |topology| topology.hide(true)),
    after_help = "Examples:
  kanga sweep job.kanga --vary nodes=16,32,64 --vary host.bandwidth=200Gb/s,400Gb/s
  kanga sweep job.kanga --vary tp:pp=8:4,4:8 --orders --chart layouts.svg
  kanga sweep job.kanga --collective gradients --vary size=1MiB,32MiB,1GiB --csv"
)]
pub struct Sweep {
    /// Try each of these values for a key that --set takes; can be repeated. Keys that vary in step
    /// are joined by colons, as in tp:pp=8:4,4:8
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Variation>,
    /// Try every order of the layout's axes
    #[arg(long)]
    orders: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Also draw the rows as bars in this file
    #[arg(long, value_name = "OUT.svg")]
    chart: Option<PathBuf>,
    /// Replace OUT.svg even if kanga did not write it
    #[arg(long, requires = "chart")]
    force: bool,
    /// Choose and price for this back end: cpu, cuda or jax
    #[arg(long, value_name = "BACKEND")]
    target: Option<Target>,
    #[command(flatten)]
    input: Input,
}

pub fn sweep(arguments: &Sweep) -> Result<(), Failure> {
    if arguments.vary.is_empty() && !arguments.orders {
        return Err(Failure::usage(
            "say what to sweep: give --vary KEY=A,B,C, or --orders, or both",
        ));
    }
    let chart_file = chart_file(arguments)?;
    let file = input::read(&arguments.input)?;
    if !file.is_source() {
        let cause =
            "this is a compiled schedule, and a sweep needs the source: give the .kanga file";
        return Err(Failure::about(file.name(), cause));
    }
    let subject = Subject {
        source: file.source(),
        overrides: file.overrides(),
        target: arguments.target,
        max_sources: arguments.input.max_sources,
    };
    let mut variations = arguments.vary.clone();
    if arguments.orders {
        let axes = layout_axis_names(file.source())?;
        if axes.is_empty() {
            let cause =
                "--orders needs a layout: add a line such as `layout { tp = 8  dp = auto }`";
            return Err(Failure::about(file.name(), cause));
        }
        variations.push(Variation::of_orders(&axes).map_err(Failure::usage)?);
    }
    let combinations = Combinations::new(&variations).map_err(Failure::usage)?;

    let mut progress = Progress::waiting("pricing rows");
    let mut show_progress = |done| progress.show("pricing rows", done);
    let result = sweep::sweep(&subject, combinations, &mut show_progress)?;
    drop(progress);
    if result
        .best()
        .is_some_and(|(_, job)| job.collectives.is_empty())
    {
        return Err(file.has_no_collective());
    }

    if let Some(chart_file) = &chart_file {
        chart_file.check_is_none_of(result.used_names.iter())?;
        output::write(Some(chart_file), |out| {
            out.write_all(chart::draw(&result).as_bytes())
        })?;
    }
    output::write(None, |out| {
        if arguments.json {
            json::write(&result, out)
        } else if arguments.csv {
            csv::write(&result, out)
        } else {
            table::write(&result, out)
        }
    })?;
    if result.best().is_none() {
        return Err(Failure::refused("no row of the sweep is legal"));
    }
    Ok(())
}

/// A sweep can take long, so a file that cannot be written is refused before it starts.
fn chart_file(arguments: &Sweep) -> Result<Option<Destination>, Failure> {
    let path = arguments.chart.as_deref();
    let refusal = "the rows go to standard output, so --chart needs a file, such as sweep.svg";
    let file = Destination::only_a_file("--chart", path, arguments.force, refusal)?;
    if let Some(file) = &file {
        file.check_is_none_of(arguments.input.paths())?;
        file.check_replaceable()?;
        let ending = file.path().extension();
        if ending.is_some_and(|ending| !ending.eq_ignore_ascii_case("svg")) {
            return Err(Failure::usage(
                "a chart is SVG, so give --chart a name that ends in .svg",
            ));
        }
    }
    Ok(file)
}
