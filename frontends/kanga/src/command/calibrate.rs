//! `kanga calibrate` reads a machine and its benchmark logs, and writes the fitted source.

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use clap::Args;
use kanga_compiler::{Overrides, is_general_key};
use kanga_ir::{Kind, Proved, Topology, limits, units::Bytes};
use kanga_support::text;
use kanga_tools::{
    calibrate::{Calibration, Log, Subject},
    import::benchmark::{self, Maker},
};

use super::{
    destination::Destination,
    failure::{Failure, warn},
    files,
    flags::{self, Input},
    input::{self, File, Keep},
    output,
    progress::Progress,
};

/// This line tells a fitted copy, which the next fit may replace, from a source that a person wrote.
const COPY_MARK: &str = "# `kanga calibrate -o` wrote this file, and may replace it.";

/// These keys say which collective runs and not how, and a log of NCCL says that itself.
const KEYS_THAT_A_LOG_DECIDES: [&str; 5] = ["groups", "over", "root", "pairs", "order"];

#[derive(Args)]
#[command(
    mut_arg("file", |file| file.index(1).help("A source, or a schedule that names its machine")),
    mut_arg("size", |size| size.help("Take only the rows of this size or range, such as 1MiB..8GiB")),
    mut_arg("algorithm", |algorithm| algorithm.help("The algorithm that ran, for logs that do not say")),
    after_help = "Examples:
  kanga calibrate box.kanga all_reduce.log > fitted.kanga
  kanga calibrate box.kanga two_gpus.log eight_gpus.log --compare four_gpus.log
  kanga bench box.kanga | kanga calibrate box.kanga -")]
pub struct Calibrate {
    #[command(flatten)]
    input: Input,
    /// What nccl-tests, rccl-tests, nccom-test or `kanga bench` wrote on this machine; - is standard input
    #[arg(index = 2, value_name = "LOG", required_unless_present = "compare")]
    logs: Vec<PathBuf>,
    /// Show the errors on this log too, but do not fit it; can be repeated
    #[arg(long, value_name = "LOG")]
    compare: Vec<PathBuf>,
    /// Write the source to this file, which may be FILE, and print only the errors
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace OUT even if it is neither FILE nor a file that kanga writes
    #[arg(long, requires = "output")]
    force: bool,
}

/// All that the command reads.
struct Inputs {
    topology: Topology,
    source: Option<String>,
    schedule: Option<Proved>,
    logs: Vec<Log>,
}

pub fn calibrate(arguments: &Calibrate) -> Result<(), Failure> {
    let input = &arguments.input;
    files::check_one_standard(input.paths().chain(arguments.log_paths()))?;
    let file = input::read(input)?;
    let is_output_file = |path: &Path| files::is_same_file(&input.file, path);
    let is_in_place = file.is_source() && arguments.output.as_deref().is_some_and(is_output_file);
    if is_in_place && changes_the_source(input) {
        return Err(Failure::usage(
            "--set changes the source, so the fit cannot be written over it: give -o another name",
        ));
    }
    let destination = arguments.destination(is_in_place)?;

    let file = file.with_output(destination.as_ref()).at_any_size();
    let inputs = if file.is_source() {
        arguments.read_with_source(&file)?
    } else {
        arguments.read_with_schedule(file)?
    };
    let calibration = fit(input, &inputs)?;
    for warning in &calibration.warnings {
        warn(warning);
    }

    let source = &calibration.source;
    output::write(destination.as_ref(), |out| match destination {
        None => writeln!(out, "{source}"),
        Some(_) if is_in_place || source.contains(COPY_MARK) => write!(out, "{source}"),
        Some(_) => writeln!(out, "{}\n{COPY_MARK}", source.trim_end()),
    })?;
    output::write(None, |out| out.write_all(calibration.report.as_bytes()))
}

