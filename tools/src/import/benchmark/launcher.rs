//! Recognises what a launcher prints about a process that died or did not start.

use crate::import::excerpt::excerpt;

/// Slurm also starts some harmless remarks with this, before a run that works.
const SLURM_ERROR: &str = "srun: error:";

const FATAL_PHRASES: [&str; 18] = [
    // These are Slurm's.
    "srun: Job step aborted",
    "srun: error: Task launch for",
    "srun: error: Unable to",
    " CANCELLED AT ",
    // These are Open MPI's.
    "noticed that process rank",
    "one or more processes exited with non-zero status",
    "was unable to launch",
    "was unable to find the specified executable",
    "was unable to start the specified application",
    "was unable to reliably start one or more daemons",
    "has lost communication with a remote daemon",
    "are not enough slots available",
    // These are MPICH's.
    "BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
    "Launch proxy failed",
    "execvp error on file",
    // Both MPIs may start their ranks through ssh.
    "ssh: connect to host",
    "ssh: Could not resolve hostname",
    "Host key verification failed",
];

/// Returns the line if it shows that a run has failed.
pub fn fatal_error(line: &str) -> Option<String> {
    // This is the form of `srun: error: node7: task 9: Segmentation fault`.
    let is_about_a_task = line.contains(SLURM_ERROR) && line.contains(": task");
    let is_fatal = is_about_a_task || FATAL_PHRASES.iter().any(|it| line.contains(it));
    is_fatal.then(|| excerpt(line.trim()))
}

/// Returns the line if it may say why a log has no run at all.
pub fn complaint(line: &str) -> Option<String> {
    line.contains(SLURM_ERROR).then(|| excerpt(line.trim()))
}
