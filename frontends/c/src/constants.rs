//! The constants for element types, operators and the settings of sums.

use std::ffi::c_int;

use kanga::{
    Accumulate, Order,
    bindings::{DType, Op},
};

/// The type of the elements: one of the twelve from KANGA_F32 to KANGA_U64.
pub type kanga_dtype = c_int;
pub const KANGA_F32: kanga_dtype = 0;
pub const KANGA_F64: kanga_dtype = 1;
pub const KANGA_F16: kanga_dtype = 2;
pub const KANGA_BF16: kanga_dtype = 3;
pub const KANGA_I8: kanga_dtype = 4;
pub const KANGA_U8: kanga_dtype = 5;
pub const KANGA_I16: kanga_dtype = 6;
pub const KANGA_U16: kanga_dtype = 7;
pub const KANGA_I32: kanga_dtype = 8;
pub const KANGA_U32: kanga_dtype = 9;
pub const KANGA_I64: kanga_dtype = 10;
pub const KANGA_U64: kanga_dtype = 11;

/// How a reduction combines elements: one of the five from KANGA_SUM to KANGA_AVG.
pub type kanga_op = c_int;
// Their values are not those of any type, so that arguments in the wrong order are refused.
pub const KANGA_SUM: kanga_op = 100;
pub const KANGA_PROD: kanga_op = 101;
pub const KANGA_MIN: kanga_op = 102;
pub const KANGA_MAX: kanga_op = 103;
pub const KANGA_AVG: kanga_op = 104;

/// The order in which a reduction combines the members' elements.
pub type kanga_order = c_int;
/// The schedule chooses, and may choose another order for another count.
pub const KANGA_ORDER_ANY: kanga_order = 200;
/// Every element is one fold over the members, from the first to the last.
pub const KANGA_ORDER_FIXED: kanga_order = 201;
/// Every element is the pairwise sum of the members, such as (0 + 1) + (2 + 3).
pub const KANGA_ORDER_TREE: kanga_order = 202;

/// The type of the partial results in a reduction of KANGA_F16 or KANGA_BF16.
pub type kanga_accumulate = c_int;
/// They are rounded to the type of the elements, except in an average of KANGA_F16.
pub const KANGA_ACCUMULATE_NONE: kanga_accumulate = 300;
/// They stay in 32-bit floats, and only the result is rounded.
pub const KANGA_ACCUMULATE_F32: kanga_accumulate = 301;

pub(crate) fn dtype_of(code: kanga_dtype) -> Result<DType, String> {
    Ok(match code {
        KANGA_F32 => DType::F32,
        KANGA_F64 => DType::F64,
        KANGA_F16 => DType::F16,
        KANGA_BF16 => DType::Bf16,
        KANGA_I8 => DType::I8,
        KANGA_U8 => DType::U8,
        KANGA_I16 => DType::I16,
        KANGA_U16 => DType::U16,
        KANGA_I32 => DType::I32,
        KANGA_U32 => DType::U32,
        KANGA_I64 => DType::I64,
        KANGA_U64 => DType::U64,
        _ => return Err(format!("{code} is not a kanga_dtype")),
    })
}

pub(crate) fn op_of(code: kanga_op) -> Result<Op, String> {
    Ok(match code {
        KANGA_SUM => Op::Sum,
        KANGA_PROD => Op::Prod,
        KANGA_MIN => Op::Min,
        KANGA_MAX => Op::Max,
        KANGA_AVG => Op::Avg,
        _ => return Err(format!("{code} is not a kanga_op")),
    })
}

pub(crate) fn order_of(code: kanga_order) -> Result<Order, String> {
    Ok(match code {
        KANGA_ORDER_ANY => Order::Any,
        KANGA_ORDER_FIXED => Order::Fixed,
        KANGA_ORDER_TREE => Order::Tree,
        _ => return Err(format!("{code} is not a kanga_order")),
    })
}

pub(crate) fn accumulate_of(code: kanga_accumulate) -> Result<Accumulate, String> {
    Ok(match code {
        KANGA_ACCUMULATE_NONE => Accumulate::None,
        KANGA_ACCUMULATE_F32 => Accumulate::F32,
        _ => return Err(format!("{code} is not a kanga_accumulate")),
    })
}
