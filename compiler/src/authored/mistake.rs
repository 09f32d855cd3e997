//! Says what is wrong with a user's algorithm, and in which line of it.

use std::{fmt, panic::Location, sync::Arc};

use kanga_support::ErrorKind;

use crate::Diagnostics;

/// A line of the user's program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The path of the file.
    pub file: Arc<str>,
    /// Lines are counted from 1.
    pub number: u32,
}

impl SourceLine {
    /// Returns the line that called the nearest function without `#[track_caller]`.
    #[track_caller]
    pub fn of_caller() -> SourceLine {
        let location = Location::caller();
        SourceLine {
            file: location.file().into(),
            number: location.line(),
        }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.number)
    }
}

/// Why an algorithm gives no schedule. It prints as its line, followed by its message.
#[derive(Clone, Debug)]
pub struct Mistake {
    kind: ErrorKind,
    line: Option<SourceLine>,
    message: String,
}

impl Mistake {
    /// Makes a mistake in the caller's line. An algorithm can refuse a group with it.
    #[track_caller]
    pub fn new(message: impl Into<String>) -> Mistake {
        let line = SourceLine::of_caller();
        Mistake::at(&line, ErrorKind::InvalidArgument, message)
    }

    pub(super) fn at(line: &SourceLine, kind: ErrorKind, message: impl Into<String>) -> Mistake {
        Mistake {
            line: Some(line.clone()),
            ..Mistake::without_line(kind, message)
        }
    }

    pub(super) fn without_line(kind: ErrorKind, message: impl Into<String>) -> Mistake {
        Mistake {
            kind,
            line: None,
            message: message.into(),
        }
    }

    /// Returns its class, which is `Schedule` if the proof has failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns the line at fault, unless the cause lies outside the algorithm.
    pub fn line(&self) -> Option<&SourceLine> {
        self.line.as_ref()
    }

    /// Returns what is wrong, without the line.
    pub fn message(&self) -> &str {
        &self.message
    }
}

#[doc(hidden)]
impl From<Diagnostics> for Mistake {
    fn from(diagnostics: Diagnostics) -> Mistake {
        Mistake::without_line(diagnostics.kind(), diagnostics.to_string())
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(line) = &self.line {
            write!(f, "{line}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Mistake {}
