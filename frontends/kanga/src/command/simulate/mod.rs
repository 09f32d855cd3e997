//! `kanga simulate` predicts one call of a collective, or several at once, transfer by transfer.

mod late;
mod text;
mod together;

use std::path::PathBuf;

use clap::Args;
use kanga_ir::{Collective, Proved, cost, units::Bytes};
use kanga_tools::simulate::{self, Call, MAX_OPERANDS, json, trace};
use late::Late;

use super::{
    destination::Destination,
    failure::Failure,
    flags::{self, Input},
    input::{self, Keep},
    output,
    progress::Progress,
};

const SIZE_HELP: &str =
    "The message size of the call [default: the largest that the file declares, or else 1GiB]";

#[derive(Args)]
#[command(
    mut_arg("size", |size| size.help(SIZE_HELP)),
    // The simulator has the lower limit. With it, a schedule that is too large is never built.
    mut_arg("max_sources", |limit| limit.default_value(&*MAX_OPERANDS.to_string().leak())),
    after_help = "Examples:
  kanga simulate job.kanga --late 3=200us
  kanga simulate job.kanga --together gradients,activations
  kanga simulate job.json --size 1MiB --trace trace.json
  kanga simulate msccl_allreduce.xml --topology job.kanga"
)]
pub struct Simulate {
    /// Let a rank or a range of ranks make the call late, such as 3=200us or 8..15=1ms; can be
    /// repeated
    #[arg(long, value_name = "RANKS=TIME")]
    late: Vec<Late>,
    /// Start these collectives at once on the same links, and say how much each slows the others
    #[arg(
        long,
        value_name = "NAME,NAME",
        value_delimiter = ',',
        conflicts_with = "collective"
    )]
    together: Vec<String>,
    /// Write a timeline of every transfer to this file, which the Perfetto trace viewer opens
    #[arg(long, value_name = "OUT.json")]
    trace: Option<PathBuf>,
    /// Replace OUT.json even if kanga did not write it
    #[arg(long, requires = "trace")]
    force: bool,
    /// Print JSON, which has every rank, every link and the whole critical path
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

pub fn simulate(arguments: &Simulate) -> Result<(), Failure> {
    let trace_file = trace_file(arguments)?;
    let given_size = given_size(&arguments.input)?;
    let schedule = read_with_topology(arguments, trace_file.as_ref())?;
    let mut indices = vec![];
    for name in &arguments.together {
        let index = schedule.find(name.trim());
        indices.push(index.map_err(|error| Failure::about("--together", error))?);
    }
    if indices.is_empty() {
        indices.push(0);
    }

    let collectives: Vec<_> = indices
        .iter()
        .map(|&index| &schedule.collectives[index])
        .collect();
    let late = &late::delays(&arguments.late, &collectives)?;
    let call_of = |&index: &usize| Call {
        schedule: &schedule,
        collective: index,
        size: given_size.unwrap_or(default_size(&schedule.collectives[index])),
        late,
    };
    let calls: Vec<Call> = indices.iter().map(call_of).collect();
    if arguments.together.is_empty() {
        simulate_one(calls[0], trace_file, arguments.json)
    } else {
        together::simulate(&calls, trace_file, arguments.json)
    }
}

fn simulate_one(
    call: Call,
    trace_file: Option<Destination>,
    prints_json: bool,
) -> Result<(), Failure> {
    let topology = call
        .schedule
        .topology
        .as_ref()
        .expect("it was read with one");
    let collective = call.collective();
    let size = call.size;
    let mut progress = Progress::default();
    let mut show_progress = |activity, done| progress.show(activity, done);
    let simulation = simulate::simulate(&call, &mut show_progress).map_err(Failure::refused)?;
    progress.show("applying the step model", 0.0);
    let band = call.band();
    let step_model_seconds = cost::band_time(topology, collective, band).seconds(size);
    drop(progress);

    if let Some(file) = &trace_file {
        output::write(Some(file), |out| {
            trace::write(&collective.name, &simulation, out)
        })?;
    }
    if prints_json {
        return output::write(None, |out| {
            json::write(&call, &simulation, step_model_seconds, out)
        });
    }
    let report = text::Report {
        topology,
        collective,
        band,
        size,
        step_model_seconds,
        simulation: &simulation,
    };
    output::write(None, |out| report.write(out))
}

fn trace_file(arguments: &Simulate) -> Result<Option<Destination>, Failure> {
    let path = arguments.trace.as_deref();
    let refusal = "the results go to standard output, so --trace needs a file, such as trace.json";
    let file = Destination::only_a_file("--trace", path, arguments.force, refusal)?;
    if let Some(file) = &file {
        file.check_is_none_of(arguments.input.paths())?;
    }
    Ok(file)
}

fn given_size(input: &Input) -> Result<Option<Bytes>, Failure> {
    let Some(size) = input.size_text() else {
        return Ok(None);
    };
    if size.contains("..") {
        return Err(Failure::usage(format!(
            "a simulation is of one size, and {size} is a range: give a size such as 64MiB"
        )));
    }
    flags::size(&size).map(Some)
}

fn default_size(collective: &Collective) -> Bytes {
    match collective.sizes {
        Some(declared) => declared.max,
        None => cost::LARGE,
    }
}

/// Returns a schedule that has a topology, since the simulator needs its links.
fn read_with_topology(
    arguments: &Simulate,
    trace_file: Option<&Destination>,
) -> Result<Proved, Failure> {
    let file = input::read(&arguments.input)?
        .with_output(trace_file)
        .at_any_size();
    let is_msccl = file.is_msccl();
    let schedule = if file.is_source() && !arguments.together.is_empty() {
        let program = together::keep_only(file.program()?, &arguments.together)?;
        file.compile(program, Keep::AllQuietly)?
    } else {
        file.schedule(Keep::First)?
    };
    if schedule.topology.is_some() {
        Ok(schedule)
    } else if is_msccl {
        super::assumed_topology::apply(schedule)
    } else {
        let cause = simulate::Error::NoTopology;
        Err(Failure::about(cause, "give one with --topology"))
    }
}
