//! Tests of the `kanga` command as a user meets it. This file holds the helpers that they share.

mod bench;
mod calibrate;
mod calibrate_nccl;
mod check;
mod compile;
mod diagnose;
mod diff;
mod digest;
mod explain;
mod files;
mod import;
mod jax;
mod job;
mod memory;
mod msccl;
mod run;
mod simulate;
mod terminal;
mod view;

use std::{
    fs,
    io::Write,
    process::{Command, Output, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

/// Every test's folder has this source as `four.kanga`.
const FOUR: &str = "topology four { node { gpu = switch(4, bandwidth = 50 GB/s, latency = 1 us) } }
    collective sum = all_reduce(dtype = i32)
    collective gather = all_gather(size = 1 GiB)";

/// This takes over 100 MB to compile, and long enough to write that a test can interrupt it.
#[cfg(target_os = "linux")]
const LARGE_RING: &str = "
    topology t { node { gpu = ring(700, bandwidth = 50 GB/s, latency = 1 us) } }
    collective c = all_reduce(algorithm = ring, size = 1 GiB)";

/// How one run of the command ended.
struct Outcome {
    arguments: String,
    status: i32,
    out: String,
    err: String,
}

impl Outcome {
    /// Asserts that the input was refused, with the `cause` in the message and no other output.
    #[track_caller]
    fn assert_refused(&self, cause: &str) {
        self.assert_failed(1, cause);
    }

    /// Asserts the same of a wrong command line.
    #[track_caller]
    fn assert_wrong_usage(&self, cause: &str) {
        self.assert_failed(2, cause);
    }

    #[track_caller]
    fn assert_failed(&self, status: i32, cause: &str) {
        assert_eq!(self.status, status, "{}: {}", self.arguments, self.err);
        assert_contains(&self.err, cause);
        assert_eq!(self.out, "", "{}", self.arguments);
    }
}

/// Makes a temporary folder with `four.kanga` in it.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_file(&folder, "four.kanga", FOUR);
    folder
}

/// Prepares the command in `folder`. Single spaces separate the `arguments`.
fn command(folder: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kanga"));
    command.current_dir(folder).args(arguments.split(' '));
    command
}

/// Runs the command, with `input` as its standard input.
fn kanga(folder: &TempDir, arguments: &str, input: &str) -> Outcome {
    let mut child = command(folder, arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A command that is refused may never read its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    Outcome {
        arguments: arguments.into(),
        status: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
fn succeed(folder: &TempDir, arguments: &str, input: &str) -> String {
    let outcome = kanga(folder, arguments, input);
    assert_eq!(outcome.status, 0, "{arguments}: {}", outcome.err);
    outcome.out
}

/// Runs a command that must succeed, and parses its standard output.
#[track_caller]
fn printed_json(folder: &TempDir, arguments: &str, input: &str) -> Value {
    serde_json::from_str(&succeed(folder, arguments, input)).unwrap()
}

/// Runs a line of `sh` in which `$KANGA` is the command under test.
fn shell(folder: &TempDir, line: &str) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", line]);
    shell.env("KANGA", env!("CARGO_BIN_EXE_kanga"));
    shell.current_dir(folder).output().unwrap()
}

/// Returns a JSON schedule as it would be if it named no machine.
fn without_topology(schedule: &str) -> String {
    let mut schedule: Value = serde_json::from_str(schedule).unwrap();
    let fields = schedule.as_object_mut().unwrap();
    fields.remove("topology").expect("it had a topology");
    schedule.to_string()
}

#[track_caller]
fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
fn assert_starts_with(text: &str, start: &str) {
    assert!(text.starts_with(start), "{start:?} does not start:\n{text}");
}

fn write_file(folder: &TempDir, name: &str, contents: impl AsRef<[u8]>) {
    fs::write(folder.path().join(name), contents).unwrap();
}

#[track_caller]
fn read_file(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

/// Returns the names of the files in the folder, in order.
fn file_names(folder: &TempDir) -> Vec<String> {
    let mut names = vec![];
    for entry in fs::read_dir(folder).unwrap() {
        names.push(entry.unwrap().file_name().into_string().unwrap());
    }
    names.sort();
    names
}
