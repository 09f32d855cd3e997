//! Chooses where the ranks of `kanga run` and `kanga bench` are started.

use clap::ValueEnum;
use kanga_cpu::Lowered;
use kanga_ir::Proved;
use kanga_support::figures::counted;
use kanga_tools::harness::{Launcher, MpiJob};

use super::failure::{Failure, warn};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Transport {
    /// Each rank is a thread of this process
    Threads,
    /// Each rank is a process on this computer, and they talk through shared memory
    Shm,
    /// Each rank is a process that mpirun started; they use shared memory within a host, and MPI
    /// between hosts
    Mpi,
}

/// Returns the launcher, or `None` if this process has nothing more to do.
///
/// In an MPI job, only rank 0 goes on to read the files and print. The other ranks stay in here and
/// run what it tells them, until it is done.
pub fn open(transport: Transport) -> Result<Option<Launcher>, Failure> {
    match transport {
        Transport::Threads => Ok(Some(Launcher::Threads)),
        Transport::Shm => Ok(Some(Launcher::Processes)),
        Transport::Mpi => Ok(MpiJob::join()?.map(Launcher::Mpi)),
    }
}

/// Checks that an MPI job fits the first `group_count` groups of the first collective.
///
/// It fails if the job has another number of ranks, and warns if they lie on hosts otherwise than
/// the schedule expects. Ranks that kanga starts itself only imitate the machine, so they pass.
pub fn check_mpi_job(
    launcher: &Launcher,
    schedule: &Proved,
    group_count: usize,
) -> Result<(), Failure> {
    let Launcher::Mpi(job) = launcher else {
        return Ok(());
    };
    let groups = &schedule.collectives[0].groups[..group_count];
    let mut first_warning = None;
    for (group, members) in groups.iter().enumerate() {
        let ranks = members.len();
        if let Err(error) = launcher.check_size(ranks) {
            let message = format!("{error}: start it with mpirun -n {ranks}");
            return Err(Failure::Refused(message));
        }
        if first_warning.is_none() {
            let lowered = Lowered::for_members(schedule, 0, group, job.members_to_lower())?;
            first_warning = lowered.misplacement(job.hosts().by_position());
        }
    }
    if let Some(warning) = first_warning {
        warn(warning);
    }
    Ok(())
}

/// Says what a group of so many `ranks` runs on, as in `8 CPU threads with AVX2 code`.
pub fn describe(launcher: &Launcher, ranks: usize) -> String {
    let count = ranks as u64;
    let processors = match launcher {
        Launcher::External(backend) => return backend.describe(ranks),
        Launcher::Threads => counted(count, "CPU thread"),
        Launcher::Processes => format!("{} over shared memory", counted(count, "rank")),
        Launcher::Mpi(job) => {
            let hosts = counted(job.hosts().count() as u64, "host");
            format!("{} on {hosts}", counted(count, "MPI rank"))
        }
    };
    format!("{processors} with {} code", kanga_cpu::simd_level())
}
