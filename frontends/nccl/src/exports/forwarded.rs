//! The functions that go straight to NCCL.

use std::ffi::c_char;

use crate::real::nccl;

/// Every parameter of these is an integer or a pointer, and travels as one word.
macro_rules! forward {
    ($($name:ident($($parameter:ident),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: usize),*) -> crate::abi::Status {
            // SAFETY: the program vouches for the arguments.
            unsafe { nccl!($name($($parameter => usize),*)) }
        }
    )*};
}

forward! {
    ncclGetVersion(version);
    ncclGetUniqueId(id);
    ncclMemAlloc(memory, bytes);
    ncclMemFree(memory);
    ncclSetEncryption(config);
    ncclCommFinalize(comm);
    ncclCommGetUniqueId(comm, id);
    ncclCommCount(comm, count);
    ncclCommCuDevice(comm, device);
    ncclCommUserRank(comm, rank);
    ncclCommQueryProperties(comm, properties);
    ncclCommRegister(comm, buffer, bytes, handle);
    ncclCommDeregister(comm, handle);
    ncclCommSuspend(comm, flags);
    ncclCommResume(comm);
    ncclCommMemStats(comm, statistic, value);
    ncclCommWindowRegister(comm, buffer, bytes, window, flags);
    ncclCommWindowDeregister(comm, window);
    ncclWinGetUserPtr(comm, window, pointer);
    ncclDevCommCreate(comm, requirements, device_comm);
    ncclDevCommDestroy(comm, device_comm);
    ncclRedOpCreatePreMulSum(op, scalar, dtype, residence, comm);
    ncclRedOpDestroy(op, comm);
    ncclGather(input, output, count, dtype, root, comm, stream);
    ncclScatter(input, output, count, dtype, root, comm, stream);
    ncclGatherConfig(input, output, count, dtype, root, comm, stream, config);
    ncclScatterConfig(input, output, count, dtype, root, comm, stream, config);
    ncclSend(data, count, dtype, peer, comm, stream);
    ncclRecv(data, count, dtype, peer, comm, stream);
    ncclPutSignal(data, count, dtype, peer, window, offset, signal, context, flags, comm, stream);
    ncclSignal(peer, signal, context, flags, comm, stream);
    ncclWaitSignal(count, descriptions, comm, stream);
    ncclParamBind(handle, key);
    ncclParamGetI8(handle, value);
    ncclParamGetI16(handle, value);
    ncclParamGetI32(handle, value);
    ncclParamGetI64(handle, value);
    ncclParamGetU8(handle, value);
    ncclParamGetU16(handle, value);
    ncclParamGetU32(handle, value);
    ncclParamGetU64(handle, value);
    ncclParamGetStr(handle, value);
    ncclParamGet(handle, value, capacity, length);
    ncclParamGetParameter(key, value, length);
    ncclParamGetAllParameterKeys(table, length);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ncclGetErrorString(status: crate::abi::Status) -> *const c_char {
    // SAFETY: NCCL takes any status.
    unsafe {
        nccl!(ncclGetErrorString(status => crate::abi::Status) -> *const c_char, {
            c"kanga found no NCCL to stand in front of".as_ptr()
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn ncclResetDebugInit() {
    // SAFETY: it has no parameters.
    unsafe { nccl!(ncclResetDebugInit() -> (), {}) }
}

#[unsafe(no_mangle)]
extern "C" fn ncclParamDumpAll() {
    // SAFETY: it has no parameters.
    unsafe { nccl!(ncclParamDumpAll() -> (), {}) }
}
