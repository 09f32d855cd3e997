//! One rank's handle on one collective.

use std::time::Duration;

use bytemuck::{cast_slice, cast_slice_mut};
use kanga_ir::{Op, Proved};

use crate::{
    Element, Error, MAX_THREADS,
    executor::{Buffers, Executor, Routine},
    seat,
    transport::Threads,
};

/// Lowers every band for one group of a collective, and connects its members. Element i plays position i, and
/// belongs on a thread of its own.
pub fn threads(proved: &Proved, collective: usize, group: usize) -> Result<Vec<Communicator>, Error> {
    let (found, seats) = seat::find(proved, collective, group)?;
    if seats.len() > MAX_THREADS {
        return Err(Error::TooManyThreads { ranks: seats.len() });
    }
    let routines = Routine::for_group(proved, collective, group)?;
    let transports = Threads::group(seats.len(), routines[0].memory_bytes())?;
    let connect = |(routine, transport)| Communicator { executor: Executor::new(routine, transport), op: found.op };
    Ok(routines.into_iter().zip(transports).map(connect).collect())
}

/// All members of the group must make the same calls in the same order, though each may be in place or not.
///
/// A call returns once this rank's output is complete and every peer has begun the same call. It allocates nothing.
/// After any error the output is unspecified, peers that still need this rank get the same error, and so does
/// every later call.
pub struct Communicator {
    executor: Executor<Threads>,
    op: Op,
}

impl Communicator {
    pub fn position(&self) -> usize {
        self.executor.routine().seat.position
    }

    /// The number of ranks in the group.
    pub fn size(&self) -> usize {
        self.executor.routine().seat.size
    }

    /// How long one wait for a peer may last. It starts at a minute; `Duration::MAX` waits for ever.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.executor.set_timeout(timeout);
    }

    /// Runs the collective. The count comes from `input`, or from `output` at a broadcast's receivers.
    ///
    /// A buffer that this rank has no use for may be empty or as long as the other, and is left alone: `input` at a
    /// broadcast's receivers, `output` away from a reduce's root or where no pair of a permute ends.
    /// all_to_all_v runs with equal counts.
    pub fn run<T: Element>(&mut self, input: &[T], output: &mut [T]) -> Result<(), Error> {
        self.call::<T>(Buffers::Apart { input: cast_slice(input), output: cast_slice_mut(output) })
    }

    /// Runs it on one buffer, the larger of input and output. An all-gather's input and a reduce-scatter's output
    /// are this rank's block of it.
    pub fn run_in_place<T: Element>(&mut self, buffer: &mut [T]) -> Result<(), Error> {
        self.call::<T>(Buffers::InPlace(cast_slice_mut(buffer)))
    }

    /// Runs an all_to_all_v. Both buffers hold one block for each member, in order and without gaps.
    pub fn run_v<T: Element>(
        &mut self,
        input: &[T],
        send_counts: &[usize],
        output: &mut [T],
        receive_counts: &[usize],
    ) -> Result<(), Error> {
        self.executor.attempt(|executor| {
            executor.routine().seat.check_type::<T>()?;
            executor.run_v(T::DTYPE, (cast_slice(input), send_counts), (cast_slice_mut(output), receive_counts))
        })
    }

    fn call<T: Element>(&mut self, buffers: Buffers) -> Result<(), Error> {
        self.executor.attempt(|executor| {
            executor.routine().seat.check_type::<T>()?;
            executor.run(T::DTYPE, self.op, buffers)
        })
    }
}
