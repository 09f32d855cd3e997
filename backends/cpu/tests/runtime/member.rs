//! A rank that runs one collective just as its schedule declares it.

use fastrand::Rng;
use kanga_cpu::{Buffers, Call, Communicator, Connection, Element, Error, Lowered};
use kanga_ir::{Buffer, Collective, DType, Kind, Proved, Rank, Run, Step};
use kanga_lower::sample;

use crate::groups::{Joined, in_group};

pub struct Member<'a> {
    pub communicator: Communicator,
    collective: &'a Collective,
}

/// Plays each member of the schedule's first group.
pub fn members<R: Send>(how: Joined, proved: &Proved, play: impl Fn(Member) -> R + Sync) -> Vec<R> {
    let size = proved.collectives[0].groups[0].len();
    in_group(how, size, |connection| {
        play(Member::new(connection, proved))
    })
}

impl Member<'_> {
    pub fn new(connection: Connection, proved: &Proved) -> Member<'_> {
        Member {
            communicator: with_schedules(connection, [proved]),
            collective: &proved.collectives[0],
        }
    }

    pub fn position(&self) -> usize {
        self.communicator.position()
    }

    pub fn run<T: Element>(&mut self, input: &[T], output: &mut [T]) -> Result<(), Error> {
        self.call(Buffers::Apart(input, output))
    }

    pub fn run_in_place<T: Element>(&mut self, buffer: &mut [T]) -> Result<(), Error> {
        self.call(Buffers::InPlace(buffer))
    }

    /// Makes a call on `length` floats, and returns the text of its error.
    pub fn run_on_floats(&mut self, length: usize) -> Result<(), String> {
        let outcome = self.run_in_place(&mut vec![1f32; length]);
        outcome.map_err(|error| error.to_string())
    }

    fn call<T: Element>(&mut self, buffers: Buffers<T>) -> Result<(), Error> {
        let call = Call {
            pairs: &self.collective.pairs,
            ..Call::rooted(self.collective.kind, self.collective.root)
        };
        self.communicator.run(call, self.collective.op, buffers)
    }
}

pub fn with_schedules<'a>(
    connection: Connection,
    schedules: impl IntoIterator<Item = &'a Proved>,
) -> Communicator {
    let mut communicator =
        Communicator::new(connection, |_, _, _, _| Err("there is no compiler".into()));
    for proved in schedules {
        let lowered = Lowered::for_members(proved, 0, 0, communicator.members_to_lower()).unwrap();
        communicator.load(&lowered).unwrap();
    }
    communicator
}

pub fn random_schedule(kind: Kind, size: usize, dtype: DType, seed: u64) -> Proved {
    let collective = sample::random(kind, size, &mut Rng::with_seed(seed));
    sample::proved(Collective {
        dtype,
        ..collective
    })
}

/// Every rank reads straight from the root.
pub fn direct_broadcast(size: usize, root: usize) -> Proved {
    let mut step = Step::default();
    for rank in 0..size as u32 {
        let input = Rank(root as u32).at(Buffer::IN);
        step.push(&[Run::new(0, 1)], Rank(rank).at(Buffer::OUT), [input]);
    }
    let collective = sample::over_all_ranks(Kind::Broadcast, size as u32, 1, vec![step]);
    sample::proved(Collective { root, ..collective })
}

/// The root reads straight from every rank.
pub fn direct_reduce(size: usize, root: usize) -> Proved {
    let mut step = Step::default();
    let inputs = (0..size as u32).map(|rank| Rank(rank).at(Buffer::IN));
    step.push(&[Run::new(0, 1)], Rank(root as u32).at(Buffer::OUT), inputs);
    let collective = sample::over_all_ranks(Kind::Reduce, size as u32, 1, vec![step]);
    sample::proved(Collective { root, ..collective })
}
