//! Finds the real NCCL, and calls it.

use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
    sync::OnceLock,
};

use kanga::bindings::variable;
use kanga_cuda::loader::{Error, Library};

use crate::abi::{Comm, IN_PROGRESS, SUCCESS, Status};

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is inside NCCL, or inside kanga's runtime. NCCL calls some of its own public
/// functions, and the dynamic loader brings those calls to this library too. They must pass through.
pub fn is_inside() -> bool {
    IS_INSIDE.get()
}

pub fn inside<T>(work: impl FnOnce() -> T) -> T {
    let was_inside = IS_INSIDE.replace(true);
    let result = work();
    IS_INSIDE.set(was_inside);
    result
}

/// Returns the address of NCCL's function, or null.
///
/// # Safety
/// `name` ends with a zero.
pub unsafe extern "C" fn find(name: *const c_char) -> *mut c_void {
    // The next definition belongs to NCCL, or to a tool that is preloaded after this library.
    // SAFETY: the caller vouches for the name.
    let (next, name) = unsafe { (libc::dlsym(libc::RTLD_NEXT, name), CStr::from_ptr(name)) };
    if !next.is_null() {
        return next;
    }
    library().map_or(ptr::null_mut(), |library| library.find(name))
}

/// Python loads NCCL without making its symbols global, and vLLM may not have loaded it at all. A
/// failure is not remembered, because the program may load NCCL later.
fn library() -> Option<Library> {
    static FOUND: OnceLock<Library> = OnceLock::new();
    if let Some(&found) = FOUND.get() {
        return Some(found);
    }
    let library = Library::open(variable("KANGA_NCCL_LIBRARY").unwrap_or("libnccl.so.2".into()))?;
    // This library may itself have been installed under NCCL's name.
    if !library.find(c"kanga_nccl_calls_served").is_null() {
        return None;
    }
    Some(*FOUND.get_or_init(|| library))
}

/// Calls a function of the real NCCL with arguments of the given types. It needs `unsafe`.
macro_rules! nccl {
    ($name:ident($($argument:expr => $type:ty),*)) => {
        $crate::real::nccl!($name($($argument => $type),*) -> $crate::abi::Status, {
            $crate::report::missing_function(stringify!($name))
        })
    };
    ($name:ident($($argument:expr => $type:ty),*) -> $result:ty, $if_missing:block) => {{
        use std::{ffi::c_void, sync::atomic::{AtomicPtr, Ordering::Relaxed}};
        static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        let mut address = ADDRESS.load(Relaxed);
        if address.is_null() {
            address = $crate::real::find(concat!(stringify!($name), "\0").as_ptr().cast());
            ADDRESS.store(address, Relaxed);
        }
        type Function = unsafe extern "C" fn($($type),*) -> $result;
        match std::mem::transmute::<*mut c_void, Option<Function>>(address) {
            Some(function) => $crate::real::inside(|| function($($argument),*)),
            None => $if_missing,
        }
    }};
}
pub(crate) use nccl;

/// Turns a status into a result. A call that is still in progress counts as a success.
pub fn check(status: Status, function: &str) -> Result<(), Error> {
    if status == SUCCESS || status == IN_PROGRESS {
        return Ok(());
    }
    // SAFETY: NCCL has a lasting string for every status.
    let cause = unsafe {
        let text = nccl!(ncclGetErrorString(status => Status) -> *const c_char, {
            c"NCCL was not found".as_ptr()
        });
        CStr::from_ptr(text)
    };
    Err(Error(format!("{function}: {}", cause.to_string_lossy())))
}

/// Returns whether NCCL has finished what the host last asked of a communicator.
///
/// # Safety
/// The communicator is alive.
pub unsafe fn is_ready(comm: Comm) -> Result<bool, Error> {
    let mut state = SUCCESS;
    // SAFETY: the caller vouches for the communicator, and the pointer is to a local.
    let status = unsafe { nccl!(ncclCommGetAsyncError(comm => Comm, &mut state => *mut Status)) };
    check(status, "ncclCommGetAsyncError")?;
    check(state, "NCCL")?;
    Ok(state == SUCCESS)
}

/// Where a rank stands in a communicator.
#[derive(Clone, Copy)]
pub struct Membership {
    pub rank: usize,
    pub size: usize,
    pub device: c_int,
}

/// # Safety
/// The communicator is alive and ready.
pub unsafe fn membership(comm: Comm) -> Result<Membership, Error> {
    let [mut rank, mut size, mut device] = [0; 3];
    // SAFETY: the caller vouches for the communicator, and the pointers are to locals.
    let statuses = unsafe {
        [
            nccl!(ncclCommUserRank(comm => Comm, &mut rank => *mut c_int)),
            nccl!(ncclCommCount(comm => Comm, &mut size => *mut c_int)),
            nccl!(ncclCommCuDevice(comm => Comm, &mut device => *mut c_int)),
        ]
    };
    for status in statuses {
        check(status, "asking NCCL about its communicator")?;
    }
    Ok(Membership {
        rank: rank as usize,
        size: size as usize,
        device,
    })
}
