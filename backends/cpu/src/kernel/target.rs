//! Compiles a loop for every type and operator, once for each instruction set.

use kanga_ir::DType;

use super::{
    accumulator::Averaging,
    fold::NarrowLoop,
    half_floats::{Bf16, F16},
    operators::{And, Avg, Max, Min, Or, Prod, Sum, Xor},
    stored::{Exact, Stored},
    wide::WideLoop,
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
) -> FoldFunction {
    match dtype {
        DType::F16 if is_wide => for_half_float_in_f32::<T, T::F16>(operator),
        DType::Bf16 if is_wide => for_half_float_in_f32::<T, Bf16>(operator),
        DType::F16 => for_operator::<T, T::F16, WideLoop<T::F16, Avg>>(operator),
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

fn for_half_float_in_f32<T: Target, S: Stored<Accumulator = f32>>(
    operator: Operator,
) -> FoldFunction {
    match operator {
        Operator::Sum => T::compile::<WideLoop<S, Sum>>(),
        Operator::Prod => T::compile::<WideLoop<S, Prod>>(),
        Operator::Avg => T::compile::<WideLoop<S, Avg>>(),
        _ => unreachable!("{operator} has no wide partial sums"),
    }
}

fn for_float<T: Target, S: Stored<Accumulator: Averaging>>(operator: Operator) -> FoldFunction {
    for_operator::<T, S, NarrowLoop<S, Avg>>(operator)
}

fn for_integer<T: Target, I: Stored>(operator: Operator) -> FoldFunction
where
    Exact<I>: Stored<Accumulator: Averaging>,
{
    for_operator::<T, I, WideLoop<Exact<I>, Avg>>(operator)
}

fn for_operator<T: Target, S: Stored, Average: Loop>(operator: Operator) -> FoldFunction {
    match operator {
        Operator::Sum => T::compile::<NarrowLoop<S, Sum>>(),
        Operator::Prod => T::compile::<NarrowLoop<S, Prod>>(),
        Operator::Min => T::compile::<NarrowLoop<S, Min>>(),
        Operator::Max => T::compile::<NarrowLoop<S, Max>>(),
        Operator::Avg => T::compile::<Average>(),
        // Bits do not affect their neighbours, so one kernel on bytes serves every integer type.
        Operator::BitwiseAnd => T::compile::<NarrowLoop<u8, And>>(),
        Operator::BitwiseOr => T::compile::<NarrowLoop<u8, Or>>(),
        Operator::BitwiseXor => T::compile::<NarrowLoop<u8, Xor>>(),
    }
}
