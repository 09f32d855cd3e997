//! `kanga compile` writes a proved schedule in one of its formats.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use kanga_compiler::Target;
use kanga_cuda::CudaFile;
use kanga_ir::{Band, Proved, json, listing};

use super::{
    destination::Destination,
    failure::{Failure, warn},
    files,
    flags::Input,
    golden,
    input::{self, Keep},
    output,
    progress::Progress,
};

/// A listing under one of these endings would be taken for a file of another format.
const OTHER_FORMATS: &[&str] = &[
    "bin", "c", "cc", "cpp", "csv", "cubin", "cuh", "cxx", "dot", "gz", "h", "hip", "hpp", "ipynb",
    "jpeg", "jpg", "js", "jsonl", "kanga", "md", "npy", "o", "pdf", "png", "ptx", "rs", "sh", "so",
    "tar", "toml", "tsv", "xml", "xz", "yaml", "yml", "zip", "zst",
];

#[derive(Args)]
#[command(after_help = "Examples:
  kanga compile job.kanga -o job.json
  kanga compile job.kanga --algorithm tree -o job.cu
  kanga compile job.kanga -o job.txt
  kanga compile job.kanga --check job.txt")]
pub struct Compile {
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace OUT even if kanga did not write it
    #[arg(long, requires = "output")]
    force: bool,
    /// The format to write [default: json if OUT ends in .json, digest for .digest, cuda for .cu, jax
    /// for .py, and otherwise text]
    #[arg(long, value_name = "FORMAT")]
    emit: Option<Emit>,
    /// Choose the schedule for this back end: cpu, cuda or jax [default: the one whose code is
    /// written, and otherwise none]
    #[arg(long, value_name = "BACKEND", conflicts_with = "check")]
    target: Option<Target>,
    /// Write nothing, but compare the schedule with this listing, digest or JSON file that you
    /// saved earlier, and fail with the differences if it has changed
    #[arg(long, value_name = "GOLDEN", conflicts_with_all = ["output", "emit"])]
    check: Option<PathBuf>,
    /// Accept MSCCL XML whose GPUs sum floats in different orders, and record that in the schedule
    #[arg(long)]
    ranks_may_differ: bool,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, ValueEnum)]
enum Emit {
    /// The schedule as JSON, for programs to load
    Json,
    /// The schedule as a listing, for people to read
    Text,
    /// The summary of the listing, without its instructions, for `--check` and `diff`
    Digest,
    /// One self-contained CUDA file with a C API
    Cuda,
    /// A Python module with a function for each collective, to call inside JAX's shard_map
    Jax,
}

pub fn compile(arguments: &Compile) -> Result<(), Failure> {
    let input = &arguments.input;
    if let Some(golden) = &arguments.check {
        return golden::check(input, golden, arguments.ranks_may_differ);
    }
    let output = Destination::new("-o", arguments.output.as_deref(), arguments.force);
    let output = output.as_ref();
    if let Some(output) = output {
        output.check_is_none_of(input.paths())?;
    }

    let file = input::read(input)?.with_output(output);
    let format = match (arguments.emit, output) {
        (Some(format), _) => format,
        (None, Some(output)) => format_for_ending(output.path())?,
        (None, None) => Emit::Text,
    };
    if arguments.target.is_some() && !file.is_source() {
        return Err(file.cannot_set("--target"));
    }
    let target = arguments.target.or(format.target());
    let mut schedule = file.with_target(target).schedule(Keep::All)?;
    // JAX would take the result for replicated, unless the collective says that it is not.
    if arguments.ranks_may_differ || matches!(format, Emit::Jax) {
        schedule = schedule.accepting_differences();
    }
    emit(&schedule, format, output)
}

impl Emit {
    /// JSON and listings can go to any back end later.
    fn target(self) -> Option<Target> {
        match self {
            Emit::Json | Emit::Text | Emit::Digest => None,
            Emit::Cuda => Some(Target::Cuda),
            Emit::Jax => Some(Target::Jax),
        }
    }
}

fn emit(schedule: &Proved, format: Emit, output: Option<&Destination>) -> Result<(), Failure> {
    let mut bands = schedule.collectives.iter().flat_map(|it| &it.bands);
    if let Some(target) = format.target()
        && bands.any(Band::uses_a_switch)
    {
        warn(format!(
            "the schedule leaves sums to a switch, which the {target} back end cannot use. \
             It will do them itself, more slowly than predicted: compile from the source instead"
        ));
    }
    match format {
        Emit::Json => {
            check_storable(schedule)?;
            output::write(output, |out| json::write(schedule, out))
        }
        Emit::Text => {
            check_storable(schedule)?;
            output::write(output, |out| listing::write(schedule, out))
        }
        Emit::Digest => {
            check_storable(schedule)?;
            let digest = Progress::during("summing up", || listing::Digest::of(schedule));
            output::write(output, |out| digest.write(out))
        }
        Emit::Cuda => {
            let cuda_file = Progress::during("generating CUDA", || CudaFile::new(schedule));
            let cuda_file = cuda_file.map_err(Failure::refused)?;
            output::write(output, |out| cuda_file.write(out))
        }
        Emit::Jax => {
            let module = Progress::during("generating JAX", || kanga_jax::Module::new(schedule));
            let module = module.map_err(Failure::refused)?;
            for warning in module.warnings() {
                warn(warning);
            }
            output::write(output, |out| module.write(out))
        }
    }
}

/// MSCCL XML may let ranks sum in different orders. kanga would refuse to load that from its own
/// formats unless they declare it, so it does not write it unasked.
fn check_storable(schedule: &Proved) -> Result<(), Failure> {
    schedule
        .check_storable()
        .map_err(|cause| Failure::about("cannot write the schedule", cause))
}

fn format_for_ending(path: &Path) -> Result<Emit, Failure> {
    let ending = files::ending(path);
    let unsupported = |advice: &str| {
        Failure::usage(format!(
            "`kanga compile` does not write .{ending} files, such as {}: {advice}",
            path.display()
        ))
    };
    match ending.as_str() {
        "json" => Ok(Emit::Json),
        "digest" => Ok(Emit::Digest),
        "cu" => Ok(Emit::Cuda),
        "py" => Ok(Emit::Jax),
        "html" | "htm" | "svg" => Err(unsupported("use `kanga view` to draw a schedule")),
        other if OTHER_FORMATS.contains(&other) => Err(unsupported(
            "end the name in .txt, .json, .digest, .cu or .py, or choose the format with --emit",
        )),
        _ => Ok(Emit::Text),
    }
}
