//! The brackets around a group of calls.

use std::ffi::c_void;

use crate::{
    abi::{self, Status},
    grouping,
    real::{self, nccl},
};

#[unsafe(no_mangle)]
extern "C" fn ncclGroupStart() -> Status {
    // SAFETY: it has no parameters.
    let status = unsafe { nccl!(ncclGroupStart()) };
    if status == abi::SUCCESS && !real::is_inside() {
        grouping::open();
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ncclGroupEnd() -> Status {
    // SAFETY: it has no parameters.
    let end_in_nccl = || unsafe { nccl!(ncclGroupEnd()) };
    if real::is_inside() {
        return end_in_nccl();
    }
    // SAFETY: the program vouches for the calls that it has made in the group.
    unsafe { grouping::close().carry_out(end_in_nccl) }
}

/// This ends a group and runs nothing of it. Its estimate leaves out the calls that kanga serves.
#[unsafe(no_mangle)]
unsafe extern "C" fn ncclGroupSimulateEnd(estimate: *mut c_void) -> Status {
    let _not_run = grouping::close();
    // SAFETY: the program vouches for the argument.
    unsafe { nccl!(ncclGroupSimulateEnd(estimate => *mut c_void)) }
}
