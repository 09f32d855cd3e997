//! The schedules that a communicator has loaded, and how a call of NCCL becomes a call of one.

use kanga_cuda::{KernelType, loader};
use kanga_ir::{Accumulate, DType, Kind, Op};

use crate::{abi, call::Call, real};

pub struct Service {
    pub runtime: loader::Communicator,
    pub rank: usize,
    pub size: usize,
    /// There is one for each of the runtime's schedules, in their order.
    pub offers: Vec<Offer>,
}

/// Says which calls one schedule can serve.
#[derive(Clone)]
pub struct Offer {
    pub kind: Kind,
    pub root: usize,
    pub accumulate: Accumulate,
    /// Whether its ranks get the same bits only where the order of a sum cannot matter.
    pub needs_exact_arithmetic: bool,
    /// The name of the collective, if it comes from `KANGA_SCHEDULE`.
    pub name: Option<String>,
}

impl Offer {
    /// Ranks may give a copy different types, as long as its bytes agree. So a copy moves bytes.
    pub fn kernel_type(&self, dtype: DType, op: Op) -> KernelType {
        if self.kind.reduces() {
            KernelType::reduction(dtype, op, self.accumulate)
        } else {
            KernelType::copy(DType::U8)
        }
    }
}

impl Service {
    /// Returns the index of the first schedule for this kind and root.
    pub fn find(&self, kind: Kind, root: usize) -> Option<usize> {
        let mut offers = self.offers.iter();
        offers.position(|offer| offer.kind == kind && offer.root == root)
    }

    /// Returns the call of schedule number `schedule`, or why there is none.
    pub fn translate(&self, call: &Call, schedule: usize) -> Result<loader::Call, &'static str> {
        let dtype = abi::dtype(call.dtype).ok_or("kanga does not know their type")?;
        let op = abi::op(call.op).ok_or("their operator is the program's own")?;
        if call.kind.reduces() && dtype.is_float8() {
            return Err("kanga does not reduce 8-bit floats");
        }
        if self.offers[schedule].needs_exact_arithmetic && kanga_ir::order_matters(dtype, op) {
            return Err("the schedule would give the ranks different bits for these floats");
        }
        let kernel_type = self.offers[schedule].kernel_type(dtype, op);
        let elements_per_element = (dtype.bytes() / kernel_type.element_bytes()) as u64;
        let mut output = Some(call.output);
        if call.kind == Kind::Reduce && call.root as usize != self.rank {
            output = None;
        }
        Ok(loader::Call {
            schedule,
            kernel_type,
            input: call.input,
            output,
            count: (call.count as u64).saturating_mul(elements_per_element),
            stream: call.stream,
        })
    }

    /// Returns the size by which a call is timed and chosen: the larger of its input and its output.
    pub fn size_of(&self, call: &loader::Call) -> u64 {
        let blocks = self.offers[call.schedule].kind.blocks_per_size(self.size);
        let element_bytes = call.kernel_type.element_bytes() as u64;
        call.count.saturating_mul(blocks * element_bytes)
    }

    /// # Safety
    /// The call comes from `translate`, of a call that is valid by NCCL's rules. The thread has no
    /// open group of NCCL's if the runtime uses the network.
    pub unsafe fn launch(&self, call: &loader::Call) -> Result<(), loader::Error> {
        // SAFETY: a service's runtime has connected, and NCCL's rules give the buffers their sizes.
        real::inside(|| unsafe { self.runtime.launch(call) })
    }
}
