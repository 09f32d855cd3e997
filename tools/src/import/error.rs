//! Why a file was not imported.

use kanga_ir::units::Bytes;
use kanga_support::text::NOT_UTF_8;

use super::limits::MAX_BYTES;

/// The command prints each message after the name of the file.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(
        "the file is over {}, which is more than any file that can be imported",
        Bytes(MAX_BYTES as u64)
    )]
    TooLarge,
    /// A byte that is not UTF-8 does harm. The line has such a byte, though perhaps another one.
    #[error("{NOT_UTF_8} (see line {line})")]
    NotUtf8 { line: usize },
    /// The file is in none of the formats. The text says what it is instead.
    #[error(
        "{0}. `kanga import` takes NCCL or RCCL topology XML, NCCL's debug log, lstopo's XML, \
         the output of `nvidia-smi topo -m`, `rocm-smi --showtopo`, `amd-smi topology` or \
         `neuron-ls`, or Slurm's topology.conf or topology.yaml"
    )]
    OtherKind(&'static str),
    #[error("the file is empty")]
    Empty,
    /// The file is text, but not that of a benchmark that has started.
    #[error(
        "the file has no row of times as nccl-tests, rccl-tests, nccom-test or `kanga bench` \
         prints them"
    )]
    NoTimes,
    /// One line is at fault. Lines are counted from 1.
    #[error("line {line}: {cause}")]
    At { line: usize, cause: String },
    /// The file as a whole is at fault.
    #[error("{0}")]
    Refused(String),
    /// The file can be imported once the user names one of these models.
    #[error("{cause}: give --gpu MODEL, one of {}", models.join(", "))]
    NeedsGpu {
        cause: String,
        models: Vec<&'static str>,
    },
    #[error("a Slurm topology does not say what is in a node: give --node PRESET")]
    NeedsNode,
    /// A flag does not apply to this file, or contradicts it.
    #[error("{0}")]
    Flag(String),
}

impl Error {
    pub(super) fn at(line: usize, cause: impl Into<String>) -> Error {
        Error::At {
            line,
            cause: cause.into(),
        }
    }

    pub(super) fn refused(cause: impl Into<String>) -> Error {
        Error::Refused(cause.into())
    }
}

/// Returns the number of the line that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}
