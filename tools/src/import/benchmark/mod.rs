//! Reads measured times: the logs of nccl-tests and `kanga bench`, and AIConfigurator's CSV tables.
//!
//! Whatever the format, the result is a [`Log`] of [`Sweep`]s. A sweep is one collective on one set
//! of ranks, timed at several sizes.

mod console;
mod environment;
mod header;
mod remark;
mod row;
mod sweep;
mod table;
mod values;

use kanga_ir::units::Bytes;
use kanga_support::text;
pub use sweep::{Log, Maker, Sample, Seat, Setup, Sweep};

use super::{cleanup, error::Error, stray_bytes};

/// The size of a file. It is generous, because logs with NCCL's debug lines in them are long.
pub const MAX_BYTES: usize = 64 << 20;

/// Reads a log or a table. The result has at least one sweep.
pub fn read(bytes: &[u8]) -> Result<Log, Error> {
    if bytes.len() > MAX_BYTES {
        let limit = Bytes(MAX_BYTES as u64);
        return Err(Error::refused(format!(
            "the file is over the limit of {limit} for a log"
        )));
    }
    stray_bytes::read_unless_they_matter(&text::decode(bytes), read_text)
}

fn read_text(text: &str) -> Result<Log, Error> {
    let log = match table::Table::find(text) {
        Some(table) => table.read()?,
        None => console::read(&cleanup::clean(text)),
    };
    if !log.sweeps.is_empty() {
        return Ok(log);
    }
    // If there were rows, then a warning says why they were all left out.
    Err(Error::refused(match log.warnings.first() {
        Some(warning) => warning,
        None => "the file has no row of times as nccl-tests or `kanga bench` prints them",
    }))
}
