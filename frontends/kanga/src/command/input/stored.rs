//! Loads a schedule that was compiled earlier, and proves it again since it may have been edited.

use kanga_ir::{Proved, Schedule, Topology, listing::Digest, prove::prove_within};
use kanga_tools::msccl;

use super::contents::Contents;
use crate::command::{
    failure::{Failure, warn},
    flags::Input,
    progress::Progress,
};

/// Loads JSON or a listing. `topology` is the machine that `--topology` gave.
pub fn load_schedule(
    contents: Contents,
    flags: &Input,
    topology: Option<Topology>,
) -> Result<Proved, Failure> {
    let Contents { name, bytes, .. } = contents;
    let mut progress = Progress::waiting("reading");
    let mut schedule = Schedule::read(&bytes).map_err(|error| Failure::about(&name, error))?;
    // The text can take gigabytes, which the proof may need.
    drop(bytes);

    if topology.is_some() {
        if schedule.topology.is_some() {
            return Err(Failure::usage(format!(
                "--topology is for a schedule that names no machine, and {name} does: \
                 leave --topology out"
            )));
        }
        schedule.topology = topology;
    }
    if let Some(wanted) = &flags.collective {
        let index = find_collective(&schedule, wanted, &name)?;
        let collective = schedule.collectives.swap_remove(index);
        schedule.collectives = vec![collective];
    }

    let mut show_progress = |done| progress.show("proving", done);
    prove_within(schedule, flags.max_sources, &mut show_progress)
        .map_err(|fault| Failure::about(name, fault))
}

pub fn load_digest(contents: &Contents, flags: &Input) -> Result<Digest, Failure> {
    let name = &contents.name;
    let mut digest = Digest::read(&contents.bytes).map_err(|error| Failure::about(name, error))?;
    if let Some(wanted) = &flags.collective {
        digest.keep_only(find_collective(digest.outline(), wanted, name)?);
    }
    Ok(digest)
}

/// Checks MSCCL XML in its own terms, and converts it to a schedule. If it is `for_msccl`, it must
/// also work on MSCCL's runtimes.
pub fn load_msccl_xml(
    contents: Contents,
    flags: &Input,
    topology: Option<Topology>,
    for_msccl: bool,
) -> Result<Proved, Failure> {
    let name = &contents.name;
    let converted = Progress::during("checking", || {
        msccl::read(&contents.bytes, topology.as_ref(), flags.max_sources)
    });
    let converted = converted.map_err(|fault| Failure::about(name, fault))?;
    // The file holds just one collective, so `--collective` only has to agree with its name.
    if let Some(wanted) = &flags.collective {
        find_collective(&converted.schedule, wanted, name)?;
    }
    for warning in &converted.warnings {
        warn(format_args!("{name}: {warning}"));
    }
    if for_msccl {
        for warning in &converted.load_warnings {
            warn(format_args!("{name}: {warning}"));
        }
        if let Some(fault) = converted.runtime_faults.first() {
            return Err(Failure::about(name, fault));
        }
    }
    for fault in &converted.runtime_faults {
        warn(format_args!("{name}: {fault}"));
    }
    Ok(converted.schedule)
}

fn find_collective(schedule: &Schedule, wanted: &str, file_name: &str) -> Result<usize, Failure> {
    schedule
        .find(wanted)
        .map_err(|error| Failure::about(file_name, error))
}
