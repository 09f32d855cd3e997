//! Which reductions keep their partial sums in a wider type, and where those are rounded.
//!
//! ```text
//! r0.in ─┐
//!        ├─ partial sum ─┐
//! r1.in ─┘               ├─ result ─→ copies of the result
//! r2.in ─────────────────┘
//! narrow      wide        narrow
//! ```
//!
//! A schedule does not spell this out. It follows from how many contributions a value holds, so it
//! is the same for every algorithm, and for schedules that were stored before it was defined.

use crate::{Accumulate, DType, Op};

/// How far a value of a reduction has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    /// One member's input, or a copy of it. Every value of a collective that only copies is this.
    Input,
    /// The contributions of several members, but not of all.
    PartialSum,
    /// The contributions of all members of a group of two or more.
    Result,
}

impl Content {
    /// `contributions` is the number of members whose inputs the value holds.
    #[inline]
    pub fn of(contributions: usize, group_size: usize) -> Content {
        if contributions == 1 {
            Content::Input
        } else if contributions < group_size {
            Content::PartialSum
        } else {
            Content::Result
        }
    }
}

/// A type for partial sums that is wider than the elements.
///
/// The fold that makes a [`Content::Result`] divides it if it is an average, and rounds it to the
/// element type. No other fold rounds to that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum WideType {
    F32,
    I32,
    I64,
    I128,
}

impl WideType {
    /// Returns `None` if partial sums have the type of the elements.
    #[inline]
    pub fn of(dtype: DType, op: Op, accumulate: Accumulate) -> Option<WideType> {
        match (dtype, op) {
            // These pick one of their operands, so a wider type would change no bit.
            (_, Op::Min | Op::Max) => None,
            (DType::F16 | DType::Bf16, _) if accumulate == Accumulate::F32 => Some(WideType::F32),
            (DType::F16, Op::Avg) => Some(WideType::F32),
            // Each of these holds the exact sum over the most ranks that a schedule can have.
            (DType::I8 | DType::U8, Op::Avg) => Some(WideType::I32),
            (DType::I16 | DType::U16 | DType::I32 | DType::U32, Op::Avg) => Some(WideType::I64),
            (DType::I64 | DType::U64, Op::Avg) => Some(WideType::I128),
            _ => None,
        }
    }

    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            WideType::F32 | WideType::I32 => 4,
            WideType::I64 => 8,
            WideType::I128 => 16,
        }
    }
}

const _: () = assert!(crate::limits::RANKS as u64 * u8::MAX as u64 <= i32::MAX as u64);

/// Whether the bits of a reduction depend on the order in which it folds.
///
/// Sums and products of integers wrap, and their average divides an exact sum. `min` and `max` pick
/// an operand, with a canonical NaN and ordered zeros. So only floats that are rounded are left.
#[inline]
pub fn order_matters(dtype: DType, op: Op) -> bool {
    dtype.is_float() && !matches!(op, Op::Min | Op::Max)
}

/// Returns how many of `members` make up the left operand of their pairwise sum. That is the
/// largest power of two below their number, which must be at least 2.
#[inline]
pub fn left_of_pairwise_sum(members: usize) -> usize {
    members.next_power_of_two() / 2
}
