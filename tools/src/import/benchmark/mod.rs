//! Reads measured times: the logs and JSON reports of nccl-tests, rccl-tests and nccom-test, the
//! logs of `kanga bench`, and AIConfigurator's CSV tables.
//!
//! Whatever the format, a file becomes a [`Transcript`] of [`Run`]s, each with its hosts and the way
//! in which it ended. A diagnosis reads those. A calibration needs only the times, and so reads a
//! [`Log`], in which the runs that are alike have been joined into [`Sweep`]s.

mod console;
mod environment;
mod header;
mod json;
mod launcher;
mod log;
mod nccom;
mod prefix;
mod remark;
mod row;
mod run;
mod sweep;
mod table;
mod values;

use kanga_ir::units::Bytes;
use kanga_support::text;
pub use log::Log;
pub use run::{Ending, Run, Transcript};
pub use sweep::{Maker, Sample, Seat, Setup, Sweep};

use super::{cleanup, error::Error, stray_bytes};

/// The size of a file. It is generous, because logs with NCCL's debug lines in them are long.
pub const MAX_BYTES: usize = 64 << 20;

const RCCL_CSV_TITLES: &str = "numCycle,collective,";

/// Reads the times in a file. The result has at least one sweep.
pub fn read(bytes: &[u8]) -> Result<Log, Error> {
    read_as_text(bytes, |text| {
        let log = Log::new(transcribe(text)?);
        if log.sweeps.is_empty() {
            return Err(nothing_to_use(text, &log.warnings));
        }
        Ok(log)
    })
}

/// Reads the runs in a file, those that failed included. The result has at least one.
pub fn read_runs(bytes: &[u8]) -> Result<Transcript, Error> {
    read_as_text(bytes, |text| {
        let transcript = transcribe(text)?;
        if transcript.runs.is_empty() {
            return Err(nothing_to_use(text, &transcript.warnings));
        }
        Ok(transcript)
    })
}

fn read_as_text<T: PartialEq>(
    bytes: &[u8],
    read: impl Fn(&str) -> Result<T, Error>,
) -> Result<T, Error> {
    check_size(bytes)?;
    let text = text::decode(bytes);
    match stray_bytes::read_unless_they_matter(&text, read) {
        Err(Error::NoTimes) if text.contains('\0') => Err(Error::refused(
            "the file is not text: if it is compressed, unpack it first",
        )),
        outcome => outcome,
    }
}

fn check_size(bytes: &[u8]) -> Result<(), Error> {
    if bytes.len() <= MAX_BYTES {
        return Ok(());
    }
    let limit = Bytes(MAX_BYTES as u64);
    Err(Error::refused(format!(
        "the file is over the limit of {limit} for a log"
    )))
}

fn transcribe(text: &str) -> Result<Transcript, Error> {
    if let Some(table) = table::Table::find(text)? {
        return table.read();
    }
    if text.contains(RCCL_CSV_TITLES) {
        return Err(Error::refused(
            "this is the CSV of rccl-tests: give what it printed, or its JSON",
        ));
    }
    let text = join_continued_lines(&cleanup::clean(text));
    let printed = if nccom::is_log(&text) {
        nccom::read(&text)
    } else {
        console::read(&text)
    };
    // A job's output may hold both the table and the report of one run, which must count once.
    if printed.runs.is_empty()
        && let Some(reported) = json::read(&text)?
    {
        return Ok(reported);
    }
    Ok(printed)
}

/// A command in a log may go on after a backslash. Empty lines follow it, to keep the line numbers.
fn join_continued_lines(text: &str) -> String {
    let mut joined = String::with_capacity(text.len());
    let mut line_ends = 0;
    for line in text.lines() {
        line_ends += 1;
        if let Some(start) = line.trim_end().strip_suffix(" \\") {
            joined.extend([start, " "]);
        } else {
            joined += line;
            joined.extend(std::iter::repeat_n('\n', std::mem::take(&mut line_ends)));
        }
    }
    joined
}

/// If there were rows, then a warning says why they were all left out.
fn nothing_to_use(text: &str, warnings: &[String]) -> Error {
    if let Some(warning) = warnings.first() {
        Error::refused(warning)
    } else if text.trim().is_empty() {
        Error::Empty
    } else {
        Error::NoTimes
    }
}
