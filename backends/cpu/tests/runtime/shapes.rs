//! Counts, alignment, aliasing and memory.

use fastrand::Rng;
use kanga_cpu::{interpret, interpret_v};
use kanga_ir::{Buffer, Collective, DType, Kind, Op, Proved, Rank, Run, Step};
use kanga_lower::sample;
use strum::VariantArray;

use crate::{
    groups::{EVERY_WAY, Joined},
    member::{Member, direct_broadcast, members, random_schedule},
};

const GUARD: u16 = 0xdead;

/// Returns `elements` between guards, and so one element off the allocator's alignment.
fn guarded(elements: &[u16]) -> Vec<u16> {
    [&[GUARD], elements, &[GUARD; 64]].concat()
}

fn noise(length: usize, rng: &mut Rng) -> Vec<u16> {
    (0..length).map(|_| rng.u16(..)).collect()
}

struct ExpectedCall {
    count: usize,
    inputs: Vec<Vec<u16>>,
    outputs: Vec<Vec<u16>>,
    /// Each rank decides for itself.
    is_in_place: Vec<bool>,
}

impl ExpectedCall {
    fn new(proved: &Proved, size: usize, count: usize, rng: &mut Rng) -> ExpectedCall {
        let blocks = |position| proved.collectives[0].input_blocks(size, position).count as usize;
        let input = |position| noise(blocks(position) * count, rng);
        let inputs: Vec<Vec<u16>> = (0..size).map(input).collect();
        ExpectedCall {
            count,
            outputs: interpret(proved, 0, 0, &inputs).unwrap(),
            inputs,
            is_in_place: (0..size).map(|_| rng.bool()).collect(),
        }
    }

    /// Makes the call, and says whether the output is right and all other memory is untouched.
    fn holds_for(&self, member: &mut Member, kind: Kind) -> bool {
        let position = member.position();
        let (input, output) = (&self.inputs[position], &self.outputs[position]);
        if !self.is_in_place[position] {
            // A rank with no output gets a buffer all the same, which must be left alone.
            let length = output.len().max(self.count);
            let mut buffer = guarded(&vec![GUARD; length]);
            let mut expected = buffer.clone();
            expected[1..][..output.len()].copy_from_slice(output);
            let input = &guarded(input)[1..][..input.len()];
            member.run(input, &mut buffer[1..][..length]).unwrap();
            return buffer == expected;
        }
        let own_block = position * self.count;
        let (input_start, output_start) = match kind {
            Kind::AllGather => (own_block, 0),
            Kind::ReduceScatter => (0, own_block),
            _ => (0, 0),
        };
        let length = kind.blocks_per_size(self.inputs.len()) as usize * self.count;
        let mut buffer = guarded(&vec![GUARD; length]);
        buffer[1 + input_start..][..input.len()].copy_from_slice(input);
        let mut expected = buffer.clone();
        expected[1 + output_start..][..output.len()].copy_from_slice(output);
        member.run_in_place(&mut buffer[1..][..length]).unwrap();
        buffer == expected
    }
}

/// One group makes calls of all these counts back to back.
pub fn check_counts(ways: &[Joined], kind: Kind, size: usize, counts: &[usize], seed: u64) {
    let proved = random_schedule(kind, size, DType::U16, seed);
    check_schedule(ways, &proved, counts, seed);
}

/// The partial sums of an integer average are wider than its elements.
pub fn check_averages(ways: &[Joined], counts: &[usize]) {
    for kind in [Kind::AllReduce, Kind::ReduceScatter, Kind::Reduce] {
        for size in [1, 3, 6] {
            let proved = sample::proved(Collective {
                dtype: DType::U16,
                op: Op::Avg,
                ..sample::random(kind, size, &mut Rng::with_seed(size as u64))
            });
            check_schedule(ways, &proved, counts, size as u64);
        }
    }
}

fn check_schedule(ways: &[Joined], proved: &Proved, counts: &[usize], seed: u64) {
    let kind = proved.collectives[0].kind;
    let size = proved.collectives[0].groups[0].len();
    let rng = &mut Rng::with_seed(seed);
    let expect = |&count: &usize| ExpectedCall::new(proved, size, count, rng);
    let calls: Vec<ExpectedCall> = counts.iter().map(expect).collect();
    for &how in ways {
        members(how, proved, |mut member| {
            for call in &calls {
                assert!(
                    call.holds_for(&mut member, kind),
                    "{kind} by {how:?}, seed {seed}, position {} of {size}, count {}",
                    member.position(),
                    call.count
                );
            }
        });
    }
}

#[test]
fn every_kind_is_right_at_awkward_counts_and_touches_nothing_else() {
    let counts = [0, 3, 1, 33, 0, 20, 21, 8193, 2, 129];
    for &kind in Kind::VARIANTS {
        for size in [1, 2, 3, 4, 5, 6, 7, 8, 13] {
            check_counts(&EVERY_WAY, kind, size, &counts, size as u64);
        }
    }
}

#[test]
fn wide_sums_are_right_at_awkward_counts_and_touch_nothing_else() {
    check_averages(&EVERY_WAY, &[0, 3, 1, 5, 6, 33, 40_001, 2]);
}

#[test]
fn calls_of_many_passes_follow_each_other() {
    let counts = [400_001, 5, 262_144, 70_000];
    for size in [2, 3] {
        for (&kind, seed) in Kind::VARIANTS.iter().zip(8 * size as u64..) {
            check_counts(&EVERY_WAY, kind, size, &counts, seed);
        }
    }
}

