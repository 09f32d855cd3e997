//! The limit on what can be lowered.

use kanga_support::{figures::grouped, memory::NotEnoughMemory};

/// The most operands in all the graphs of one request, or in one rank's share of a graph. An
/// instruction has one operand for each of its sources and each piece that it covers.
pub const MAX_OPERANDS: u64 = 30_000_000;

/// The most intervals of chunks that the survey of one band may visit. A ring all-reduce has about
/// two for each source.
pub const MAX_SURVEYED_INTERVALS: u64 = 4 * kanga_ir::limits::SOURCES;

/// Why a schedule cannot be lowered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    #[error(
        "the schedule is too large to run: the programs of its group would have {} operands or \
         more, and the limit is {}; use fewer ranks, slices or channels",
        grouped(*.0),
        grouped(MAX_OPERANDS)
    )]
    Operands(u64),
    #[error(
        "the schedule is too large to run: the program of position {position} and its readers \
         would have {} operands, and the limit is {}; use fewer slices or channels",
        grouped(*operands),
        grouped(MAX_OPERANDS)
    )]
    Share { position: usize, operands: u64 },
    #[error(
        "the schedule is too large to run: one of its bands cuts the buffers into more than {} \
         intervals of chunks; use fewer ranks, slices or channels",
        grouped(MAX_SURVEYED_INTERVALS)
    )]
    Intervals,
    #[error("lowering the schedule {0}: use fewer ranks, slices or channels")]
    Memory(#[from] NotEnoughMemory),
}
