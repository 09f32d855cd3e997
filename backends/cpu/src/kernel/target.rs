//! Compiles the loop for every type and operator, once for each instruction set.

use kanga_ir::DType;

use super::{
    fold::fold,
    half_floats::{Bf16, F16},
    operators::{And, Avg, Combine, Max, Min, Or, Prod, Sum, Xor},
    stored::Stored,
    work::FoldFunction,
};
use crate::operation::Operator;

/// An instruction set for which the loop can be compiled.
pub(super) trait Target {
    const NAME: &str;

    /// This is how it converts f16, for which some sets have instructions.
    type F16: Stored;

    fn is_available() -> bool;

    fn compile<S: Stored, O: Combine<S::Accumulator>>() -> FoldFunction;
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

    fn compile<S: Stored, O: Combine<S::Accumulator>>() -> FoldFunction {
        fold::<S, O>
    }
}

pub(super) fn fold_function<T: Target>(dtype: DType, operator: Operator) -> FoldFunction {
    match dtype {
        DType::F32 => for_operator::<T, f32>(operator),
        DType::F64 => for_operator::<T, f64>(operator),
        DType::F16 => for_operator::<T, T::F16>(operator),
        DType::Bf16 => for_operator::<T, Bf16>(operator),
        DType::I8 => for_operator::<T, i8>(operator),
        DType::U8 | DType::F8e4m3 | DType::F8e5m2 => for_operator::<T, u8>(operator),
        DType::I16 => for_operator::<T, i16>(operator),
        DType::U16 => for_operator::<T, u16>(operator),
        DType::I32 => for_operator::<T, i32>(operator),
        DType::U32 => for_operator::<T, u32>(operator),
        DType::I64 => for_operator::<T, i64>(operator),
        DType::U64 => for_operator::<T, u64>(operator),
    }
}

fn for_operator<T: Target, S: Stored>(operator: Operator) -> FoldFunction {
    match operator {
        Operator::Sum => T::compile::<S, Sum>(),
        Operator::Prod => T::compile::<S, Prod>(),
        Operator::Min => T::compile::<S, Min>(),
        Operator::Max => T::compile::<S, Max>(),
        Operator::Avg => T::compile::<S, Avg>(),
        // Bits do not affect their neighbours, so one kernel on bytes serves every integer type.
        Operator::BitwiseAnd => T::compile::<u8, And>(),
        Operator::BitwiseOr => T::compile::<u8, Or>(),
        Operator::BitwiseXor => T::compile::<u8, Xor>(),
    }
}
