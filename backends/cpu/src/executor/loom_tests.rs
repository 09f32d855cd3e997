//! Runs the real executor and the real flags under loom.
//!
//! Loom tries the interleavings and the stale reads that the memory model allows. Each word of the
//! slots is shadowed by one of its cells, so it reports any access that the flags fail to order.
#![allow(unsafe_code)]

use std::{
    rc::Rc,
    sync::{
        Arc,
        atomic::Ordering::{self, Relaxed},
    },
};

use kanga_ir::{Buffer, Collective, DType, Kind, Op, Rank, Run, Step};
use kanga_lower::sample;
use loom::{cell::UnsafeCell, sync::atomic::AtomicU64, thread};

use super::{Executor, RankSchedule};
use crate::{
    Buffers, Error, Lowered, Operation, Signature, interpret,
    transport::{
        ARRIVED, Completion, INLINE_BYTES, SentSlot, Tick, Transport,
        flags::{Flags, Header, Headers, RecordPlace, Word},
    },
};

#[test]
fn calls_reuse_both_sides_and_both_marks() {
    let calls = [1, 0, 1, 1, 1].map(Size::Ordinary);
    check::<Sound>(sample::exchange(2), &calls, 2);
}

#[test]
fn passes_reuse_both_halves() {
    check::<Sound>(sample::ring(2, 1), &[Size::Ordinary(6)], 1);
}

#[test]
fn twins_trade_places_between_passes_and_between_calls() {
    let lowered = Lowered::new(&sample::proved(sample::exchange(2)), 0, 0).unwrap();
    assert!(lowered.bands[0].twins.is_some());
    check::<Sound>(sample::exchange(2), &[6, 2, 2].map(Size::Ordinary), 1);
}

#[test]
fn steps_reuse_slots() {
    check::<Sound>(sample::ring(3, 1), &[Size::Ordinary(3)], 1);
}

#[test]
fn a_root_that_reads_nothing_waits_for_its_reader() {
    check::<Sound>(broadcast(), &[Size::Ordinary(6)], 3);
}

#[test]
fn eager_calls_reuse_the_logs_of_both_sides() {
    let one_side = [Size::Eager(1), Size::Eager(1), Size::Ordinary(1)];
    check::<Sound>(broadcast(), &one_side.repeat(3), 2);
}

/// A peer then sees the counter of a call without its signature.
#[test]
#[should_panic(expected = "Disagreement")]
fn flags_without_release_are_caught() {
    check::<Unordered>(sample::exchange(2), &[Size::Ordinary(1)], 3);
}

/// This gives each half two slots of one `u64`.
const SCRATCH_BYTES: usize = 32;
/// In the model, the offset of a record is simply its index.
const RECORDS_PER_SIDE: usize = 3;

type Sound = ModelWord<true>;
type Unordered = ModelWord<false>;

/// The number of elements in a call.
#[derive(Clone, Copy)]
enum Size {
    Ordinary(usize),
    Eager(usize),
}

struct ModelCall {
    is_eager: bool,
    inputs: Vec<Vec<u64>>,
    outputs: Vec<Vec<u64>>,
}

fn broadcast() -> Collective {
    let mut step = Step::default();
    for rank in 0..2 {
        let output = Rank(rank).at(Buffer::OUT);
        step.push(&[Run::new(0, 1)], output, [Rank(0).at(Buffer::IN)]);
    }
    sample::over_all_ranks(Kind::Broadcast, 2, 1, vec![step])
}

fn check<W: Word + Default + 'static>(collective: Collective, sizes: &[Size], preemptions: usize) {
    let proved = sample::proved(Collective {
        dtype: DType::U64,
        ..collective
    });
    let lowered = Lowered::new(&proved, 0, 0).unwrap();
    let ranks = lowered.size();
    let mut calls = vec![];
    for (number, &size) in sizes.iter().enumerate() {
        let (Size::Ordinary(count) | Size::Eager(count)) = size;
        // Every element of every call and rank is different.
        let element = |rank, at| (1 + number + 10 * at) as u64 * 1000u64.pow(rank as u32);
        let input = |rank| (0..count).map(|at| element(rank, at)).collect();
        let inputs: Vec<Vec<u64>> = (0..ranks).map(input).collect();
        calls.push(ModelCall {
            is_eager: matches!(size, Size::Eager(_)),
            outputs: interpret(&proved, 0, 0, &inputs).unwrap(),
            inputs,
        });
    }
    let calls: Arc<[ModelCall]> = calls.into();

    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.max_branches = 100_000;
    // Each poll in vain is a branch, so the longer programs have too many runs to finish.
    model.max_permutations = model.max_permutations.or(Some(10_000));
    model.checkpoint_interval = 1000;
    model.check(move || {
        let host: Host<W> = (0..ranks * 2 * RECORDS_PER_SIDE)
            .map(|_| Record::new())
            .collect();
        let mut threads = vec![];
        for position in 0..ranks {
            let hosts = vec![0; ranks];
            let schedule = RankSchedule::new(&lowered, position, &hosts, SCRATCH_BYTES).unwrap();
            let flags = Flags::new(host.clone(), position, (0..ranks).collect());
            let calls = calls.clone();
            // Loom's threads all run on this one, so they may share what is not `Send`.
            threads.push(thread::spawn(move || play(flags, schedule, &calls)));
        }
        for thread in threads {
            thread.join().unwrap();
        }
    });
}

