//! Calls on loaded schedules.

use kanga::{Buffers, Communicator, Op, Schedule};

use crate::{check, on_threads};

fn schedule(collectives: &str) -> Schedule {
    let nodes = "node { gpu = switch(2, bandwidth = 1 GB/s) } cluster { host = switch(2, bandwidth = 1 GB/s) }";
    Schedule::compile(&format!("topology two_by_two {{ {nodes} }} {collectives}")).unwrap()
}

/// The sum of 1e8, 1, -1e8 and 1 tells the order of folding.
fn telling_sum(communicator: &mut Communicator, length: usize) -> Vec<f32> {
    let mut data = vec![[1e8, 1.0, -1e8, 1.0][communicator.position()]; length];
    communicator
        .all_reduce(Buffers::InPlace(&mut data), Op::Sum)
        .unwrap();
    data
}

#[test]
fn a_loaded_schedule_serves_its_calls_and_the_machine_the_rest() {
    let schedule = schedule("collective pairwise = all_reduce(algorithm = hier)");
    on_threads(4, |mut communicator| {
        assert_eq!(telling_sum(&mut communicator, 4), [1.0; 4]);
        communicator.load(&schedule, "pairwise", 0).unwrap();
        assert_eq!(telling_sum(&mut communicator, 4), [0.0; 4]);
        (0..8).for_each(|kind| check(&mut communicator, kind, 1000, 1));
    });
}

#[test]
fn a_fixed_order_gives_the_same_bits_at_every_size() {
    let schedule = schedule("collective sum = all_reduce(order = fixed)");
    on_threads(4, |mut communicator| {
        communicator.load(&schedule, "sum", 0).unwrap();
        for length in [1, 7, 10_000, 1_000_000] {
            assert!(
                telling_sum(&mut communicator, length)
                    .iter()
                    .all(|&sum| sum == 1.0),
                "{length}"
            );
        }
    });
}

#[test]
fn a_wrong_size_is_an_error_and_a_wrong_placement_a_warning() {
    let schedule = schedule(
        "collective inside = all_gather(over = gpu) collective across = all_gather(over = host)",
    );
    let load = |size, name, group| {
        Communicator::threads(size).unwrap()[0]
            .load(&schedule, name, group)
            .map_err(|error| error.to_string())
    };
    assert_eq!(load(2, "inside", 1), Ok(vec![]));
    let warnings = load(2, "across", 0).unwrap();
    assert!(warnings[0].starts_with(
        "the schedule puts positions 0 and 1 on different nodes, but they share a host"
    ));
    assert_eq!(
        load(3, "inside", 0),
        Err("the schedule is for a group of 2 ranks, and this one has 3".into())
    );
    assert!(
        load(2, "inside", 2)
            .unwrap_err()
            .starts_with("there is no group 2")
    );
    assert!(
        load(2, "outside", 0)
            .unwrap_err()
            .ends_with("it has no collective outside, only inside, across")
    );
}

#[test]
fn members_with_different_schedules_get_an_error() {
    let schedule = schedule("collective ring = all_reduce(algorithm = ring)");
    on_threads(4, |mut communicator| {
        if communicator.position() == 3 {
            communicator.load(&schedule, "ring", 0).unwrap();
        }
        let error = communicator
            .all_reduce(Buffers::InPlace(&mut [1f32; 9]), Op::Sum)
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("the ranks disagree") && error.contains("but position 3 calls"),
            "{error}"
        );
    });
}

#[test]
fn orders_that_differ_serve_floats_only_if_the_file_accepts_that() {
    let sums = |collective: &str| {
        let file = include_bytes!("../../../../golden/stored/v1/differing_orders.json");
        let schedule = Schedule::from_bytes(file).unwrap();
        let all_have_compared = std::sync::Barrier::new(3);
        on_threads(3, |mut communicator| {
            communicator.load(&schedule, collective, 0).unwrap();
            let mut integer = [1 << communicator.position()];
            let summed = communicator.all_reduce(Buffers::InPlace(&mut integer), Op::Sum);
            summed.unwrap();
            assert_eq!(integer, [7]);

            let input = [[1e30f32, 1.0, -1e30][communicator.position()]];
            let mut greatest = input;
            let compared = communicator.all_reduce(Buffers::InPlace(&mut greatest), Op::Max);
            // A peer that is refused ends the group, so none may get there before all are done.
            all_have_compared.wait();
            compared.unwrap();
            assert_eq!(greatest, [1e30]);

            let mut sum = input;
            let summed = communicator.all_reduce(Buffers::InPlace(&mut sum), Op::Sum);
            summed.map(|()| sum[0]).map_err(|error| error.to_string())
        })
    };
    assert_eq!(sums("declared"), [Ok(0.0), Ok(0.0), Ok(1.0)]);
    for outcome in sums("integers") {
        let error = outcome.unwrap_err();
        assert!(
            error.contains("a sum of f32 could give them different bits"),
            "{error}"
        );
    }
}
