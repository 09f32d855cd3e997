//! Runs one rank's programs on bytes. The type and operator come with each call, as a schedule holds for all.

mod fixed;
mod routine;
#[cfg(test)]
mod tests;
mod tiling;
mod varying;
mod walk;

use std::time::Duration;

pub(crate) use fixed::Buffers;
use kanga_ir::{DType, Op};
pub(crate) use routine::Routine;

use crate::{Error, Signature, transport::Transport};
use varying::Lengths;
use walk::Walker;

pub(crate) struct Executor<T> {
    walker: Walker<T>,
    routine: Routine,
    lengths: Lengths,
    /// Once a call has failed, the ranks are out of step for good.
    failure: Option<Error>,
}

impl<T: Transport> Executor<T> {
    /// The transport must play the routine's position, and have its `memory_bytes`.
    pub fn new(routine: Routine, transport: T) -> Executor<T> {
        Executor { walker: Walker::new(transport, &routine), lengths: Lengths::new(&routine), routine, failure: None }
    }

    pub fn routine(&self) -> &Routine {
        &self.routine
    }

    pub fn set_timeout(&mut self, timeout: Duration) {
        self.walker.transport.set_timeout(timeout);
    }

    /// Makes a call, unless an earlier one failed. A call that is refused before it begins fails the peers too:
    /// otherwise they would take this rank's next call for this one.
    #[inline]
    pub fn attempt(&mut self, call: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        call(self).inspect_err(|error| {
            self.walker.transport.leave(error);
            self.failure = Some(error.clone());
        })
    }

    fn signature(&self, dtype: DType, op: Op, count: Option<usize>) -> Signature {
        let Routine { seat, root, fingerprint, .. } = self.routine;
        Signature::new(seat.kind, dtype, op, root, count, fingerprint)
    }
}
