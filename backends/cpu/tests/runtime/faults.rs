//! Wrong calls and missing ranks end in errors that name them.

use std::{panic, sync::Barrier, thread, time::Duration};

use kanga_cpu::{Error, Lowered, Members};
use kanga_ir::{DType, Kind};
use kanga_lower::sample;
use kanga_support::ErrorKind;
use strum::VariantArray;

use crate::{
    groups::{EVERY_WAY, Joined, ON_ONE_HOST},
    member::{Member, members, random_schedule},
};

#[test]
fn a_dropped_or_panicking_rank_is_named_by_every_survivor() {
    for &kind in Kind::VARIANTS {
        for how in ON_ONE_HOST {
            check_departure(kind, how, Error::Dropped { position: 2 });
            check_departure(kind, how, Error::Panicked { position: 2 });
        }
    }
}

fn check_departure(kind: Kind, how: Joined, departure: Error) {
    let panics = matches!(departure, Error::Panicked { .. });
    let proved = random_schedule(kind, 4, DType::F32, 3);
    let errors = members(how, &proved, |mut member| {
        member.run_on_floats(4000).unwrap();
        if member.position() != 2 {
            return member.run_on_floats(4000).err();
        }
        let communicator = member.communicator;
        let leave = move || {
            let _held = communicator;
            if panics {
                panic::resume_unwind(Box::new(()));
            }
        };
        assert_eq!(thread::spawn(leave).join().is_err(), panics);
        None
    });
    let error = Some(departure.to_string());
    let expected = [error.clone(), error.clone(), None, error];
    assert_eq!(errors, expected, "{kind}");
}

#[test]
fn a_rank_that_never_arrives_is_named_even_by_those_that_do_not_read_from_it() {
    for how in ON_ONE_HOST {
        let all_are_done = Barrier::new(5);
        let errors = members(how, &sample::proved(sample::ring(5, 1)), |mut member| {
            // Position 2 would wait for ever, so it has to learn from a peer that gave up.
            member.communicator.set_timeout(match member.position() {
                2 => Duration::MAX,
                _ => Duration::from_millis(100),
            });
            let mut error = None;
            if member.position() != 0 {
                error = member.run_on_floats(100).err();
            }
            all_are_done.wait();
            error
        });
        let message = "timed out: position 0 did not make this call within 100ms, which is the timeout of this group";
        assert_eq!(
            errors.into_iter().flatten().collect::<Vec<_>>(),
            [message; 4]
        );
    }
}

#[test]
fn a_silent_host_is_named() {
    let proved = sample::proved(sample::exchange(2));
    let errors = members(Joined::Hosts(2), &proved, |mut member| {
        member.communicator.set_timeout(Duration::from_millis(10));
        match member.position() {
            0 => member.run_in_place(&mut [1f32]).err(),
            _ => None,
        }
    });
    let error = errors[0].as_ref().unwrap();
    let message = "timed out: position 1 on another host has not answered within 10ms, which is the timeout of this group";
    assert_eq!(error.to_string(), message);
    assert_eq!(error.kind(), ErrorKind::TimedOut);
}

#[test]
fn a_slow_peer_does_not_hide_one_that_is_gone() {
    let has_failed = Barrier::new(2);
    let proved = sample::proved(sample::exchange(3));
    members(Joined::Threads, &proved, |mut member| {
        member.communicator.set_timeout(Duration::MAX);
        if member.position() == 0 {
            let dropped = Error::Dropped { position: 2 };
            assert_eq!(member.run_on_floats(1), Err(dropped.to_string()));
        }
        if member.position() < 2 {
            has_failed.wait();
        }
    });
}

#[test]
fn a_refused_call_fails_its_peers_and_every_later_call_with_the_same_kind() {
    let proved = random_schedule(Kind::AllGather, 3, DType::F32, 1);
    for how in EVERY_WAY {
        members(how, &proved, |mut member| {
            let length = if member.position() == 1 { 7 } else { 6 };
            let first = member.run_in_place(&mut vec![1f32; length]).unwrap_err();
            assert!(
                first
                    .to_string()
                    .starts_with("position 1's buffer has length 7")
            );
            assert_eq!(first.kind(), ErrorKind::InvalidArgument);
            assert_eq!(member.run_in_place(&mut [1f32; 6]), Err(first));
        });
    }
}

#[test]
fn wrong_lengths_are_refused_with_the_right_one() {
    let refusal = |kind, call: fn(&mut Member) -> Result<(), Error>| {
        let proved = random_schedule(kind, 3, DType::U8, 1);
        let mut errors = members(Joined::Threads, &proved, |mut member| call(&mut member));
        errors.remove(0).unwrap_err().to_string()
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
        refusal(Kind::AllToAllV, |it| {
            it.communicator.run_v(&[0u8; 2], &[1, 1], &mut [], &[0; 3])
        }),
        "position 0's list of send counts has length 2, and this all_to_all_v needs 3"
    );
    assert_eq!(
        refusal(Kind::AllToAllV, |it| {
            let counts = [usize::MAX, 2, 0];
            it.communicator.run_v(&[], &[0; 3], &mut [0u8], &counts)
        }),
        format!(
            "position 0's output has length 1, and this all_to_all_v needs {}",
            usize::MAX
        )
    );
}

#[test]
fn only_what_the_schedule_has_can_be_lowered() {
    let proved = sample::proved(sample::exchange(2));
    let refusal = |collective, group| {
        let lowered = Lowered::new(&proved, collective, group);
        lowered.err().unwrap().to_string()
    };
    assert!(refusal(1, 0).starts_with("there is no collective 1"));
    assert!(refusal(0, 3).starts_with("there is no group 3"));

    let outsider = Members::One {
        position: 2,
        size: 3,
    };
    let error = Lowered::for_members(&proved, 0, 0, outsider).err();
    assert_eq!(
        error,
        Some(Error::WrongSize {
            ranks: 2,
            actual: 3
        })
    );
}
