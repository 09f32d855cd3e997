//! Reports what went wrong, on standard error and in the exit status.

use std::{
    fmt::Display,
    io::{self, Write},
};

use anstream::{AutoStream, ColorChoice};
use kanga_compiler::Diagnostics;
use kanga_support::ErrorKind;

pub const STATUS_DONE: u8 = 0;
const STATUS_FAILED: u8 = 1;
pub const STATUS_USAGE: u8 = 2;

/// The reason why a command ended early.
pub enum Failure {
    /// The input was refused, or a proof or a run failed.
    Refused(String),
    /// The command line is wrong.
    Usage(String),
    /// The compiler found errors in a source, or in the flags that change it.
    Diagnostics(Diagnostics),
    /// Two schedules differ, or a cluster differs from a healthy one. The output has already said how.
    Different,
    /// The reader of the output has gone, as `head` does. That is not an error.
    ClosedPipe,
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Failure {
        Failure::Usage(message.into())
    }

    pub fn refused(cause: impl Display) -> Failure {
        Failure::Refused(cause.to_string())
    }

    /// Makes a refusal whose message starts with its `subject`, which is mostly the name of a file.
    pub fn about(subject: impl Display, cause: impl Display) -> Failure {
        Failure::Refused(format!("{subject}: {cause}"))
    }

    /// Prints the failure, and returns the exit status.
    pub fn report(self) -> u8 {
        match &self {
            Failure::Refused(message) | Failure::Usage(message) => {
                print_to_stderr(format_args!("error: {message}"));
            }
            Failure::Diagnostics(diagnostics) => print_diagnostics(diagnostics),
            Failure::Different | Failure::ClosedPipe => {}
        }
        self.exit_status()
    }

    fn exit_status(&self) -> u8 {
        match self {
            Failure::ClosedPipe => STATUS_DONE,
            Failure::Usage(_) => STATUS_USAGE,
            Failure::Diagnostics(errors) if errors.kind() == ErrorKind::InvalidArgument => {
                STATUS_USAGE
            }
            Failure::Diagnostics(_) | Failure::Refused(_) | Failure::Different => STATUS_FAILED,
        }
    }
}

impl From<Diagnostics> for Failure {
    fn from(diagnostics: Diagnostics) -> Failure {
        Failure::Diagnostics(diagnostics)
    }
}

impl From<kanga_cpu::Error> for Failure {
    fn from(error: kanga_cpu::Error) -> Failure {
        Failure::refused(error)
    }
}

impl From<kanga_tools::harness::Error> for Failure {
    fn from(error: kanga_tools::harness::Error) -> Failure {
        Failure::refused(error)
    }
}

pub fn print_diagnostics(diagnostics: &Diagnostics) {
    if diagnostics.is_empty() {
        return;
    }
    let uses_colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
    print_to_stderr(diagnostics.render(uses_colour));
}

pub fn warn(warning: impl Display) {
    print_to_stderr(format_args!("warning: {warning}"));
}

/// Unlike `eprintln!`, this does not panic if standard error is closed.
pub fn print_to_stderr(message: impl Display) {
    let _ = writeln!(anstream::stderr(), "{message}");
}
