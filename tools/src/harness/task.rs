//! One rank's part in a test run, wherever that rank runs.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use bytemuck::{cast_slice, cast_slice_mut};
use kanga_cpu::{
    Buffers, Call, Communicator, Connection, Element, Error, Hosts, Lowered, PeerError, Visitor,
    visit, zeros,
};
use kanga_ir::Collective;
use serde::{Deserialize, Serialize};

const MAX_TIMED_CALLS: usize = 1001;
/// No rank of a test run stays away, but with thousands on a few cores a wait can be long.
const TIMEOUT: Duration = Duration::from_secs(600);
/// The output is filled with this before each call, so that an earlier result cannot pass for a new one.
const POISON: u8 = 0xa5;

#[derive(Serialize, Deserialize)]
pub(super) struct Task<'a> {
    #[serde(skip)]
    pub input: Cow<'a, [u8]>,
    /// The number of elements in the buffer that gets the output.
    pub buffer_length: usize,
    pub mode: Mode,
    /// About how long to repeat the call for.
    pub duration: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Mode {
    Apart,
    InPlace {
        input_start: usize,
    },
    Varying {
        send_counts: Vec<usize>,
        receive_counts: Vec<usize>,
    },
}

pub(super) struct Outcome {
    /// The time of each call.
    pub times: Vec<Duration>,
    /// The buffer after the last call. It is held as words, which align any element.
    pub buffer: Vec<u64>,
}

/// Lets the ranks agree on how many calls to time. Each rank proposes once, even if it has failed.
pub(super) trait Agreement {
    fn agree(&mut self, proposal: Result<usize, Error>) -> Result<usize, Error>;
}

/// The first rank to propose decides for all.
impl Agreement for &AtomicUsize {
    fn agree(&mut self, proposal: Result<usize, Error>) -> Result<usize, Error> {
        let proposal = proposal?;
        match self.compare_exchange(0, proposal, Relaxed, Relaxed) {
            Ok(_) => Ok(proposal),
            Err(decided) => Ok(decided),
        }
    }
}

impl Task<'_> {
    pub fn run(
        &self,
        connection: Connection,
        collective: &Collective,
        lowered: &Lowered,
        agreement: &mut dyn Agreement,
    ) -> Result<Outcome, Error> {
        let no_compiler =
            |_: Call, _: &Hosts, _, _| Err("this rank runs only one collective".into());
        let mut rank = RunningRank {
            task: self,
            collective,
            communicator: Communicator::new(connection, no_compiler),
            input: vec![],
            buffer: vec![],
        };
        let proposal = rank.warm_up(lowered);
        let proposal = proposal.map_err(|error| rank.communicator.fail(error));
        let mut times = vec![];
        for _ in 0..agreement.agree(proposal)? {
            times.push(visit(collective.dtype, &mut rank)?);
        }
        let buffer = rank.buffer;
        Ok(Outcome { times, buffer })
    }
}

struct RunningRank<'a> {
    task: &'a Task<'a>,
    collective: &'a Collective,
    communicator: Communicator,
    /// A rank's input is its own memory, as in a real job.
    input: Vec<u64>,
    buffer: Vec<u64>,
}

impl RunningRank<'_> {
    /// Makes a first call, and returns how many would fill the task's duration.
    fn warm_up(&mut self, lowered: &Lowered) -> Result<usize, Error> {
        let (task, dtype) = (self.task, self.collective.dtype);
        self.communicator.set_timeout(TIMEOUT);
        self.communicator.load(lowered)?;
        self.input = words(task.input.len())?;
        self.buffer = words(task.buffer_length * dtype.bytes())?;
        cast_slice_mut(&mut self.input)[..task.input.len()].copy_from_slice(&task.input);

        // On a busy machine the barrier can take far longer than the call, so it counts here.
        let start = Instant::now();
        visit(dtype, &mut *self)?;
        let calls = task.duration.div_duration_f64(start.elapsed()) as usize;
        // An odd number of times has a median.
        Ok(calls.min(MAX_TIMED_CALLS) | 1)
    }
}

/// Makes one call, and returns its time.
impl Visitor for &mut RunningRank<'_> {
    type Output = Result<Duration, Error>;

    fn visit<T: Element>(self) -> Self::Output {
        let task = self.task;
        cast_slice_mut::<u64, u8>(&mut self.buffer).fill(POISON);
        let input: &[T] = &cast_slice(&self.input)[..task.input.len() / size_of::<T>()];
        let buffer: &mut [T] = &mut cast_slice_mut(&mut self.buffer)[..task.buffer_length];
        if let Mode::InPlace { input_start } = task.mode {
            buffer[input_start..][..input.len()].copy_from_slice(input);
        }
        let call = Call {
            pairs: &self.collective.pairs,
            ..Call::rooted(self.collective.kind, self.collective.root)
        };
        let (communicator, op) = (&mut self.communicator, self.collective.op);
        // An empty call is a barrier, so all ranks start the timed one together.
        communicator.run::<T>(call, op, Buffers::InPlace(&mut []))?;

        let start = Instant::now();
        match &task.mode {
            Mode::Apart => communicator.run(call, op, Buffers::Apart(input, buffer))?,
            Mode::InPlace { .. } => communicator.run(call, op, Buffers::InPlace(buffer))?,
            Mode::Varying {
                send_counts,
                receive_counts,
            } => communicator.run_v(input, send_counts, buffer, receive_counts)?,
        }
        Ok(start.elapsed())
    }
}

fn words(bytes: usize) -> Result<Vec<u64>, Error> {
    zeros(bytes.div_ceil(size_of::<u64>()))
}

/// The first of the two parts in which an outcome goes from one process to another.
#[derive(Serialize, Deserialize)]
struct OutcomeHead {
    times: Result<Vec<Duration>, PeerError>,
    buffer_words: usize,
}

/// Returns a head of one line, and the buffer.
pub(super) fn encode(outcome: &Result<Outcome, Error>) -> (Vec<u8>, &[u8]) {
    let (times, buffer) = match outcome {
        Ok(outcome) => (Ok(outcome.times.clone()), &outcome.buffer[..]),
        Err(error) => (Err(error.for_peers()), &[][..]),
    };
    let buffer_words = buffer.len();
    let head = serde_json::to_vec(&OutcomeHead {
        times,
        buffer_words,
    });
    (head.expect("it is plain data"), cast_slice(buffer))
}

/// An outcome is cut short if the process at `position` dies while it sends it.
pub(super) fn decode(position: usize, head: &[u8], buffer: &[u8]) -> Result<Outcome, Error> {
    let head: OutcomeHead = serde_json::from_slice(head).map_err(|_| Error::Died { position })?;
    let times = head.times.map_err(Error::Relayed)?;
    if buffer.len() != head.buffer_words * size_of::<u64>() {
        return Err(Error::Died { position });
    }
    let buffer = bytemuck::pod_collect_to_vec(buffer);
    Ok(Outcome { times, buffer })
}
