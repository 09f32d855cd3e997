//! Wrong calls and missing ranks end in errors that name them.

use std::{sync::Barrier, thread, time::Duration};

use kanga_cpu::{Communicator, Error, threads};
use kanga_ir::{DType, Kind};
use kanga_lower::sample;
use strum::VariantArray;

use crate::{on_threads, random};

fn call(communicator: &mut Communicator, length: usize) -> Result<(), Error> {
    communicator.run_in_place(&mut vec![1f32; length])
}

#[test]
fn different_counts_fail_on_every_rank_of_every_kind() {
    for &kind in Kind::VARIANTS {
        for (usual, odd) in [(4, 8), (0, 4), (400_000, 0), (4, 400_000)] {
            let errors = on_threads(&random(kind, 4, DType::F32, 2), |mut communicator| {
                let length = if communicator.position() == 3 { odd } else { usual };
                call(&mut communicator, length).unwrap_err()
            });
            let count = |length: usize| kanga_ir::units::counted(length as u64 / kind.blocks_per_size(4), "element");
            for error in errors {
                let message = error.to_string();
                let (first, second) = message.split_once(", but position 3 calls ").expect(&message);
                assert!(first.contains(&count(usual)) && second.contains(&count(odd)), "{message}");
            }
        }
    }
}

#[test]
fn a_dropped_or_panicking_rank_is_named_by_every_survivor() {
    for &kind in Kind::VARIANTS {
        for panics in [false, true] {
            let errors = on_threads(&random(kind, 4, DType::F32, 3), |mut communicator| {
                call(&mut communicator, 4000).unwrap();
                if communicator.position() != 2 {
                    return call(&mut communicator, 4000).err();
                }
                let leave = move || {
                    let _held = communicator;
                    if panics {
                        std::panic::resume_unwind(Box::new(()));
                    }
                };
                assert_eq!(thread::spawn(leave).join().is_err(), panics);
                None
            });
            let error = Some(if panics { Error::Panicked { position: 2 } } else { Error::Dropped { position: 2 } });
            assert_eq!(errors, [error.clone(), error.clone(), None, error], "{kind}");
        }
    }
}

#[test]
fn a_rank_that_never_arrives_is_named_even_by_those_that_do_not_read_from_it() {
    let (timeout, all_done) = (Duration::from_millis(100), Barrier::new(5));
    on_threads(&sample::proved(sample::ring(5, 1)), |mut communicator| {
        // Position 2 would wait for ever, so it has to learn from a peer that gave up.
        communicator.set_timeout(if communicator.position() == 2 { Duration::MAX } else { timeout });
        let outcome = (communicator.position() != 0).then(|| call(&mut communicator, 100));
        all_done.wait();
        assert!(outcome.is_none_or(|outcome| outcome == Err(Error::Absent { position: 0, timeout })));
    });
}

#[test]
fn a_refused_call_fails_its_peers_and_every_later_call() {
    let errors = on_threads(&sample::proved(sample::ring(3, 1)), |mut communicator| {
        let first = match communicator.position() {
            1 => communicator.run_in_place(&mut [1i32; 6]),
            _ => call(&mut communicator, 6),
        };
        assert_eq!(call(&mut communicator, 6), first);
        first.unwrap_err().to_string()
    });
    assert_eq!(errors, ["position 1 passed i32 elements to a collective of f32"; 3]);
}

#[test]
fn counts_of_a_pair_must_match() {
    let errors = on_threads(&random(Kind::AllToAllV, 3, DType::U8, 1), |mut communicator| {
        let expected = if communicator.position() == 2 { [2, 1, 3] } else { [2; 3] };
        communicator.run_v(&[7u8; 6], &[2; 3], &mut [0; 6], &expected).unwrap_err().to_string()
    });
    assert_eq!(errors, ["position 1 sends 2 elements to position 2, which expects 1"; 3]);
}

#[test]
fn wrong_lengths_are_refused_with_the_right_one() {
    let refusal = |kind, call: fn(&mut Communicator) -> Result<(), Error>| {
        call(&mut threads(&random(kind, 3, DType::U8, 1), 0, 0).unwrap()[0]).unwrap_err().to_string()
    };
    assert_eq!(
        refusal(Kind::AllGather, |it| it.run(&[0u8; 2], &mut [0; 5])),
        "position 0's output has length 5, and this all_gather needs 6"
    );
    assert_eq!(
        refusal(Kind::ReduceScatter, |it| it.run_in_place(&mut [0u8; 4])),
        "position 0's buffer has length 4, which this reduce_scatter cannot cut into 3 equal blocks"
    );
    assert_eq!(
        refusal(Kind::AllToAllV, |it| it.run_v(&[0u8; 2], &[1, 1], &mut [], &[0; 3])),
        "position 0's list of send counts has length 2, and this all_to_all_v needs 3"
    );
    assert_eq!(
        refusal(Kind::AllToAllV, |it| it.run_v(&[], &[0; 3], &mut [0u8; 1], &[usize::MAX, 2, 0])),
        format!("position 0's output has length 1, and this all_to_all_v needs {}", usize::MAX)
    );
    assert_eq!(
        refusal(Kind::AllToAll, |it| it.run_v::<u8>(&[], &[0; 3], &mut [], &[0; 3])),
        "counts for each peer are for all_to_all_v, and this collective is all_to_all"
    );
}

#[test]
fn only_what_the_schedule_has_can_be_connected() {
    let proved = sample::proved(sample::exchange(2));
    assert_eq!(threads(&proved, 1, 0).err(), Some(Error::NoSuch { what: "collective", index: 1, count: 1 }));
    assert_eq!(threads(&proved, 0, 3).err(), Some(Error::NoSuch { what: "group", index: 3, count: 1 }));
}
