//! What a collective is called with.

/// A type that collectives carry: `f32`, `f64`, the integers of 8 to 64 bits, and the `half` crate's `f16` and `bf16`.
///
/// Use it only as a bound. The items of its supertrait are internal, and may change.
pub trait Element: kanga_cpu::Element {}

impl<T: kanga_cpu::Element> Element for T {}

/// The memory of a call. Each member may choose either form.
#[derive(Debug)]
#[non_exhaustive]
pub enum Buffers<'a, T> {
    /// An input and an output. One that this member has no use for may be empty, and is left alone.
    Apart(&'a [T], &'a mut [T]),
    /// One buffer, the larger of the two. An all-gather's input and a reduce-scatter's output are this member's block
    /// of it.
    InPlace(&'a mut [T]),
}

/// How a reduction combines elements. Integers wrap, and NaN spreads through every operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// The sum.
    Sum,
    /// The product.
    Prod,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The sum divided by the number of members. For integers, the sum never wraps, and the division is toward zero.
    Avg,
}

impl<'a, T> Buffers<'a, T> {
    pub(crate) fn inner(self) -> kanga_cpu::Buffers<'a, T> {
        match self {
            Buffers::Apart(input, output) => kanga_cpu::Buffers::Apart(input, output),
            Buffers::InPlace(buffer) => kanga_cpu::Buffers::InPlace(buffer),
        }
    }
}

impl Op {
    pub(crate) fn inner(self) -> kanga_ir::Op {
        match self {
            Op::Sum => kanga_ir::Op::Sum,
            Op::Prod => kanga_ir::Op::Prod,
            Op::Min => kanga_ir::Op::Min,
            Op::Max => kanga_ir::Op::Max,
            Op::Avg => kanga_ir::Op::Avg,
        }
    }
}