fn play<W: Word>(flags: Flags<Host<W>>, mut schedule: RankSchedule, calls: &[ModelCall]) {
    let (position, ranks) = (flags.me, flags.positions.len());
    let is_eager = false;
    let mut executor = Executor::new(ModelTransport { flags, is_eager }, position, ranks);
    executor.reserve_for(&schedule);
    for call in calls {
        let mut buffer = call.inputs[position].clone();
        let buffers = Buffers::InPlace(&mut buffer).as_raw();
        let operation = Operation::new(DType::U64, Op::Sum);
        // SAFETY: the schedule has this transport's scratch size, and the buffer outlives the call.
        unsafe { executor.run(&mut schedule, operation, buffers, call.is_eager) }.unwrap();
        assert_eq!(buffer, call.outputs[position]);
    }
}

#[derive(Default)]
struct ModelWord<const RELEASES: bool>(AtomicU64);

impl<const RELEASES: bool> Word for ModelWord<RELEASES> {
    fn load(&self, order: Ordering) -> u64 {
        self.0.load(order)
    }

    fn store(&self, value: u64, order: Ordering) {
        self.0.store(value, if RELEASES { order } else { Relaxed });
    }
}

/// The records of all members.
type Host<W> = Rc<[Record<W>]>;

struct Record<W> {
    header: Header<W>,
    bytes: std::cell::UnsafeCell<[u8; INLINE_BYTES + SCRATCH_BYTES]>,
    /// There is a cell for each word of `bytes`.
    shadows: Vec<UnsafeCell<()>>,
}

impl<W: Default> Record<W> {
    fn new() -> Record<W> {
        let words = (INLINE_BYTES + SCRATCH_BYTES) / 8;
        Record {
            header: Header::default(),
            bytes: [0; _].into(),
            shadows: (0..words).map(|_| UnsafeCell::new(())).collect(),
        }
    }
}

impl<W> Record<W> {
    fn of(host: &Host<W>, member: usize, place: RecordPlace) -> &Record<W> {
        &host[(2 * member + place.side) * RECORDS_PER_SIDE + place.offset]
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.bytes.get().cast::<u8>().wrapping_add(offset)
    }
}

impl<W: Word> Headers for Host<W> {
    type Word = W;

    fn header(&self, member: usize, place: RecordPlace) -> &Header<W> {
        &Record::of(self, member, place).header
    }
}

struct ModelTransport<W> {
    flags: Flags<Host<W>>,
    is_eager: bool,
}

impl<W: Word> ModelTransport<W> {
    fn arrive(&mut self) {
        if !self.flags.has_arrived() {
            self.flags.signal(ARRIVED);
        }
    }
}

// SAFETY: the members run in turn on one thread, and loom checks the rest.
unsafe impl<W: Word> Transport for ModelTransport<W> {
    fn begin(&mut self, signature: Signature, completion: Completion) {
        self.is_eager = matches!(completion, Completion::Eager { .. });
        self.flags.begin(signature, self.is_eager.then_some(1));
    }

    fn readable(&self, owner: usize, offset: usize, _bytes: usize) -> *const u8 {
        let record = Record::of(&self.flags.headers, owner, self.flags.place);
        record.shadows[offset / 8].with(|_| record.at(offset).cast_const())
    }

    fn writable(&self, owner: usize, offset: usize) -> *mut u8 {
        let record = Record::of(&self.flags.headers, owner, self.flags.place);
        record.shadows[offset / 8].with_mut(|_| record.at(offset))
    }

    /// Each record of the model has memory of its own.
    fn bytes_to_end_of_log(&self) -> usize {
        0
    }

    fn signal(&mut self, tick: Tick) {
        self.flags.signal(tick);
    }

    fn send(&mut self, _peer: usize, _tick: Tick, _slots: &[SentSlot]) -> Result<(), Error> {
        unreachable!("there is only one host")
    }

    fn wait(&mut self, peer: usize, tick: Tick) -> Result<(), Error> {
        self.arrive();
        while !self.flags.has_reached(peer, tick)? {
            thread::yield_now();
        }
        Ok(())
    }

    fn end(&mut self) -> Result<(), Error> {
        self.arrive();
        if !self.is_eager {
            for member in 0..self.flags.positions.len() {
                self.wait(member, ARRIVED)?;
            }
        }
        self.flags.end();
        Ok(())
    }

    fn abort(&mut self, _reason: &Error) {}
}
