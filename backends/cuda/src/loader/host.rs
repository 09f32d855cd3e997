//! The types and functions of `loader/loader.cpp` and `runtime/tables.h`, which say what they mean.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::{device::Stream, error::Error, kernels::Function, library::FindFunction};
use crate::group::GroupRank;

#[repr(C)]
pub(super) struct EmbeddedPrograms {
    pub apart: *const c_char,
    pub in_place: *const c_char,
}

#[repr(C)]
pub(super) struct Band {
    pub max_bytes: u64,
    pub algorithm: *const c_char,
    pub protocol: c_int,
    pub chunks_per_block: u32,
    pub chunks_in_widest_piece: u32,
    pub slots: u32,
    pub cells: u32,
    pub staging_buffers: u32,
    pub inner_slots: u32,
    pub most_planes: u32,
    pub stages: u32,
    pub sent_chunks: u64,
    pub sent_partial_chunks: u64,
    pub programs: *const EmbeddedPrograms,
}

#[repr(C)]
pub(super) struct Group {
    pub size: c_int,
    pub blocks_per_size: u32,
    pub bus_factor: f64,
    pub fingerprint: u64,
    pub ranks: *const GroupRank,
    pub first_band: *const Band,
    pub past_last_band: *const Band,
}

#[repr(C)]
pub(super) struct Description {
    pub schedules: *const Group,
    pub schedule_count: usize,
    pub position: c_int,
    pub device: c_int,
    pub announce_call: Function,
    pub compare_calls: Function,
    pub find_nccl_function: FindFunction,
}

#[repr(C)]
pub(super) struct LoadedCall {
    pub schedule: usize,
    pub functions: [Function; 3],
    pub element_bytes: u32,
    pub planes: u32,
    pub tag: u64,
    pub wants_output: bool,
    pub input: *const c_void,
    pub output: *mut c_void,
    pub count: u64,
    pub stream: Stream,
}

pub(super) type LoadedComm = *mut c_void;
pub(super) type Exchange = unsafe extern "C" fn(*mut c_void, *const u8, *mut u8, usize) -> c_int;

unsafe extern "C" {
    safe fn kanga_loader_error() -> *const c_char;
    pub fn kanga_loader_create(comm: *mut LoadedComm, description: *const Description) -> c_int;
    pub fn kanga_loader_set_timeout(comm: LoadedComm, seconds: f64) -> c_int;
    pub fn kanga_loader_connect(comm: LoadedComm, by: Exchange, context: *mut c_void) -> c_int;
    pub fn kanga_loader_launch(comm: LoadedComm, call: *const LoadedCall) -> c_int;
    pub fn kanga_loader_status(comm: LoadedComm) -> c_int;
    pub fn kanga_loader_abort(comm: LoadedComm);
    pub fn kanga_loader_destroy(comm: LoadedComm) -> c_int;
}

pub(super) fn check(status: c_int) -> Result<(), Error> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the string belongs to this thread, and lasts until its next failure.
    let message = unsafe { CStr::from_ptr(kanga_loader_error()) };
    Err(Error(message.to_string_lossy().into()))
}

/// Returns the number of a protocol in `runtime/layout.cuh`. `None` leaves it to the call's size.
pub(super) fn protocol_number(protocol: Option<kanga_ir::Protocol>) -> usize {
    match protocol {
        Some(kanga_ir::Protocol::Simple) => 0,
        Some(kanga_ir::Protocol::Ll) => 1,
        Some(kanga_ir::Protocol::Ll128) => 2,
        None => 3,
    }
}
