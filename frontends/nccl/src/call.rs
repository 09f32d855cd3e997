//! One call of a collective, as a program makes it of NCCL.

use std::ffi::{c_int, c_void};

use kanga_cuda::loader::Stream;
use kanga_ir::Kind;

use crate::{
    abi::{Comm, Status},
    real::nccl,
};

#[derive(Clone, Copy)]
pub struct Call {
    pub kind: Kind,
    pub input: *const c_void,
    pub output: *mut c_void,
    /// The number of elements in a block.
    pub count: usize,
    /// These two are NCCL's codes. A collective that only copies has the operator 0.
    pub dtype: c_int,
    pub op: c_int,
    /// It is 0 for a collective without a root.
    pub root: c_int,
    pub comm: Comm,
    pub stream: Stream,
}

impl Call {
    /// Makes a call without an operator or a root.
    pub fn copy(
        kind: Kind,
        input: *const c_void,
        output: *mut c_void,
        count: usize,
        dtype: c_int,
        comm: Comm,
        stream: Stream,
    ) -> Call {
        Call {
            kind,
            input,
            output,
            count,
            dtype,
            op: 0,
            root: 0,
            comm,
            stream,
        }
    }

    /// Makes the call of the real NCCL.
    ///
    /// # Safety
    /// It is valid by NCCL's rules, and is of a kind that `function_name` knows.
    pub unsafe fn forward(&self) -> Status {
        macro_rules! with_extra_arguments {
            ($name:ident $(, $extra:ident)*) => {
                nccl!($name(
                    self.input => *const c_void, self.output => *mut c_void, self.count => usize,
                    self.dtype => c_int, $(self.$extra => c_int,)* self.comm => Comm,
                    self.stream => Stream
                ))
            };
        }
        // SAFETY: the caller vouches for the arguments, and the types are those of `nccl.h`.
        unsafe {
            match self.kind {
                Kind::AllReduce => with_extra_arguments!(ncclAllReduce, op),
                Kind::ReduceScatter => with_extra_arguments!(ncclReduceScatter, op),
                Kind::Reduce => with_extra_arguments!(ncclReduce, op, root),
                Kind::AllGather => with_extra_arguments!(ncclAllGather),
                Kind::AllToAll => with_extra_arguments!(ncclAlltoAll),
                Kind::Broadcast => with_extra_arguments!(ncclBroadcast, root),
                Kind::AllToAllV | Kind::Permute => unreachable!("NCCL has no such function"),
            }
        }
    }
}

/// Returns `None` for a kind that NCCL has no function for.
pub fn function_name(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::AllReduce => Some("ncclAllReduce"),
        Kind::ReduceScatter => Some("ncclReduceScatter"),
        Kind::Reduce => Some("ncclReduce"),
        Kind::AllGather => Some("ncclAllGather"),
        Kind::AllToAll => Some("ncclAlltoAll"),
        Kind::Broadcast => Some("ncclBroadcast"),
        Kind::AllToAllV | Kind::Permute => None,
    }
}
