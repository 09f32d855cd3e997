//! The `kanga` command: this file parses the command line and starts the subcommand.
//!
//! The command is a function so that the Python package can call it. It is no part of the
//! library's stable API.

// Each of these is a subcommand.
mod assumed_topology;
mod bench;
mod calibrate;
mod check;
mod compile;
mod completions;
mod diagnose;
mod diff;
mod explain;
mod import;
mod presets;
mod run;
mod simulate;
mod sweep;
mod view;

// The subcommands share these.
mod destination;
mod failure;
mod files;
mod flags;
mod golden;
mod input;
mod interrupt;
mod launch;
mod memory;
mod output;
mod progress;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};
use failure::{Failure, STATUS_DONE, STATUS_USAGE};
pub use memory::Allocator;

/// Runs the command, and returns its exit status.
///
/// The status is 0 on success and 2 for wrong usage. It is 1 if the input is refused, a proof or a
/// run fails, two schedules differ, or a diagnosis finds a fault.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Command::try_parse_from(arguments) {
        Ok(command) => command,
        Err(error) => {
            // Nothing is left to say if even this cannot be printed.
            let _ = error.print();
            // clap hands back the text of `--help` and `--version` as an error too.
            return if error.use_stderr() {
                STATUS_USAGE
            } else {
                STATUS_DONE
            };
        }
    };
    kanga_support::log::start();
    let _memory = memory::Guard::new();
    match start(&command) {
        Ok(()) => STATUS_DONE,
        Err(failure) => failure.report(),
    }
}

fn start(command: &Command) -> Result<(), Failure> {
    match command {
        Command::Explain(arguments) => explain::explain(arguments),
        Command::Compile(arguments) => compile::compile(arguments),
        Command::Check(arguments) => check::check(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Bench(arguments) => bench::bench(arguments),
        Command::Simulate(arguments) => simulate::simulate(arguments),
        Command::Sweep(arguments) => sweep::sweep(arguments),
        Command::View(arguments) => view::view(arguments),
        Command::Diff(arguments) => diff::diff(arguments),
        Command::Import(arguments) => import::import(arguments),
        Command::Presets(arguments) => presets::presets(arguments),
        Command::Calibrate(arguments) => calibrate::calibrate(arguments),
        Command::Diagnose(arguments) => diagnose::diagnose(arguments),
        Command::Completions(arguments) => completions::completions(arguments, Command::command()),
    }
}

const ABOUT: &str = "\
kanga is a compiler for collective communication, such as all-reduce.

You describe a machine and the collectives that a job calls on it, in a source file. kanga chooses \
an algorithm for each message size, and builds a schedule that says which rank sends what in each \
step. It proves the schedule correct, predicts its time, and can run it.";

const AFTER_HELP: &str = "\
Examples:
  echo 'topology t { use dgx_h100(nodes = 4) } collective sum = all_reduce()' > job.kanga
  kanga explain job.kanga --size 1GiB
  kanga compile job.kanga -o job.json
  kanga run job.json

`kanga COMMAND --help` describes a command. Set KANGA_LOG=info to see what it is doing.";

// The comments below are the help. `kanga --help` lists their first paragraphs.
#[derive(Parser)]
#[command(name = "kanga", version, about = ABOUT, after_help = AFTER_HELP)]
enum Command {
    /// Show which algorithm kanga chooses, why, and how long it should take
    ///
    /// The times are predicted from the bandwidths and latencies in FILE. Nothing is run.
    Explain(explain::Explain),
    /// Build a schedule, prove it correct, and write it as text, a digest, JSON, CUDA or JAX
    ///
    /// A schedule says which rank sends what in each step. The text form, called a listing, is for
    /// people to review. kanga's libraries load either that or the JSON.
    Compile(compile::Compile),
    /// Prove that a schedule gives the right result, or show its first mistake
    ///
    /// The proof holds for every message size. If FILE describes a machine, kanga also checks that
    /// the machine has a route for every transfer. Nothing is run or written.
    Check(check::Check),
    /// Run a collective, check its result, and time it
    ///
    /// By default, each rank is a thread on this computer and its input is random, so no GPU is
    /// needed. The first collective in FILE runs, unless --collective names another.
    Run(run::Run),
    /// Time a collective on CPUs over a range of sizes, and print a table as nccl-tests does
    ///
    /// The first collective in FILE runs, unless --collective names another. If it has several
    /// groups of ranks, only the first runs. Every result is checked. In the table, algbw is the
    /// size divided by the time, and busbw scales that to the traffic on the links.
    Bench(bench::Bench),
    /// Predict when each rank finishes a collective, and which transfers decide the time
    ///
    /// `kanga explain` assumes that all ranks wait for each other after every step. Here a rank
    /// waits only for the data that it needs, and transfers share the links fairly. The first
    /// collective in FILE is simulated, unless --collective names another.
    Simulate(simulate::Simulate),
    /// Compare a job's predicted time over sizes, node counts, bandwidths or layouts
    ///
    /// It prints a row for each combination of the values, and marks the fastest. A row that is not
    /// legal says why. The exit status is 1 only if no row is legal.
    Sweep(sweep::Sweep),
    /// Draw the machine, the steps and the predicted times, as a web page or a picture
    View(view::View),
    /// Show how two schedules differ in their steps, predicted times and order of summation
    ///
    /// Comments and the file format do not count, so a source and the schedule that it compiles to
    /// are the same. The exit status is 0 if the two mean the same, and 1 if they differ or one of
    /// them is refused.
    Diff(diff::Diff),
    /// Describe a machine from a file of NCCL, nvidia-smi, AMD's tools, lstopo, Neuron or Slurm
    ///
    /// It prints a `topology` block, whose comments mark the figures that kanga had to assume. Save
    /// it and add a collective, and the other commands can read it.
    Import(import::Import),
    /// List the machines that kanga already knows, or print the description of one
    Presets(presets::Presets),
    /// Fit a machine's bandwidths and latencies to the logs of nccl-tests or `kanga bench`
    ///
    /// It prints the source with the fitted figures, and how far the predictions are from the
    /// measurements at each size.
    Calibrate(calibrate::Calibrate),
    /// Find slow hosts, failed pairs and other faults of a cluster in the logs of nccl-tests
    ///
    /// It compares the runs with each other, and with --topology also with the predicted times. It
    /// draws the pairs of hosts as a heat map, and prints the cluster and its faults as a source.
    /// The exit status is 1 if it finds anything.
    Diagnose(diagnose::Diagnose),
    /// Print a script that lets your shell complete kanga's commands and options
    Completions(completions::Completions),
}
