//! One rank's end of a collective.

use std::{fmt, time::Duration};

use crate::Error;

/// A type that collectives carry: `f32`, `f64`, the integers of 8 to 64 bits, and the `half` crate's `f16` and `bf16`.
pub trait Element: kanga_cpu::Element {}

impl<T: kanga_cpu::Element> Element for T {}

/// One member of a group, from [`Schedule::threads`](crate::Schedule::threads).
///
/// All members must make the same call. It returns once this member's output is complete, and allocates nothing.
/// After an error the output is unspecified, and the group is finished: peers and later calls get that error too.
pub struct Communicator(pub(crate) kanga_cpu::Communicator);

impl Communicator {
    /// Its place in the group, from 0.
    pub fn position(&self) -> usize {
        self.0.position()
    }

    /// The number of members.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// How long one wait for a peer may last. It starts at a minute; `Duration::MAX` waits for ever.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.0.set_timeout(timeout);
    }

    /// Runs the collective, with the band for this size. `T` must be its `dtype`.
    ///
    /// A buffer that this member has no use for may be empty, and is left alone: `input` at a broadcast's receivers,
    /// and `output` away from a reduce's root or where no pair of a permute ends.
    pub fn run<T: Element>(&mut self, input: &[T], output: &mut [T]) -> Result<(), Error> {
        self.0.run(input, output).map_err(Error::new)
    }

    /// Runs it on one buffer, the larger of input and output. An all-gather's input and a reduce-scatter's output are
    /// this member's block of it.
    pub fn run_in_place<T: Element>(&mut self, buffer: &mut [T]) -> Result<(), Error> {
        self.0.run_in_place(buffer).map_err(Error::new)
    }

    /// Runs an all_to_all_v. Both buffers hold one block for each member, in order and without gaps.
    pub fn run_v<T: Element>(
        &mut self,
        input: &[T],
        send_counts: &[usize],
        output: &mut [T],
        receive_counts: &[usize],
    ) -> Result<(), Error> {
        self.0.run_v(input, send_counts, output, receive_counts).map_err(Error::new)
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Communicator").field("position", &self.position()).field("size", &self.size()).finish()
    }
}
