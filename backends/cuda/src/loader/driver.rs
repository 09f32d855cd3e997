//! The functions of the CUDA driver that the Rust side calls.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    ptr,
    sync::LazyLock,
};

use super::{
    error::Error,
    library::{Library, function_table},
};

/// A context, a stream, an event, a module, a function or an address on a device.
pub(super) type Handle = *mut c_void;

// A name that ends in `_v2` is the one that `cuda.h` gives the plain name to. The two functions
// that have had later versions are taken in the oldest form that every driver for CUDA 12 has.
function_table!(Driver {
    fn cuInit(c_uint);
    fn cuGetErrorString(c_int, *mut *const c_char);
    fn cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    fn cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    fn cuCtxGetCurrent(*mut Handle);
    fn cuCtxSetCurrent(Handle);
    fn cuThreadExchangeStreamCaptureMode(*mut c_int);
    fn cuMemGetInfo_v2(*mut usize, *mut usize);
    fn cuMemAlloc_v2(*mut Handle, usize);
    fn cuMemFree_v2(Handle);
    fn cuMemAllocAsync(*mut Handle, usize, Handle);
    fn cuMemFreeAsync(Handle, Handle);
    fn cuMemsetD8Async(Handle, u8, usize, Handle);
    fn cuMemcpyAsync(Handle, *const c_void, usize, Handle);
    fn cuStreamCreate(*mut Handle, c_uint);
    fn cuStreamDestroy_v2(Handle);
    fn cuStreamQuery(Handle);
    fn cuStreamSynchronize(Handle);
    fn cuStreamWaitEvent(Handle, Handle, c_uint);
    fn cuStreamGetCaptureInfo_v2(Handle, *mut c_int, *mut u64, *mut Handle, *mut Handle, *mut usize);
    fn cuEventCreate(*mut Handle, c_uint);
    fn cuEventDestroy_v2(Handle);
    fn cuEventRecordWithFlags(Handle, Handle, c_uint);
    fn cuEventElapsedTime(*mut f32, Handle, Handle);
    fn cuModuleLoadData(*mut Handle, *const c_void);
    fn cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    fn cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle
    );
});

pub(super) const NOT_READY: c_int = 600;
pub(super) const NOT_SUPPORTED: c_int = 801;

pub(super) fn driver() -> Result<&'static Driver, Error> {
    static DRIVER: LazyLock<Result<Driver, Error>> = LazyLock::new(|| {
        let Some(library) = Library::open("libcuda.so.1") else {
            return Err(Error("there is no CUDA driver (libcuda.so.1)".into()));
        };
        Driver::load(library)
            .map_err(|name| Error(format!("the CUDA driver is too old: it has no {name}")))
    });
    DRIVER.as_ref().map_err(Error::clone)
}

pub(super) fn check(status: c_int, function: &str) -> Result<(), Error> {
    if status == 0 {
        return Ok(());
    }
    let mut text = ptr::null();
    // SAFETY: the driver leaves the pointer null, or points it at a string that lasts.
    let cause = unsafe {
        (driver()?.cuGetErrorString)(status, &mut text);
        if text.is_null() {
            format!("error {status}").into()
        } else {
            CStr::from_ptr(text).to_string_lossy()
        }
    };
    Err(Error(format!("{function}: {cause}")))
}

/// Calls a function of the driver, and turns its status into a result. It needs `unsafe`.
macro_rules! cuda {
    ($name:ident($($argument:expr),*)) => {
        $crate::loader::driver::driver().and_then(|driver| {
            $crate::loader::driver::check((driver.$name)($($argument),*), stringify!($name))
        })
    };
}
pub(super) use cuda;
