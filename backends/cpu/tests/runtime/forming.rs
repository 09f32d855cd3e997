//! A group that cannot form tells every member why.

use std::{sync::Barrier, thread, time::Duration};

use kanga_cpu::{Connection, MemorySize, unique_name};

use crate::groups::on_threads;

const MINUTE: Duration = Duration::from_secs(60);

/// A process that asks for a position in a group of some size, after a delay.
struct Joiner {
    position: usize,
    size: usize,
    delay: Duration,
}

fn at_once(position: usize, size: usize) -> Joiner {
    Joiner {
        position,
        size,
        delay: Duration::ZERO,
    }
}

fn later(position: usize, size: usize) -> Joiner {
    Joiner {
        delay: Duration::from_millis(500),
        ..at_once(position, size)
    }
}

#[track_caller]
fn check_all_fail(timeout: Duration, joiners: &[Joiner], phrases: &[&str]) {
    let name = unique_name();
    let all_started = Barrier::new(joiners.len());
    let errors = on_threads(joiners.len(), |index| {
        let Joiner {
            position,
            size,
            delay,
        } = joiners[index];
        all_started.wait();
        thread::sleep(delay);
        Connection::processes(&name, position, size, MemorySize::DEFAULT, timeout).err()
    });
    for error in errors {
        let message = error.expect("it has joined").to_string();
        let has_all = phrases.iter().all(|phrase| message.contains(phrase));
        assert!(has_all, "{message}");
    }
}

#[test]
fn an_absent_member_is_named() {
    let timed_out = "timed out: position 1 did not join the group within 1s";
    let joiners = [at_once(0, 3), at_once(2, 3)];
    check_all_fail(Duration::from_secs(1), &joiners, &[timed_out]);
    let timed_out = "timed out: position 0 did not join the group within 0ns";
    check_all_fail(Duration::ZERO, &[at_once(1, 2)], &[timed_out]);
}

#[test]
fn members_must_give_the_same_size_and_a_position_in_it() {
    let sizes = ["position 0 has a group of 2", "1 has a group of 3"];
    check_all_fail(MINUTE, &[at_once(0, 2), at_once(1, 3)], &sizes);
    check_all_fail(MINUTE, &[at_once(2, 2)], &["there is no position 2"]);
}

#[test]
fn two_leaders_fail_the_followers_of_both() {
    let joiners = [at_once(0, 2), at_once(0, 2), later(1, 2), later(1, 2)];
    check_all_fail(MINUTE, &joiners, &["two processes are position"]);
}

#[test]
fn two_claims_to_a_follower_fail_a_leader_that_comes_later() {
    let joiners = [at_once(1, 2), at_once(1, 2), later(0, 2)];
    check_all_fail(MINUTE, &joiners, &["two processes are position 1"]);
}

#[test]
fn a_second_claim_fails_members_that_have_joined_already() {
    let joiners = [at_once(0, 4), at_once(1, 4), at_once(2, 4), later(1, 4)];
    check_all_fail(MINUTE, &joiners, &["two processes are position 1"]);
}

#[test]
fn a_name_can_be_used_again_at_once() {
    let name = unique_name().repeat(20);
    on_threads(3, |position| {
        for _ in 0..50 {
            let joined = Connection::processes(&name, position, 3, MemorySize::DEFAULT, MINUTE);
            assert_eq!(joined.err(), None);
        }
    });
}
