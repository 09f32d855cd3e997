//! Lets the ranks of a new communicator tell each other things, over that communicator itself.

use std::{
    cell::RefCell,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use bytemuck::Pod;
use kanga_cuda::loader::{Error, OwnedStream};
use kanga_ir::Kind;

use crate::{
    abi::{self, Comm},
    call::{Call, function_name},
    real::{self, Membership},
};

/// A wait spins for this long before it sleeps, so that short ones cost no more than they must.
const SPINNING: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(200);
const LONGEST_MESSAGE: usize = 512;

/// Says when a wait gives up.
#[derive(Clone, Copy)]
pub struct Deadline<'a> {
    pub timeout: Duration,
    pub is_cancelled: &'a AtomicBool,
}

impl Deadline<'_> {
    pub fn wait(self, mut is_done: impl FnMut() -> Result<bool, Error>) -> Result<(), Error> {
        let start = Instant::now();
        loop {
            if self.is_cancelled.load(Relaxed) {
                return Err(Error("the communicator was aborted".into()));
            }
            if is_done()? {
                return Ok(());
            }
            match start.elapsed() {
                waited if waited > self.timeout => {
                    return Err(Error(format!(
                        "timed out after {:?} waiting for the other ranks, all of which must have \
                         this library in front of NCCL",
                        self.timeout
                    )));
                }
                waited if waited < SPINNING => thread::yield_now(),
                _ => thread::sleep(NAP),
            }
        }
    }
}

/// The thread must have entered the rank's device, and nobody else may use the communicator.
pub struct Exchange<'a> {
    pub comm: Comm,
    pub member: Membership,
    pub stream: OwnedStream,
    deadline: Deadline<'a>,
    /// Once NCCL or a wait has failed, the ranks are out of step, and nothing more can be exchanged.
    breakdown: RefCell<Option<Error>>,
}

impl<'a> Exchange<'a> {
    /// # Safety
    /// The communicator is ready, and stays alive until the deadline is cancelled or this is dropped.
    pub unsafe fn new(
        comm: Comm,
        member: Membership,
        deadline: Deadline<'a>,
    ) -> Result<Exchange<'a>, Error> {
        Ok(Exchange {
            comm,
            member,
            stream: OwnedStream::new()?,
            deadline,
            breakdown: RefCell::new(None),
        })
    }

    /// Fails if the exchange has broken down.
    pub fn status(&self) -> Result<(), Error> {
        self.breakdown.borrow().clone().map_or(Ok(()), Err)
    }

    /// Does `work`, and fails at every rank if it fails at one. Otherwise the others would wait.
    pub fn together<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let result = work();
        let mut mine = match &result {
            Ok(_) => vec![],
            Err(error) => format!("at rank {}, {error}", self.member.rank).into_bytes(),
        };
        mine.resize(LONGEST_MESSAGE, 0);
        let all = self.gather_bytes(&mine)?;
        match all.chunks(LONGEST_MESSAGE).find(|text| text[0] != 0) {
            Some(text) => {
                let text = String::from_utf8_lossy(text);
                Err(Error(text.trim_end_matches('\0').into()))
            }
            None => result,
        }
    }

    pub fn gather<T: Pod>(&self, mine: T) -> Result<Vec<T>, Error> {
        let all = self.gather_bytes(bytemuck::bytes_of(&mine))?;
        Ok(bytemuck::pod_collect_to_vec(&all))
    }

    pub fn gather_bytes(&self, mine: &[u8]) -> Result<Vec<u8>, Error> {
        self.in_step(|| {
            let mut all = vec![0; mine.len() * self.member.size];
            let input = self.stream.allocate(mine.len())?;
            let output = self.stream.allocate(all.len())?;
            input.upload(mine)?;
            let call = Call {
                kind: Kind::AllGather,
                input: input.address(),
                output: output.address(),
                count: mine.len(),
                dtype: abi::UINT8,
                op: 0,
                root: 0,
                comm: self.comm,
                stream: self.stream.stream(),
            };
            // SAFETY: the buffers have the sizes of an all-gather, and are freed in stream order.
            unsafe { self.call_nccl(&call)? };
            self.drain()?;
            output.download(&mut all)?;
            Ok(all)
        })
    }

    /// Returns once NCCL has put the call on the stream.
    ///
    /// # Safety
    /// The call is valid, and is made on this communicator and stream.
    pub unsafe fn call_nccl(&self, call: &Call) -> Result<(), Error> {
        self.in_step(|| {
            // SAFETY: the caller vouches for the call, and the communicator is alive.
            unsafe {
                let status = call.forward();
                real::check(status, function_name(call.kind).unwrap_or_default())?;
                if status == abi::IN_PROGRESS {
                    self.deadline.wait(|| real::is_ready(self.comm))?;
                }
            }
            Ok(())
        })
    }

    /// Waits until the stream is idle.
    pub fn drain(&self) -> Result<(), Error> {
        self.in_step(|| {
            self.deadline.wait(|| {
                // SAFETY: the communicator is alive.
                unsafe { real::is_ready(self.comm)? };
                self.stream.is_idle()
            })
        })
    }

    /// Does work whose failure at one rank alone leaves the ranks out of step.
    pub fn in_step<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.status()?;
        work().inspect_err(|error| *self.breakdown.borrow_mut() = Some(error.clone()))
    }
}
