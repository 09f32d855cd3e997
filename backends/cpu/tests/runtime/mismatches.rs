//! Ranks that make different calls all get an error that names both, in that very call.
#![allow(unsafe_code)]

use kanga_cpu::{
    Buffers, Call, Communicator, ElementType, Error, Lowered, Operation, Operator, Purpose,
    RawBuffers,
};
use kanga_ir::{DType, Kind, Op, Proved};
use kanga_lower::sample;
use kanga_support::{ErrorKind, figures::counted};
use strum::VariantArray;

use crate::{
    groups::{EVERY_WAY, Joined, in_group},
    member::{direct_broadcast, direct_reduce, members, random_schedule, with_schedules},
};

/// One rank's call.
#[derive(Clone)]
struct Side {
    schedule: Proved,
    operation: Operation,
    count: usize,
    /// What the error must say about this call.
    shown: &'static str,
}

fn side(schedule: Proved, count: usize, shown: &'static str) -> Side {
    Side {
        schedule,
        operation: Operation::new(DType::F32, Op::Sum),
        count,
        shown,
    }
}

fn all_reduce(size: usize, element: ElementType, operator: Operator, shown: &'static str) -> Side {
    Side {
        operation: Operation {
            element,
            operator,
            purpose: Purpose::Plain,
        },
        ..side(ring(size), 16 / element.bytes(), shown)
    }
}

fn ring(size: usize) -> Proved {
    sample::proved(sample::ring(size as u32, 1))
}

/// Returns pairs of calls that differ, for a group of `size`.
fn pairs(size: usize) -> Vec<[Side; 2]> {
    use ElementType::{Bool, Complex, Number};
    use Operator::{BitwiseAnd, BitwiseOr, Max, Sum};
    let last = size - 1;
    let exchange = sample::proved(sample::exchange(size as u32));
    let mut barrier = all_reduce(size, Number(DType::U8), Sum, "barrier");
    barrier.operation.purpose = Purpose::Barrier;
    vec![
        [
            side(direct_broadcast(size, 0), 1, "root 0"),
            side(direct_broadcast(size, last), 1, "broadcast (f32, root"),
        ],
        // In these two, each side waits for the other and sends nothing.
        [
            side(direct_broadcast(size, last), 1, "broadcast (f32, root"),
            side(direct_broadcast(size, 0), 1, "root 0"),
        ],
        [
            side(direct_reduce(size, 0), 1, "reduce (f32 sum, root 0"),
            side(direct_broadcast(size, 0), 1, "broadcast (f32, root 0"),
        ],
        [
            side(direct_broadcast(size, 0), 500_000, "broadcast ("),
            side(ring(size), 500_000, "all_reduce ("),
        ],
        [
            side(ring(size), 0, "0 elements"),
            side(ring(size), 4, "4 elements"),
        ],
        [
            side(ring(size), 9, "9 elements per block, schedule "),
            side(exchange, 9, "9 elements per block, schedule "),
        ],
        [
            all_reduce(size, Number(DType::F32), Sum, "(f32 sum"),
            all_reduce(size, Number(DType::I32), Sum, "(i32 sum"),
        ],
        [
            all_reduce(size, Number(DType::I32), BitwiseAnd, "(i32 band"),
            all_reduce(size, Number(DType::I32), BitwiseOr, "(i32 bor"),
        ],
        [
            all_reduce(size, Bool, Max, "(bool max"),
            all_reduce(size, Number(DType::U8), Max, "(u8 max"),
        ],
        [
            all_reduce(size, Complex(DType::F32), Sum, "(complex64 sum, 2 "),
            all_reduce(size, Number(DType::F32), Sum, "(f32 sum, 4 "),
        ],
        [
            all_reduce(size, Number(DType::U8), Sum, "all_reduce (u8"),
            barrier,
        ],
    ]
}

