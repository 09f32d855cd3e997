//! `kanga explain` prints the compiler's choices for a source, with their reasons and times.

use clap::Args;
use kanga_compiler::Target;

use super::{failure::Failure, flags::Input, input, output, progress::Progress};

#[derive(Args)]
#[command(
    mut_arg("file", |file| file.help("A source (.kanga); - reads standard input")),
    // A source describes its own machine, so this flag could only be refused.
    mut_arg("topology", |topology| topology.hide(true)),
    after_help = "Examples:
  kanga explain job.kanga --size 8MiB
  kanga explain job.kanga --size 8MiB --all
  kanga explain job.kanga --select cost --json"
)]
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
    let program = file.with_target(arguments.target).program()?;
    let explanation = Progress::during("predicting times", || {
        kanga_compiler::explain(&program, arguments.input.max_sources)
    })?;
    output::write(None, |out| {
        if arguments.json {
            writeln!(out, "{}", serde_json::to_string_pretty(&explanation)?)
        } else {
            write!(out, "{}", explanation.text(arguments.all))
        }
    })
}
