//! Compiles the loop for every type and operator, once for each instruction set.

use kanga_ir::{DType, Order};

use super::{
    accumulator::Averaging,
    batch::{Batch, Narrow, Wide},
    fold::{Fold, LeftToRight, Pairwise},
    half_floats::{Bf16, F16},
    operators::{And, Avg, Combine, Max, Min, Or, Prod, Sum, Xor},
    stored::{Exact, Stored},
    work::{FoldFunction, Loop},
};
use crate::operation::Operator;

/// An instruction set for which the loop can be compiled.
pub(super) trait Target {
    const NAME: &str;

    /// This is how it converts f16, for which some sets have instructions.
    type F16: Stored<Accumulator = f32>;

    fn is_available() -> bool;

    fn compile<L: Loop>() -> FoldFunction;
}

/// What the compiler may assume of every processor of its architecture.
pub(super) struct Baseline;

/// Every 64-bit Arm processor has NEON, so the compiler uses it without being asked.
const HAS_NEON: bool = cfg!(all(target_arch = "aarch64", target_feature = "neon"));

impl Target for Baseline {
    const NAME: &str = if HAS_NEON { "NEON" } else { "portable" };

    type F16 = F16;

    fn is_available() -> bool {
        true
    }

    fn compile<L: Loop>() -> FoldFunction {
        L::run
    }
}

/// `is_wide` says whether the type and the operator have a [`kanga_ir::WideType`] in this call.
pub(super) fn fold_function<T: Target>(
    dtype: DType,
    operator: Operator,
    is_wide: bool,
    order: Order,
) -> FoldFunction {
    match dtype {
        DType::F16 | DType::Bf16 | DType::F32 | DType::F64 if order == Order::Tree => {
            pairwise_function::<T>(dtype, operator, is_wide)
        }
        DType::F16 if is_wide => in_f32::<T, T::F16>(operator),
        DType::Bf16 if is_wide => in_f32::<T, Bf16>(operator),
        DType::F16 => for_operator::<T, T::F16, Wide<T::F16, Avg>>(operator),
        DType::Bf16 => for_float::<T, Bf16>(operator),
        DType::F32 => for_float::<T, f32>(operator),
        DType::F64 => for_float::<T, f64>(operator),
        DType::I8 => for_integer::<T, i8>(operator),
        DType::U8 | DType::F8e4m3 | DType::F8e5m2 => for_integer::<T, u8>(operator),
        DType::I16 => for_integer::<T, i16>(operator),
        DType::U16 => for_integer::<T, u16>(operator),
        DType::I32 => for_integer::<T, i32>(operator),
        DType::U32 => for_integer::<T, u32>(operator),
        DType::I64 => for_integer::<T, i64>(operator),
        DType::U64 => for_integer::<T, u64>(operator),
    }
}

/// Only sums, averages and products of floats depend on their order, and so need a loop for it.
fn pairwise_function<T: Target>(dtype: DType, operator: Operator, is_wide: bool) -> FoldFunction {
    match operator {
        Operator::Sum => pairwise::<T, Sum>(dtype, is_wide),
        // Products are rare, and each further loop lengthens the build.
        Operator::Prod => pairwise::<Baseline, Prod>(dtype, is_wide),
        Operator::Avg => pairwise::<T, Avg>(dtype, is_wide),
        _ => fold_function::<T>(dtype, operator, is_wide, Order::Any),
    }
}

fn pairwise<T: Target, O: Combine<f32> + Combine<f64>>(
    dtype: DType,
    is_wide: bool,
) -> FoldFunction {
    match dtype {
        DType::F16 if is_wide => T::compile::<Fold<Wide<T::F16, O>, Pairwise>>(),
        DType::Bf16 if is_wide => T::compile::<Fold<Wide<Bf16, O>, Pairwise>>(),
        DType::F16 => T::compile::<Fold<Narrow<T::F16, O>, Pairwise>>(),
        DType::Bf16 => T::compile::<Fold<Narrow<Bf16, O>, Pairwise>>(),
        DType::F32 => T::compile::<Fold<Narrow<f32, O>, Pairwise>>(),
        DType::F64 => T::compile::<Fold<Narrow<f64, O>, Pairwise>>(),
        _ => unreachable!("{dtype} is no float"),
    }
}

fn in_f32<T: Target, S: Stored<Accumulator = f32>>(operator: Operator) -> FoldFunction {
    match operator {
        Operator::Sum => left_to_right::<T, Wide<S, Sum>>(),
        Operator::Prod => left_to_right::<T, Wide<S, Prod>>(),
        Operator::Avg => left_to_right::<T, Wide<S, Avg>>(),
        _ => unreachable!("{operator} has no wide partial sums"),
    }
}

fn for_float<T: Target, S: Stored<Accumulator: Averaging>>(operator: Operator) -> FoldFunction {
    for_operator::<T, S, Narrow<S, Avg>>(operator)
}

fn for_integer<T: Target, I: Stored>(operator: Operator) -> FoldFunction
where
    Exact<I>: Stored<Accumulator: Averaging>,
{
    for_operator::<T, I, Wide<Exact<I>, Avg>>(operator)
}

fn for_operator<T: Target, S: Stored, Average: Batch>(operator: Operator) -> FoldFunction {
    match operator {
        Operator::Sum => left_to_right::<T, Narrow<S, Sum>>(),
        Operator::Prod => left_to_right::<T, Narrow<S, Prod>>(),
        Operator::Min => left_to_right::<T, Narrow<S, Min>>(),
        Operator::Max => left_to_right::<T, Narrow<S, Max>>(),
        Operator::Avg => left_to_right::<T, Average>(),
        // Bits do not affect their neighbours, so one kernel on bytes serves every integer type.
        Operator::BitwiseAnd => left_to_right::<T, Narrow<u8, And>>(),
        Operator::BitwiseOr => left_to_right::<T, Narrow<u8, Or>>(),
        Operator::BitwiseXor => left_to_right::<T, Narrow<u8, Xor>>(),
    }
}

fn left_to_right<T: Target, B: Batch>() -> FoldFunction {
    T::compile::<Fold<B, LeftToRight>>()
}
