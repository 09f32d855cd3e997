//! `kanga diff` compares two schedules by what they mean.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use clap::Args;
use kanga_ir::{Proved, Schedule, Topology, listing::Digest};
use kanga_tools::diff::{compare, compare_digests};

use super::{
    failure::Failure,
    files,
    flags::Input,
    input::{self, File, Keep},
    output,
    progress::Progress,
};

const FIRST_FILE_HELP: &str = "The old side, whose lines are marked with -. It is a source \
    (.kanga), a compiled schedule (JSON, listing or digest), or MSCCL XML; - reads standard input";

const MSCCL_CAVEAT: &str =
    " as schedules; MSCCL's protocol, thread blocks and claims to work in place are not compared";

#[derive(Args)]
#[command(
    mut_arg("file", |file| file.index(1).value_name("A").help(FIRST_FILE_HELP)),
    after_help = "--size, --algorithm, --select and --set apply to each side that is a source.

Examples:
  kanga diff job.json job.kanga
  kanga diff job.json job.kanga --algorithm tree"
)]
pub struct Diff {
    /// The new side, whose lines are marked with +, in any of those formats
    #[arg(index = 2, value_name = "B")]
    new_file: PathBuf,
    #[command(flatten)]
    input: Input,
}

/// One of the two schedules of a comparison.
pub struct Side {
    pub name: String,
    pub contents: Contents,
}

pub enum Contents {
    Schedule(Proved),
    Digest(Digest),
}

/// How much of two schedules differs.
#[derive(Clone, Copy, PartialEq)]
pub enum Difference {
    None,
    /// The steps are the same.
    OfTheMachine,
    /// So is the machine, and only what a digest says of them differs.
    OfTheSummary,
    OfTheCollectives,
}

impl Side {
    pub fn new(file: File, keep: Keep) -> Result<Side, Failure> {
        let name = file.name().to_owned();
        let contents = if file.is_digest() {
            Contents::Digest(file.digest()?)
        } else {
            Contents::Schedule(file.schedule(keep)?)
        };
        Ok(Side { name, contents })
    }

    fn names_a_machine(&self) -> bool {
        let schedule: &Schedule = match &self.contents {
            Contents::Schedule(schedule) => schedule,
            Contents::Digest(digest) => digest.outline(),
        };
        schedule.topology.is_some()
    }

    fn digest(&self) -> Cow<'_, Digest> {
        match &self.contents {
            Contents::Schedule(schedule) => Cow::Owned(Digest::of(schedule)),
            Contents::Digest(digest) => Cow::Borrowed(digest),
        }
    }
}

pub fn diff(arguments: &Diff) -> Result<(), Failure> {
    let Diff { new_file, input } = arguments;
    files::check_one_standard(input.paths().chain([new_file]))?;

    // Which flags apply to a file depends on the formats of both, so both are read without any.
    let old = input::read(&input.without_flags(&input.file))?;
    let new = input::read(&input.without_flags(new_file))?;
    let old_flags = flags_for(input, &input.file, &old, &new);
    let new_flags = flags_for(input, new_file, &new, &old);
    let has_msccl = old.is_msccl() || new.is_msccl();

    let mut old = Side::new(old.with_flags(old_flags), Keep::AllQuietly)?;
    let mut new = Side::new(new.with_flags(new_flags), Keep::AllQuietly)?;
    if let Some(path) = &input.topology {
        if old.names_a_machine() && new.names_a_machine() {
            return Err(Failure::usage(
                "--topology is for a schedule that names no machine, and both name one: \
                 leave --topology out",
            ));
        }
        let topology = input::read_topology(path, None)?;
        old = with_default_topology(old, &topology)?;
        new = with_default_topology(new, &topology)?;
    }

    if print_differences(&old, &new)? != Difference::None {
        return Err(Failure::Different);
    }
    let caveat = if has_msccl { MSCCL_CAVEAT } else { "" };
    output::write(None, |out| {
        writeln!(out, "{} and {} mean the same{caveat}", old.name, new.name)
    })
}

/// Prints how the two schedules differ, if they do.
pub fn print_differences(old: &Side, new: &Side) -> Result<Difference, Failure> {
    let digests;
    let differences = match (&old.contents, &new.contents) {
        (Contents::Schedule(old), Contents::Schedule(new)) => {
            Progress::during("comparing", || compare([old, new]))
        }
        _ => {
            digests = Progress::during("summing up", || [old.digest(), new.digest()]);
            compare_digests([&digests[0], &digests[1]])
        }
    };
    let difference = if differences.is_empty() {
        return Ok(Difference::None);
    } else if differences.is_only_of_the_machine() {
        Difference::OfTheMachine
    } else if differences.has_the_same_steps() {
        Difference::OfTheSummary
    } else {
        Difference::OfTheCollectives
    };
    let printed = output::write(None, |out| {
        write!(out, "--- {}\n+++ {}\n{differences}", old.name, new.name)
    });
    match printed {
        // The exit status must say that they differ, whether or not anyone reads how.
        Ok(()) | Err(Failure::ClosedPipe) => Ok(difference),
        Err(failure) => Err(failure),
    }
}

/// Returns the flags that apply to `file`, which is at `path` and is compared with `other`.
///
/// A flag that suits neither file is kept, so that it is refused and not silently ignored.
fn flags_for(given: &Input, path: &Path, file: &File, other: &File) -> Input {
    let settings_are_for_other = other.is_source() && !file.is_source();
    let mut flags = if settings_are_for_other {
        given.without_flags(path)
    } else {
        given.clone()
    };
    flags.file = path.into();
    // The machine is added later, to the sides that turn out to have none.
    flags.topology = None;
    // MSCCL XML holds one collective, under a name of its own.
    let collective_is_for_other = file.is_msccl() && !other.is_msccl();
    flags.collective = if collective_is_for_other {
        None
    } else {
        given.collective.clone()
    };
    flags
}

fn with_default_topology(side: Side, topology: &Topology) -> Result<Side, Failure> {
    if side.names_a_machine() {
        return Ok(side);
    }
    let Side { name, contents } = side;
    let Contents::Schedule(schedule) = contents else {
        return Err(Failure::usage(format!(
            "{name} is a digest, which has no steps to price on another machine: \
             leave --topology out"
        )));
    };
    match schedule.on(topology.clone()) {
        Ok(schedule) => {
            let contents = Contents::Schedule(schedule);
            Ok(Side { name, contents })
        }
        Err(fault) => Err(Failure::about(name, fault)),
    }
}
