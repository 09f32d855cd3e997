//! `kanga check` proves a schedule, and prints a line for each of its bands.

use std::io::{self, Write};

use clap::Args;
use kanga_ir::Proved;
use kanga_support::text::word;

use super::{
    failure::Failure,
    flags::Input,
    input::{self, Keep},
    output,
};

#[derive(Args)]
#[command(after_help = "Examples:
  kanga check job.json
  kanga check msccl_allreduce.xml --topology job.kanga")]
pub struct Check {
    #[command(flatten)]
    input: Input,
}

pub fn check(arguments: &Check) -> Result<(), Failure> {
    let schedule = input::read(&arguments.input)?
        .for_msccl()
        .schedule(Keep::All)?;
    output::write(None, |out| write_summary(&schedule, out))
}

fn write_summary(schedule: &Proved, out: &mut dyn Write) -> io::Result<()> {
    for collective in &schedule.collectives {
        writeln!(out, "{}: {}", word(&collective.name), collective.headline())?;
        for (index, band) in collective.bands.iter().enumerate() {
            let sizes = collective.band_sizes(index);
            writeln!(out, "  {sizes}: {}", band.summary())?;
        }
    }
    let verdict = if schedule.topology.is_some() {
        "proved for data and routes. Every rank gets the right result, and every transfer has a route."
    } else {
        "proved for data alone, as the file has no topology. Add --topology to check the routes."
    };
    writeln!(out, "ok: {verdict}")
}
