//! Names the instance of the kernel that serves a type and an operator.

use kanga_ir::{Accumulate, Collective, DType, Op, WideType};

/// Calls that give the same bits have the same kernel type: a copy only cares about the width of
/// its elements, and a wrapping sum or product not about their sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelType {
    dtype: DType,
    /// This is `None` for a copy.
    op: Option<Op>,
    wide_type: Option<WideType>,
}

impl KernelType {
    pub fn copy(dtype: DType) -> KernelType {
        KernelType {
            dtype: unsigned_like(dtype),
            op: None,
            wide_type: None,
        }
    }

    pub fn reduction(mut dtype: DType, op: Op, accumulate: Accumulate) -> KernelType {
        if !dtype.is_float() && matches!(op, Op::Sum | Op::Prod) {
            dtype = unsigned_like(dtype);
        }
        KernelType {
            dtype,
            op: Some(op),
            wide_type: WideType::of(dtype, op, accumulate),
        }
    }

    pub(crate) fn of(collective: &Collective) -> KernelType {
        if collective.kind.reduces() {
            KernelType::reduction(collective.dtype, collective.op, collective.accumulate)
        } else {
            KernelType::copy(collective.dtype)
        }
    }

    pub fn element_bytes(self) -> usize {
        self.dtype.bytes()
    }

    /// Returns a number that no other kernel type has.
    pub fn number(self) -> u8 {
        let op = self.op.map_or(0, |op| 1 + op as u8);
        (self.dtype as u8) << 4 | op << 1 | u8::from(self.wide_type.is_some())
    }

    /// Returns how many times as large as an element a partial sum is.
    pub(crate) fn planes(self) -> u32 {
        match self.wide_type {
            Some(wide_type) => (wide_type.bytes() / self.dtype.bytes()) as u32,
            None => 1,
        }
    }

    /// Returns the kernel's first template argument, in the namespace `kanga`.
    pub(crate) fn format(self) -> String {
        let dtype = self.dtype;
        let is_signed = matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64);
        let sign = if is_signed { "" } else { "u" };
        let integer = format!("{sign}int{}_t", 8 * dtype.bytes());
        match self.wide_type {
            None if dtype.is_float() => format!("{dtype:?}"),
            // A copy folds nothing, so it needs no room in the registers for wider elements.
            None if self.op.is_none() => format!("Integer<{integer}, {integer}>"),
            None => format!("Integer<{integer}>"),
            Some(WideType::F32) => format!("KeptWide<{dtype:?}>"),
            Some(WideType::I32) => format!("KeptWide<Integer<{integer}, int32_t>>"),
            Some(WideType::I64) => format!("KeptWide<Integer<{integer}, int64_t>>"),
            Some(WideType::I128) => format!("KeptWide<Integer<{integer}, Int128>>"),
        }
    }

    /// Returns its second template argument.
    pub(crate) fn operator(self) -> String {
        match self.op {
            Some(op) => format!("Op::{op}"),
            None => "Op::copy".into(),
        }
    }
}

fn unsigned_like(dtype: DType) -> DType {
    match dtype.bytes() {
        1 => DType::U8,
        2 => DType::U16,
        4 => DType::U32,
        _ => DType::U64,
    }
}