impl Calibrate {
    fn log_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.logs.iter().chain(&self.compare)
    }

    /// OUT may be the source that is being fitted, but no other file that the command reads.
    fn destination(&self, is_in_place: bool) -> Result<Option<Destination>, Failure> {
        let Some(mut destination) = Destination::new("-o", self.output.as_deref(), self.force)
        else {
            return Ok(None);
        };
        if !is_in_place {
            destination.check_is_none_of(self.input.paths())?;
        }
        destination.check_is_none_of(self.log_paths())?;
        if is_in_place || is_fitted_copy(destination.path()) {
            destination.allow_replacing();
        }
        Ok(Some(destination))
    }

    fn read_with_source(&self, file: &File) -> Result<Inputs, Failure> {
        let program = file.program()?;
        let first_request = program.requests.first();
        let first_kind = first_request.map(|request| request.collective.kind);
        let source = if changes_the_source(&self.input) {
            None
        } else {
            Some(program.text().to_owned())
        };
        let mut inputs = Inputs {
            topology: program.topology.clone(),
            source,
            schedule: None,
            logs: self.read_logs(first_kind)?,
        };
        // Compiling can take long, and only a log of `kanga bench` needs the schedule.
        let has_bench_log = makers(&inputs.logs).any(|maker| matches!(maker, Maker::Kanga { .. }));
        if has_bench_log && first_kind.is_some() {
            inputs.schedule = Some(file.compile(program, Keep::First)?);
        }
        Ok(inputs)
    }

    fn read_with_schedule(&self, file: File) -> Result<Inputs, Failure> {
        let name = file.name().to_owned();
        let schedule = file.schedule(Keep::All)?;
        let Some(topology) = schedule.topology.clone() else {
            let cause = "it names no machine to fit: give --topology";
            return Err(Failure::about(name, cause));
        };
        let first_collective = schedule.collectives.first();
        let first_kind = first_collective.map(|collective| collective.kind);
        Ok(Inputs {
            topology,
            source: None,
            logs: self.read_logs(first_kind)?,
            schedule: Some(schedule),
        })
    }

    /// `first_kind` is that of FILE's first collective. Under `--collective`, it is the only one.
    fn read_logs(&self, first_kind: Option<Kind>) -> Result<Vec<Log>, Failure> {
        let only_kind = match self.input.collective {
            Some(_) => first_kind,
            None => None,
        };
        let mut logs = vec![];
        for (index, path) in self.log_paths().enumerate() {
            let is_to_be_fitted = index < self.logs.len();
            logs.push(read_log(path, is_to_be_fitted, only_kind)?);
        }
        Ok(logs)
    }
}

/// The source's text then no longer gives the machine that is fitted, which is written on its own.
fn changes_the_source(input: &Input) -> bool {
    input.settings().iter().any(|(key, _)| !is_general_key(key))
}

fn fit(input: &Input, inputs: &Inputs) -> Result<Calibration, Failure> {
    let overrides = Overrides {
        collective: None,
        settings: input.settings(),
    };
    let is_set = |key| {
        let mut settings = overrides.settings.iter();
        settings.any(|(given, _)| kanga_compiler::same_word(given, key))
    };
    if makers(&inputs.logs).any(|maker| matches!(maker, Maker::Nccl { .. })) {
        for key in KEYS_THAT_A_LOG_DECIDES {
            if is_set(key) {
                warn(format_args!(
                    "`{key}` applies only to the collectives of FILE, and not to a log of NCCL"
                ));
            }
        }
    }
    let subject = Subject {
        topology: &inputs.topology,
        source: inputs.source.as_deref(),
        schedule: inputs.schedule.as_ref(),
        sizes: sizes(input)?,
        policy: kanga_compiler::policy_of(&overrides)?,
        is_select_given: is_set("select"),
    };
    let outcome = Progress::during("fitting", || {
        kanga_tools::calibrate::calibrate(&subject, &inputs.logs)
    });
    // The indent lines each reason up with the first one, which follows `error: `.
    outcome.map_err(|reasons| Failure::refused(reasons.join("\n       ")))
}

fn makers(logs: &[Log]) -> impl Iterator<Item = &Maker> {
    let sweeps = logs.iter().flat_map(|log| &log.sweeps);
    sweeps.map(|sweep| &sweep.setup.maker)
}

fn is_fitted_copy(path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    let contents = files::read(path, limits::SOURCE_BYTES);
    contents.is_ok_and(|(_, bytes)| text::decode(&bytes).contains(COPY_MARK))
}

fn sizes(input: &Input) -> Result<RangeInclusive<Bytes>, Failure> {
    let Some(text) = input.size_text() else {
        return Ok(Bytes(0)..=Bytes(u64::MAX));
    };
    let (first, last) = text.split_once("..").unwrap_or((&text, &text));
    Ok(flags::size(first)?..=flags::size(last)?)
}

fn read_log(path: &Path, is_to_be_fitted: bool, only_kind: Option<Kind>) -> Result<Log, Failure> {
    let (name, bytes) = files::read(path, benchmark::MAX_BYTES)?;
    let mut log = benchmark::read(&bytes).map_err(|error| Failure::about(&name, error))?;
    for warning in &log.warnings {
        warn(format_args!("{name}: {warning}"));
    }
    if let Some(kind) = only_kind {
        log.sweeps.retain(|sweep| sweep.setup.kind == kind);
        if log.sweeps.is_empty() {
            let cause = format!("it has no {kind}, which --collective asks for");
            return Err(Failure::about(name, cause));
        }
    }
    let short_name = match path.file_name() {
        Some(file_name) if !files::is_standard(path) => file_name.display().to_string(),
        _ => name,
    };
    Ok(Log {
        // The name goes into a comment, which a line break would end.
        name: short_name.replace(char::is_control, "?"),
        sweeps: log.sweeps,
        is_to_be_fitted,
    })
}
