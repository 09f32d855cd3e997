//! The settings that say how a communicator takes its sums.

/// The order in which a reduction combines the members' elements. It decides the last bits of a sum of floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The schedule chooses. All members get the same bits, but those may change with the length of the call.
    #[default]
    Any,
    /// Every element is one fold over the members, from the first to the last.
    Fixed,
    /// Every element is the pairwise sum of the members, such as `(0 + 1) + (2 + 3)`.
    Tree,
}

/// The type of the partial results in a reduction of `f16` or `bf16`. Other types are not affected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Accumulate {
    /// They are rounded to the type of the elements, except in an `f16` average.
    #[default]
    None,
    /// They stay in `f32`, and only the result is rounded.
    F32,
}

impl Order {
    pub(crate) fn inner(self) -> kanga_ir::Order {
        match self {
            Order::Any => kanga_ir::Order::Any,
            Order::Fixed => kanga_ir::Order::Fixed,
            Order::Tree => kanga_ir::Order::Tree,
        }
    }
}

impl Accumulate {
    pub(crate) fn inner(self) -> kanga_ir::Accumulate {
        match self {
            Accumulate::None => kanga_ir::Accumulate::None,
            Accumulate::F32 => kanga_ir::Accumulate::F32,
        }
    }
}