#[test]
fn a_root_that_reads_from_nobody_does_not_run_ahead_of_its_readers() {
    let message = noise(4_000_000, &mut Rng::with_seed(1));
    for how in EVERY_WAY {
        members(how, &direct_broadcast(3, 0), |mut member| {
            let mut buffer = match member.position() {
                0 => message.clone(),
                _ => vec![0; message.len()],
            };
            member.run_in_place(&mut buffer).unwrap();
            assert!(buffer == message);
        });
    }
}

#[test]
fn every_root_serves() {
    for (kind, size) in [(Kind::Broadcast, 5), (Kind::Reduce, 6)] {
        let root_of = |seed| random_schedule(kind, size, DType::U16, seed).collectives[0].root;
        for root in 0..size {
            let seed = (0..).find(|&seed| root_of(seed) == root).unwrap();
            check_counts(&EVERY_WAY, kind, size, &[7, 500], seed);
        }
    }
}

#[test]
fn one_long_block_among_empty_ones_is_relayed() {
    for (seed, how) in (0..24).zip(EVERY_WAY.into_iter().cycle()) {
        let proved = random_schedule(Kind::AllToAllV, 4, DType::U16, seed);
        let rng = &mut Rng::with_seed(seed);
        let mut counts = vec![vec![0; 4]; 4];
        counts[rng.usize(..4)][rng.usize(..4)] = 3;
        counts[rng.usize(..4)][rng.usize(..4)] = 700_000;
        let input = |row: &Vec<usize>| noise(row.iter().sum(), rng);
        let inputs: Vec<Vec<u16>> = counts.iter().map(input).collect();
        let outputs = members(how, &proved, |mut member| {
            let position = member.position();
            let (input, sent) = (&inputs[position], &counts[position]);
            let received: Vec<usize> = counts.iter().map(|row| row[position]).collect();
            let mut output = vec![GUARD; received.iter().sum()];
            for _ in 0..2 {
                let communicator = &mut member.communicator;
                let outcome = communicator.run_v(input, sent, &mut output, &received);
                outcome.unwrap();
            }
            output
        });
        let expected = interpret_v(&proved, 0, 0, &inputs, &counts).unwrap();
        assert!(outputs == expected, "seed {seed}");
    }
}

#[test]
fn calls_allocate_nothing() {
    for &kind in Kind::VARIANTS {
        let all_blocks = kind.blocks_per_size(3) as usize;
        let (input_blocks, output_blocks) = match kind {
            Kind::AllGather => (1, all_blocks),
            Kind::ReduceScatter => (all_blocks, 1),
            _ => (all_blocks, all_blocks),
        };
        let proved = random_schedule(kind, 3, DType::U16, 1);
        members(Joined::Threads, &proved, |mut member| {
            let input = vec![1u16; 600_000];
            let mut buffer = vec![0; 600_000];
            let allocations = allocation_counter::measure(|| {
                for count in [0, 1, 1000, 200_000] {
                    let in_place = &mut buffer[..count * all_blocks];
                    member.run_in_place(in_place).unwrap();
                    let input = &input[..count * input_blocks];
                    let output = &mut buffer[..count * output_blocks];
                    member.run(input, output).unwrap();
                    if kind == Kind::AllToAllV {
                        let (communicator, counts) = (&mut member.communicator, [count; 3]);
                        communicator.run_v(input, &counts, output, &counts).unwrap();
                    }
                }
            });
            assert_eq!(allocations.count_total, 0, "{kind}");
        });
    }
}

/// Returns a byte that depends on the high bits of its index too.
fn pattern(index: usize, salt: usize) -> u8 {
    (index ^ index >> 13 ^ index >> 29).wrapping_add(salt) as u8
}

#[test]
#[ignore = "it needs 5 GiB of memory"]
fn an_all_reduce_of_over_two_billion_elements() {
    let proved = sample::proved(sample::ring(2, 1));
    members(Joined::Threads, &proved, |mut member| {
        let element = |index| pattern(index, member.position());
        let mut buffer: Vec<u8> = (0..(1 << 31) + 1).map(element).collect();
        member.run_in_place(&mut buffer).unwrap();
        let sum = |index| pattern(index, 0).wrapping_add(pattern(index, 1));
        assert!((0..buffer.len()).map(sum).eq(buffer));
    });
}

#[test]
#[ignore = "it needs 9 GiB of memory"]
fn an_all_gather_of_over_four_gibibytes() {
    let mut step = Step::default();
    for (to, from) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let block = [Run::new(from.into(), 1)];
        step.push(
            &block,
            Rank(to).at(Buffer::OUT),
            [Rank(from).at(Buffer::IN)],
        );
    }
    let collective: Collective = sample::over_all_ranks(Kind::AllGather, 2, 1, vec![step]);
    members(
        Joined::Threads,
        &sample::proved(collective),
        |mut member| {
            let count = (1 << 31) + 64;
            let start = member.position() * count;
            let mut buffer = vec![0u8; 2 * count];
            for (index, byte) in (start..).zip(&mut buffer[start..][..count]) {
                *byte = pattern(index, 0);
            }
            member.run_in_place(&mut buffer).unwrap();
            assert!((0..2 * count).map(|index| pattern(index, 0)).eq(buffer));
        },
    );
}
