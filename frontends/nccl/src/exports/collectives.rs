//! The collectives that kanga can serve.

use std::ffi::{c_int, c_void};

use kanga_cuda::loader::Stream;
use kanga_ir::Kind;

use crate::{
    abi::{self, CollectiveConfig, Comm, Status},
    call::{Call, function_name},
    grouping::{self, Launch},
    real::{self, nccl},
    registry, report,
    routing::{Route, route},
    settings::Settings,
};

/// Defines a collective and its form that takes a configuration.
macro_rules! collective {
    ($kind:ident, $name:ident, $with_config:ident $(, $extra:ident)*) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            input: *const c_void, output: *mut c_void, count: usize, dtype: c_int,
            $($extra: c_int,)* comm: Comm, stream: Stream,
        ) -> Status {
            let copy = Call::copy(Kind::$kind, input, output, count, dtype, comm, stream);
            let call = Call { $($extra,)* ..copy };
            // SAFETY: the program vouches for the call.
            unsafe { dispatch(&call, None, || call.forward()) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $with_config(
            input: *const c_void, output: *mut c_void, count: usize, dtype: c_int,
            $($extra: c_int,)* comm: Comm, stream: Stream, config: *const CollectiveConfig,
        ) -> Status {
            let copy = Call::copy(Kind::$kind, input, output, count, dtype, comm, stream);
            let call = Call { $($extra,)* ..copy };
            // SAFETY: the program vouches for the call and its configuration.
            unsafe {
                dispatch(&call, config.as_ref(), || {
                    nccl!($with_config(
                        input => *const c_void, output => *mut c_void, count => usize,
                        dtype => c_int, $($extra => c_int,)* comm => Comm, stream => Stream,
                        config => *const CollectiveConfig
                    ))
                })
            }
        }
    };
}

collective!(AllReduce, ncclAllReduce, ncclAllReduceConfig, op);
collective!(
    ReduceScatter,
    ncclReduceScatter,
    ncclReduceScatterConfig,
    op
);
collective!(Reduce, ncclReduce, ncclReduceConfig, op, root);
collective!(AllGather, ncclAllGather, ncclAllGatherConfig);
collective!(AllToAll, ncclAlltoAll, ncclAlltoAllConfig);
collective!(Broadcast, ncclBroadcast, ncclBroadcastConfig, root);

/// This is the older form of a broadcast in place, which PyTorch uses.
#[unsafe(no_mangle)]
unsafe extern "C" fn ncclBcast(
    data: *mut c_void,
    count: usize,
    dtype: c_int,
    root: c_int,
    comm: Comm,
    stream: Stream,
) -> Status {
    let call = Call {
        root,
        ..Call::copy(Kind::Broadcast, data, data, count, dtype, comm, stream)
    };
    // SAFETY: the program vouches for the call.
    unsafe { dispatch(&call, None, || call.forward()) }
}

/// # Safety
/// The call is valid by NCCL's rules.
unsafe fn dispatch(
    call: &Call,
    config: Option<&CollectiveConfig>,
    forward: impl FnOnce() -> Status,
) -> Status {
    if real::is_inside() {
        return forward();
    }
    let Some(communicator) = registry::find(call.comm) else {
        let is_promised =
            call.kind.reduces() && Settings::get().is_ok_and(Settings::promises_all_sums);
        if is_promised && call.comm != Comm::NULL {
            return refuse(
                call,
                "their communicator has ended, or was made past this library",
            );
        }
        return forward();
    };
    let formed = match communicator.wait_until_formed() {
        Ok(formed) => formed,
        Err(error) => return report::fail(abi::SYSTEM_ERROR, error),
    };
    match route(formed, call, config) {
        Route::Nccl(reason) => {
            report::count(call.kind, Some(reason));
            forward()
        }
        Route::Refusal(reason) => refuse(call, &reason),
        Route::Kanga(service, translated) => {
            if let Err(error) = service.runtime.prepare(translated.kernel_type) {
                return report::fail(abi::SYSTEM_ERROR, error);
            }
            report::count(call.kind, None);
            let launch = Launch {
                comm: call.comm,
                communicator: communicator.clone(),
                call: translated,
            };
            // SAFETY: the caller vouches for the call.
            unsafe { grouping::submit(abi::SUCCESS, |group| group.launches.push(launch)) }
        }
    }
}

fn refuse(call: &Call, reason: &str) -> Status {
    let function = function_name(call.kind).unwrap_or_default();
    let cause = format_args!(
        "kanga cannot serve some calls of {function}, and NCCL would not keep the order or the \
         accumulator that was asked for: {reason}"
    );
    report::fail(abi::INVALID_USAGE, cause)
}
