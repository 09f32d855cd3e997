//! What a call does to its elements, in the caller's own terms.
//!
//! The kernels know only twelve number types, but callers have more. A bool is folded as a `u8`,
//! and a complex number as two floats. Ranks compare the caller's terms, so that a sum of bools on
//! one rank cannot pair up with a maximum of bytes on another.

use std::fmt;

use kanga_ir::{Accumulate, DType, Op, WideType, order_matters};
use strum::{Display, EnumString, FromRepr, VariantArray};

/// Everything about a call, apart from its collective and its buffers, that all ranks must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub element: ElementType,
    /// A collective that only moves data ignores it.
    pub operator: Operator,
    pub purpose: Purpose,
}

impl Operation {
    #[inline]
    pub fn new(dtype: DType, op: Op) -> Operation {
        Operation {
            element: dtype.into(),
            operator: op.into(),
            purpose: Purpose::Plain,
        }
    }

    /// The operation of a collective that does not reduce.
    #[inline]
    pub fn moving(dtype: DType) -> Operation {
        Operation::new(dtype, Op::Sum)
    }
}

/// The type of a caller's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    Number(DType),
    /// One byte that is 0 or 1.
    Bool,
    /// A real and an imaginary part of this float type.
    Complex(DType),
    /// It can be moved, but kanga has no arithmetic for it.
    Float8(Float8),
}

/// The 8-bit float formats, as NumPy's `ml_dtypes` and PyTorch name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "lowercase", prefix = "float8_")]
pub enum Float8 {
    E4m3fn,
    E4m3fnuz,
    E5m2,
    E5m2fnuz,
    E8m0fnu,
}

/// How a reduction combines elements. Every schedule serves all of these operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, FromRepr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Operator {
    Sum,
    Prod,
    Min,
    Max,
    Avg,
    #[strum(serialize = "band")]
    BitwiseAnd,
    #[strum(serialize = "bor")]
    BitwiseOr,
    #[strum(serialize = "bxor")]
    BitwiseXor,
}

/// The call that the program made, if a front end builds that call out of other collectives.
///
/// A barrier runs as an all-reduce of one byte, for example, but must not pair up with a real one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The program called this very collective.
    Plain,
    Barrier,
    Gather {
        root: usize,
    },
    Scatter {
        root: usize,
    },
    UnevenAllGather,
    UnevenReduceScatter,
    SparseAllReduce,
    /// This announces a batch of calls. Its count is the number of calls in the batch.
    Coalesced,
    /// The program called this very collective, but the front end cannot tell whether it gave floats
    /// or half as many complex numbers. The call pairs up with either, since both run alike.
    MaybeComplex,
}

impl ElementType {
    /// The number type that the kernels see.
    #[inline]
    pub fn dtype(self) -> DType {
        match self {
            ElementType::Number(dtype) | ElementType::Complex(dtype) => dtype,
            ElementType::Bool | ElementType::Float8(_) => DType::U8,
        }
    }

    /// How many numbers of [`ElementType::dtype`] make one element.
    #[inline]
    pub fn numbers(self) -> usize {
        match self {
            ElementType::Complex(_) => 2,
            ElementType::Number(_) | ElementType::Bool | ElementType::Float8(_) => 1,
        }
    }

    #[inline]
    pub fn bytes(self) -> usize {
        self.numbers() * self.dtype().bytes()
    }

    /// The operator that the kernels apply to get `operator` of this type, if that is defined.
    #[inline]
    pub fn kernel_operator(self, operator: Operator) -> Option<Operator> {
        use Operator::{Avg, BitwiseAnd, BitwiseOr, BitwiseXor, Max, Min, Prod, Sum};
        match (self, operator) {
            (ElementType::Number(dtype), BitwiseAnd | BitwiseOr | BitwiseXor) => {
                if dtype.is_float() {
                    None
                } else {
                    Some(operator)
                }
            }
            (ElementType::Number(_), _) => Some(operator),
            (ElementType::Bool, Sum | Max) => Some(Max),
            (ElementType::Bool, Prod | Min) => Some(Min),
            (ElementType::Bool, BitwiseAnd | BitwiseOr | BitwiseXor) => Some(operator),
            (ElementType::Complex(_), Sum | Avg) => Some(operator),
            (ElementType::Bool | ElementType::Complex(_) | ElementType::Float8(_), _) => None,
        }
    }
}

impl Operator {
    /// Whether the order in which it folds numbers of this type can change the result.
    pub(crate) fn order_matters(self, dtype: DType) -> bool {
        self.to_op().is_some_and(|op| order_matters(dtype, op))
    }

    /// Returns the type of the partial sums of `dtype`, if that is wider.
    #[inline]
    pub(crate) fn wide_type(self, dtype: DType, accumulate: Accumulate) -> Option<WideType> {
        WideType::of(dtype, self.to_op()?, accumulate)
    }

    /// Returns `None` for the bitwise operators, which a schedule cannot name.
    #[inline]
    fn to_op(self) -> Option<Op> {
        match self {
            Operator::Sum => Some(Op::Sum),
            Operator::Prod => Some(Op::Prod),
            Operator::Min => Some(Op::Min),
            Operator::Max => Some(Op::Max),
            Operator::Avg => Some(Op::Avg),
            Operator::BitwiseAnd | Operator::BitwiseOr | Operator::BitwiseXor => None,
        }
    }
}

impl From<Op> for Operator {
    #[inline]
    fn from(op: Op) -> Operator {
        match op {
            Op::Sum => Operator::Sum,
            Op::Prod => Operator::Prod,
            Op::Min => Operator::Min,
            Op::Max => Operator::Max,
            Op::Avg => Operator::Avg,
        }
    }
}

impl From<DType> for ElementType {
    #[inline]
    fn from(dtype: DType) -> ElementType {
        match dtype {
            DType::F8e4m3 => ElementType::Float8(Float8::E4m3fn),
            DType::F8e5m2 => ElementType::Float8(Float8::E5m2),
            number => ElementType::Number(number),
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ElementType::Number(dtype) => dtype.fmt(f),
            ElementType::Bool => f.write_str("bool"),
            ElementType::Complex(_) => write!(f, "complex{}", 8 * self.bytes()),
            ElementType::Float8(format) => format.fmt(f),
        }
    }
}
