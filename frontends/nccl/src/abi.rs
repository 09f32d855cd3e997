//! The types and constants of `nccl.h` that this library needs.

use std::ffi::{c_char, c_int, c_void};

use kanga_ir::{DType, Op};

/// An `ncclResult_t`.
pub type Status = c_int;
pub const SUCCESS: Status = 0;
pub const SYSTEM_ERROR: Status = 2;
pub const INVALID_USAGE: Status = 5;
pub const IN_PROGRESS: Status = 7;

/// Whether NCCL has taken a call, even if it has not finished with it.
pub fn is_accepted(status: Status) -> bool {
    status == SUCCESS || status == IN_PROGRESS
}

/// An `ncclComm_t`, which this library never looks into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Comm(pub usize);

impl Comm {
    pub const NULL: Comm = Comm(0);
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct UniqueId([u8; 128]);

pub const NO_COLOUR: c_int = -1;
pub const SHRINK_ABORT: c_int = 1;

pub const UINT8: c_int = 1;
pub const BFLOAT16: c_int = 9;
pub const SUM: c_int = 0;

pub fn dtype(code: c_int) -> Option<DType> {
    use DType::{Bf16, F8e4m3, F8e5m2, F16, F32, F64, I8, I32, I64, U8, U32, U64};
    let by_code = [
        I8, U8, I32, U32, I64, U64, F16, F32, F64, Bf16, F8e4m3, F8e5m2,
    ];
    by_code.get(usize::try_from(code).ok()?).copied()
}

/// Returns `None` for an operator that the program has made itself.
pub fn op(code: c_int) -> Option<Op> {
    let by_code = [Op::Sum, Op::Prod, Op::Max, Op::Min, Op::Avg];
    by_code.get(usize::try_from(code).ok()?).copied()
}

/// An `ncclCollConfig_t`, as it has been since NCCL 2.32.
#[repr(C)]
pub struct CollectiveConfig {
    size: usize,
    magic: u32,
    version: u32,
    extensions: *const c_void,
    /// These four set the number of thread blocks and the size of their clusters.
    block_settings: [c_int; 4],
    algorithms: *const c_char,
    forces_algorithms: c_int,
    block_policy: c_int,
    profiler_tag: u64,
    launch_event: *const c_void,
}

impl CollectiveConfig {
    const UNDEFINED: c_int = c_int::MIN;

    /// Whether it tells NCCL how to carry out the call.
    pub fn has_tuning(&self) -> bool {
        !self.extensions.is_null()
            || !self.algorithms.is_null()
            || self.block_settings != [Self::UNDEFINED; 4]
            || self.block_policy != Self::UNDEFINED
    }

    pub fn has_launch_event(&self) -> bool {
        !self.launch_event.is_null()
    }
}