fn make_call(communicator: &mut Communicator, side: &Side) -> Result<(), Error> {
    let collective = &side.schedule.collectives[0];
    let mut memory = vec![0u8; side.count * side.operation.element.bytes()];
    let buffers = RawBuffers::InPlace {
        buffer: memory.as_mut_ptr(),
        length: side.count,
    };
    let call = Call::rooted(collective.kind, collective.root);
    // SAFETY: the memory holds that many elements.
    unsafe { communicator.run_raw(call, side.operation, buffers) }
}

/// The last `odd_ranks` of the group make the second call of each pair.
pub fn check_all_pairs(how: Joined, size: usize, odd_ranks: usize) {
    for pair in pairs(size) {
        let errors = in_group(how, size, |connection| {
            let side = &pair[usize::from(connection.position() >= size - odd_ranks)];
            let mut communicator = with_schedules(connection, [&side.schedule]);
            make_call(&mut communicator, side).unwrap_err()
        });
        for error in errors {
            let message = error.to_string();
            let (first, second) = message.split_once(", but position ").expect(&message);
            let names_both = first.contains(pair[0].shown) && second.contains(pair[1].shown);
            assert!(names_both, "{how:?}: {message}");
            assert_eq!(error.kind(), ErrorKind::Mismatch);
        }
    }
}

#[test]
fn every_rank_of_a_pair_fails_in_the_call_on_which_they_disagree() {
    for how in EVERY_WAY {
        check_all_pairs(how, 2, 1);
    }
}

#[test]
fn every_rank_of_a_larger_group_fails_whoever_disagrees() {
    for how in EVERY_WAY.into_iter().chain([Joined::Hosts(3)]) {
        check_all_pairs(how, 5, 1);
        check_all_pairs(how, 5, 3);
    }
}

#[test]
fn different_counts_fail_on_every_rank_of_every_kind() {
    for &kind in Kind::VARIANTS {
        let proved = random_schedule(kind, 4, DType::F32, 2);
        let shown = |length: usize| counted(length as u64 / kind.blocks_per_size(4), "element");
        for how in EVERY_WAY {
            for (usual, odd) in [(4, 8), (0, 4), (400_000, 0), (4, 400_000)] {
                let errors = members(how, &proved, |mut member| {
                    let length = if member.position() == 3 { odd } else { usual };
                    member.run_on_floats(length).unwrap_err()
                });
                for message in errors {
                    let (first, second) = message.split_once(", but position 3 ").expect(&message);
                    assert!(first.contains(&shown(usual)), "{message}");
                    assert!(second.contains(&shown(odd)), "{message}");
                }
            }
        }
    }
}

#[test]
fn the_counts_of_a_pair_must_match() {
    let proved = random_schedule(Kind::AllToAllV, 3, DType::U8, 1);
    for how in EVERY_WAY {
        let errors = members(how, &proved, |mut member| {
            let expected = match member.position() {
                2 => [2, 1, 3],
                _ => [2, 2, 2],
            };
            let communicator = &mut member.communicator;
            let outcome = communicator.run_v(&[7u8; 6], &[2; 3], &mut [0; 6], &expected);
            outcome.unwrap_err().to_string()
        });
        let message = "position 1 sends 2 elements to position 2, which expects 1";
        assert_eq!(errors, [message; 3]);
    }
}

#[test]
fn a_rank_with_the_whole_lowering_does_not_meet_ranks_that_lowered_only_themselves() {
    let schedule = ring(3);
    let errors = in_group(Joined::Hosts(3), 3, |connection| {
        let mut communicator = with_schedules(connection, [&schedule]);
        if communicator.position() == 0 {
            let whole = Lowered::new(&schedule, 0, 0).unwrap();
            communicator.load(&whole).unwrap();
        }
        let buffers = Buffers::InPlace(&mut [1.0f32; 3]);
        let outcome = communicator.run(Call::of(Kind::AllReduce), Op::Sum, buffers);
        outcome.unwrap_err().to_string()
    });
    for error in errors {
        assert!(error.contains("schedule"), "{error}");
    }
}
