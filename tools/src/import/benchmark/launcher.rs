//! Recognises what a launcher prints about a process that died or did not start.

use crate::import::excerpt::excerpt;

const FATAL_PHRASES: &[&str] = &[
    // These are Slurm's. It starts some harmless remarks with `srun: error:` too.
    "srun: Job step aborted",
    "srun: error: Application launch failed",
    "srun: error: Node failure",
    "srun: error: Task launch for",
    "srun: error: Timed out waiting for job step",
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
    let is_about_a_task = line.contains("srun: error:") && line.contains(": task");
    let is_fatal = is_about_a_task || FATAL_PHRASES.iter().any(|it| line.contains(it));
    is_fatal.then(|| excerpt(line.trim()))
}
