//! Why a call cannot be simulated, and the limits that keep a simulation's time and memory bounded.

use kanga_lower::{MAX_OPERANDS, TooLarge};
use kanga_support::figures::grouped;

/// The most links on all routes in use. A link counts once for each route that crosses it.
pub(super) const MAX_LEGS: u64 = 20_000_000;
/// How many times a transfer's share of a link may be worked out.
pub(super) const MAX_SHARES: u64 = 4_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the schedule has no topology, so nothing says how fast its links are")]
    NoTopology,
    #[error(
        "the schedule is too large to simulate: the programs would have {} operands or more, and \
         the limit is {}; use fewer ranks, slices or channels",
        grouped(*.0),
        grouped(MAX_OPERANDS)
    )]
    TooManyOperands(u64),
    #[error(transparent)]
    Lowering(TooLarge),
    #[error(
        "the schedule is too large to simulate: the routes together cross more links than the \
         limit of {}; use fewer ranks",
        grouped(MAX_LEGS)
    )]
    TooManyLegs,
    #[error(
        "the schedule is too large to simulate: so many transfers compete that their shares of \
         links would be worked out over {} times, which is the limit; use fewer ranks or slices",
        grouped(MAX_SHARES)
    )]
    TooManyShares,
}

impl From<TooLarge> for Error {
    fn from(error: TooLarge) -> Error {
        match error {
            TooLarge::Operands(count) => Error::TooManyOperands(count),
            TooLarge::Memory(_) | TooLarge::Share { .. } | TooLarge::Intervals => {
                Error::Lowering(error)
            }
        }
    }
}
