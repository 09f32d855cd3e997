//! The functions that make a communicator, ask how it is, and end it.

use std::{
    ffi::{c_char, c_int, c_void},
    sync::atomic::Ordering::Relaxed,
};

use crate::{
    abi::{self, Comm, Status, UniqueId},
    grouping::{self, Birth},
    real::{self, nccl},
    registry, report,
};

type Config = *mut c_void;

/// Defines a function that has NCCL make one communicator in `$slot`, perhaps from a `$parent`.
macro_rules! constructor {
    ($name:ident($($parameter:ident: $type:ty),*), $slot:ident, $parent:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> Status {
            // SAFETY: the program vouches for the arguments.
            unsafe { born(nccl!($name($($parameter => $type),*)), $slot, 1, $parent) }
        }
    };
}

constructor!(
    ncclCommInitRank(slot: *mut Comm, size: c_int, id: UniqueId, rank: c_int),
    slot,
    Comm::NULL
);
constructor!(
    ncclCommInitRankConfig(slot: *mut Comm, size: c_int, id: UniqueId, rank: c_int, config: Config),
    slot,
    Comm::NULL
);
constructor!(
    ncclCommInitRankScalable(
        slot: *mut Comm, size: c_int, rank: c_int, id_count: c_int, ids: *mut UniqueId, config: Config
    ),
    slot,
    Comm::NULL
);
constructor!(
    ncclCommGrow(
        parent: Comm, size: c_int, id: *const UniqueId, rank: c_int, slot: *mut Comm, config: Config
    ),
    slot,
    parent
);

#[unsafe(no_mangle)]
unsafe extern "C" fn ncclCommInitAll(
    slots: *mut Comm,
    count: c_int,
    devices: *const c_int,
) -> Status {
    // SAFETY: the program vouches for the arguments.
    unsafe {
        let status =
            nccl!(ncclCommInitAll(slots => *mut Comm, count => c_int, devices => *const c_int));
        born(status, slots, count, Comm::NULL)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ncclCommSplit(
    parent: Comm,
    colour: c_int,
    key: c_int,
    slot: *mut Comm,
    config: Config,
) -> Status {
    if let Some(communicator) = registry::find(parent) {
        communicator.wait_until_formed();
    }
    // SAFETY: the program vouches for the arguments.
    unsafe {
        let status = nccl!(ncclCommSplit(
            parent => Comm, colour => c_int, key => c_int, slot => *mut Comm, config => Config
        ));
        born(status, slot, (colour != abi::NO_COLOUR).into(), parent)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ncclCommShrink(
    parent: Comm,
    excluded: *mut c_int,
    excluded_count: c_int,
    slot: *mut Comm,
    config: Config,
    flags: c_int,
) -> Status {
    // SAFETY: the program vouches for the arguments.
    let shrink = || unsafe {
        let status = nccl!(ncclCommShrink(
            parent => Comm, excluded => *mut c_int, excluded_count => c_int, slot => *mut Comm,
            config => Config, flags => c_int
        ));
        born(status, slot, 1, parent)
    };
    if flags & abi::SHRINK_ABORT != 0 {
        return end(parent, Ending::Abrupt, shrink);
    }
    shrink()
}

/// # Safety
/// If NCCL has accepted the call, it writes `count` communicators from `slots` on.
unsafe fn born(status: Status, slots: *mut Comm, count: c_int, parent: Comm) -> Status {
    if !abi::is_accepted(status) || real::is_inside() {
        return status;
    }
    let birth = |index| Birth {
        slot: slots.wrapping_add(index as usize),
        parent,
    };
    // SAFETY: NCCL's rules keep the slots alive until the group has ended.
    unsafe { grouping::submit(status, |group| group.births.extend((0..count).map(birth))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ncclCommGetAsyncError(comm: Comm, state: *mut Status) -> Status {
    // SAFETY: the program vouches for the arguments.
    let ask_nccl = || unsafe { nccl!(ncclCommGetAsyncError(comm => Comm, state => *mut Status)) };
    if real::is_inside() || state.is_null() {
        return ask_nccl();
    }
    let Some(communicator) = registry::find(comm) else {
        return ask_nccl();
    };
    let own_state = if communicator.outcome().is_none() {
        abi::IN_PROGRESS
    } else if let Err(error) = communicator.status() {
        communicator.has_reported_failure.store(true, Relaxed);
        report::fail(abi::SYSTEM_ERROR, error)
    } else {
        return ask_nccl();
    };
    // SAFETY: the program vouches for the pointer.
    unsafe { state.write(own_state) };
    abi::SUCCESS
}

/// NCCL keeps its last warning for good, so a failure of kanga's comes first.
#[unsafe(no_mangle)]
unsafe extern "C" fn ncclGetLastError(comm: Comm) -> *const c_char {
    // SAFETY: the program vouches for the argument.
    report::last_failure().unwrap_or_else(|| unsafe {
        nccl!(ncclGetLastError(comm => Comm) -> *const c_char, { c"".as_ptr() })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ncclCommDestroy(comm: Comm) -> Status {
    // SAFETY: the program vouches for the argument.
    let destroy = || unsafe { nccl!(ncclCommDestroy(comm => Comm)) };
    end(comm, Ending::Orderly, destroy)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ncclCommAbort(comm: Comm) -> Status {
    // SAFETY: the program vouches for the argument.
    let abort = || unsafe { nccl!(ncclCommAbort(comm => Comm)) };
    end(comm, Ending::Abrupt, abort)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ncclCommRevoke(comm: Comm, flags: c_int) -> Status {
    // SAFETY: the program vouches for the arguments.
    let revoke = || unsafe { nccl!(ncclCommRevoke(comm => Comm, flags => c_int)) };
    end(comm, Ending::Abrupt, revoke)
}

enum Ending {
    /// The calls that have been made finish first.
    Orderly,
    Abrupt,
}

fn end(comm: Comm, ending: Ending, end_in_nccl: impl FnOnce() -> Status) -> Status {
    if real::is_inside() {
        return end_in_nccl();
    }
    let communicator = registry::remove(comm);
    match (&communicator, ending) {
        (None, _) => {}
        (Some(communicator), Ending::Orderly) => communicator.join(),
        (Some(communicator), Ending::Abrupt) => communicator.cancel(),
    }
    // SAFETY: the group gets nothing that it would hand to NCCL.
    unsafe { grouping::submit(end_in_nccl(), |group| group.ended.extend(communicator)) }
}
