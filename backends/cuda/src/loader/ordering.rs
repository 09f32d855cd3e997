//! Keeps the calls of one communicator in order, even if they are made on different streams.
//!
//! They share its scratch memory, so they must not overlap. NCCL promises its users the same, also
//! between graphs and plain calls.

use super::{
    device::{Event, Reach, Stream},
    error::Error,
};

pub(super) struct Ordering {
    /// This is recorded after every call when it runs, whether in a graph or not.
    last_call: Event,
    /// This is recorded after every captured call, for the next one in the same graph.
    last_captured_call: Event,
    last_capture: Option<u64>,
    /// The stream of the last call, as long as no graph exists that could run at any time.
    last_stream: Option<Stream>,
}

impl Ordering {
    pub fn new() -> Result<Ordering, Error> {
        Ok(Ordering {
            last_call: Event::without_timing()?,
            last_captured_call: Event::without_timing()?,
            last_capture: None,
            last_stream: None,
        })
    }

    pub fn in_turn(
        &mut self,
        stream: Stream,
        enqueue: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(capture) = stream.capture()? else {
            if self.last_stream != Some(stream) || stream.is_per_thread() {
                self.last_call.delay(Reach::Plain, stream)?;
            }
            enqueue()?;
            if self.last_capture.is_none() {
                self.last_stream = Some(stream);
            }
            return self.last_call.record_as(Reach::Plain, stream);
        };

        if self.last_capture == Some(capture) {
            self.last_captured_call.delay(Reach::Plain, stream)?;
        } else {
            self.last_call.delay(Reach::External, stream)?;
        }
        enqueue()?;
        self.last_capture = Some(capture);
        self.last_stream = None;
        self.last_call.record_as(Reach::External, stream)?;
        self.last_captured_call.record_as(Reach::Plain, stream)
    }
}
