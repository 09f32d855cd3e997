//! What can be said of the order of summation, and how the report says it.

use std::{fmt, ops::RangeInclusive};

use kanga_ir::{DType, Op, Rank, units::Bytes};
use kanga_support::figures::grouped;

pub enum Verdict {
    Same,
    /// With this type and operator, every order gives the same bits.
    Irrelevant(DType, Op),
    /// The same fractions of a block have the same expressions. But at these sizes only one side's
    /// chunks are aligned, and at some of them that moves an element into another chunk.
    SameOutside(RangeInclusive<Bytes>),
    Changed(Counterexample),
    /// Only one of the two sides has a switch do any of its sums.
    OneSumsInSwitch,
    /// Only one side's average has an accumulator, and so divides before it rounds.
    OneDividesInF32,
    /// The text is the reason.
    NotCompared(&'static str),
}

/// An element whose expression differs between the two sides.
pub struct Counterexample {
    pub size: Bytes,
    pub rank: Rank,
    pub element: u64,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Verdict::Same => write!(f, "the same"),
            Verdict::Irrelevant(dtype, op) => {
                write!(
                    f,
                    "does not matter, as {dtype} {op} gives the same bits in any order"
                )
            }
            Verdict::SameOutside(sizes) => write!(
                f,
                "the same, except at some sizes from {} to {}, where chunk borders move",
                sizes.start(),
                sizes.end()
            ),
            Verdict::Changed(example) => write!(
                f,
                "changed, as for element {} of {}.out at {}",
                grouped(example.element),
                example.rank,
                example.size
            ),
            Verdict::OneSumsInSwitch => write!(
                f,
                "changed, as only one side sums in a switch, which has an order of its own"
            ),
            Verdict::OneDividesInF32 => write!(
                f,
                "changed, as only one side divides its sums before it rounds them"
            ),
            Verdict::NotCompared(reason) => write!(f, "not compared, as {reason}"),
        }
    }
}
