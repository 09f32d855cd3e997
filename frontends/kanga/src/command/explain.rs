//! `kanga explain` prints the compiler's choices for a source, with their reasons and times. It sets
//! a compiled schedule beside those choices.

use clap::Args;
use kanga_compiler::{Explanation, Target};

use super::{
    assumed_topology,
    failure::Failure,
    flags::{self, Input},
    input::{self, File, Keep},
    output,
    progress::Progress,
};

#[derive(Args)]
#[command(after_help = "Examples:
  kanga explain job.kanga --size 8MiB
  kanga explain job.kanga --size 8MiB --all
  kanga explain job.kanga --select cost --json
  kanga explain my_schedule.json")]
pub struct Explain {
    /// Also show the algorithms that cannot apply and why, and AWS Neuron's labels for each
    #[arg(long)]
    all: bool,
    /// Print JSON, which includes all that --all shows
    #[arg(long)]
    json: bool,
    /// Choose and price for this back end: cpu, cuda or jax
    #[arg(long, value_name = "BACKEND")]
    target: Option<Target>,
    #[command(flatten)]
    input: Input,
}

pub fn explain(arguments: &Explain) -> Result<(), Failure> {
    let file = input::read(&arguments.input)?;
    let explanation = if file.is_source() {
        let program = file.with_target(arguments.target).program()?;
        Progress::during("predicting times", || {
            kanga_compiler::explain(&program, arguments.input.max_sources)
        })?
    } else {
        explain_schedule(file, arguments)?
    };
    output::write(None, |out| {
        if arguments.json {
            writeln!(out, "{}", serde_json::to_string_pretty(&explanation)?)
        } else {
            write!(out, "{}", explanation.text(arguments.all))
        }
    })
}

fn explain_schedule(file: File, arguments: &Explain) -> Result<Explanation, Failure> {
    let name = file.name().to_owned();
    if arguments.target.is_some() {
        return Err(file.cannot_set("--target"));
    }
    let input = &arguments.input;
    let size = input.size_text().map(|it| flags::size(&it)).transpose()?;
    let mut schedule = file.at_any_size().schedule(Keep::All)?;
    if schedule.topology.is_none() {
        schedule = assumed_topology::apply(schedule)?;
    }
    let explained = Progress::during("predicting times", || {
        kanga_compiler::explain_stored(&schedule, size, input.max_sources)
    });
    explained.map_err(|cause| Failure::about(name, cause))
}
