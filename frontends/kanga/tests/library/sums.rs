//! The order and the accumulator, as settings of a communicator.

use fastrand::Rng;
use kanga::{Accumulate, Buffers, Communicator, ErrorKind, Op, Order, Schedule};
use kanga_cpu::bf16;

use crate::on_threads;

const TRIO: &str = "topology trio { node { core = switch(3, bandwidth = 1 GB/s) } }
    collective ring = all_reduce(algorithm = ring)
    collective pairwise = all_reduce(order = tree)
    collective wide = all_reduce(dtype = bf16, accumulate = f32, algorithm = ring)";

fn pairwise_sum(terms: &[Vec<f32>]) -> Vec<f32> {
    if let [only] = terms {
        return only.clone();
    }
    let (left, right) = terms.split_at(terms.len().next_power_of_two() / 2);
    let pairs = pairwise_sum(left).into_iter().zip(pairwise_sum(right));
    pairs.map(|(a, b)| a + b).collect()
}

fn random_terms(count: usize, length: usize) -> Vec<Vec<f32>> {
    let mut rng = Rng::with_seed(1);
    let mut random_term = |_| (0..length).map(|_| rng.f32() - 0.5).collect();
    (0..count).map(&mut random_term).collect()
}

/// The exact sum is 258, but each 1 is lost if it is added to 256 alone.
fn sum_of_256_and_ones(communicator: &mut Communicator) -> Vec<f32> {
    let own = if communicator.position() == 0 {
        256.0
    } else {
        1.0
    };
    let mut data = [bf16::from_f32(own); 3];
    let buffers = Buffers::InPlace(&mut data);
    communicator.all_reduce(buffers, Op::Sum).unwrap();
    data.map(f32::from).into()
}

#[test]
fn eight_terms_give_the_same_bits_however_many_ranks_hold_them() {
    for length in [5, 70_001] {
        let terms = random_terms(8, length);
        let expected = pairwise_sum(&terms);
        for size in [1, 2, 4, 8] {
            on_threads(size, |mut communicator| {
                let mut runs = terms.chunks(8 / size);
                let mut data = pairwise_sum(runs.nth(communicator.position()).unwrap());
                communicator.set_order(Order::Tree).unwrap();
                let buffers = Buffers::InPlace(&mut data);
                communicator.all_reduce(buffers, Op::Sum).unwrap();
                assert!(data == expected, "{length} elements on {size} ranks");
            });
        }
    }
}

#[test]
fn every_reduction_follows_the_tree_order_on_any_number_of_ranks() {
    const BLOCK: usize = 3001;
    for size in [3, 6, 7, 11] {
        let terms = random_terms(size, size * BLOCK);
        let expected = pairwise_sum(&terms);
        on_threads(size, |mut communicator| {
            let position = communicator.position();
            let input = &terms[position];
            let mut whole = vec![0.0; input.len()];
            let mut block = vec![0.0; BLOCK];
            // A schedule from before the setting must not outlive it.
            let buffers = Buffers::Apart(input, &mut block);
            communicator.reduce_scatter(buffers, Op::Sum).unwrap();
            communicator.set_order(Order::Tree).unwrap();

            let buffers = Buffers::Apart(input, &mut block);
            communicator.reduce_scatter(buffers, Op::Sum).unwrap();
            assert!(block == expected[position * BLOCK..][..BLOCK]);
            let buffers = Buffers::Apart(input, &mut whole);
            communicator.reduce(buffers, Op::Sum, 2).unwrap();
            assert!(position != 2 || whole == expected);
            let buffers = Buffers::Apart(input, &mut whole);
            communicator.all_reduce(buffers, Op::Sum).unwrap();
            assert!(whole == expected);
        });
    }
}

#[test]
fn a_loaded_schedule_takes_the_accumulator_and_keeps_its_own() {
    let schedule = Schedule::compile(TRIO).unwrap();
    on_threads(3, |mut communicator| {
        communicator.load(&schedule, "ring", 0).unwrap();
        assert_ne!(sum_of_256_and_ones(&mut communicator), [258.0; 3]);
        communicator.set_accumulate(Accumulate::F32);
        assert_eq!(sum_of_256_and_ones(&mut communicator), [258.0; 3]);
        communicator.set_accumulate(Accumulate::None);
        assert_ne!(sum_of_256_and_ones(&mut communicator), [258.0; 3]);

        communicator.load(&schedule, "wide", 0).unwrap();
        communicator.set_accumulate(Accumulate::None);
        assert_eq!(sum_of_256_and_ones(&mut communicator), [258.0; 3]);
    });
}

#[test]
fn a_loaded_schedule_must_have_the_order() {
    let schedule = Schedule::compile(TRIO).unwrap();
    let mut communicator = Communicator::threads(3).unwrap().remove(0);
    communicator.load(&schedule, "ring", 0).unwrap();
    let error = communicator.set_order(Order::Tree).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Schedule);

    communicator.load(&schedule, "pairwise", 0).unwrap();
    communicator.set_order(Order::Tree).unwrap();
    let error = communicator.load(&schedule, "ring", 0).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the communicator asks for order = tree, but the schedule for all_reduce has order = any: \
         compile it with order = tree"
    );
}

#[test]
fn members_with_different_settings_are_told_so() {
    let errors = on_threads(2, |mut communicator| {
        if communicator.position() == 1 {
            communicator.set_accumulate(Accumulate::F32);
        }
        let buffers = Buffers::InPlace(&mut [bf16::ONE]);
        communicator.all_reduce(buffers, Op::Sum).unwrap_err()
    });
    for error in errors {
        assert!(
            error
                .to_string()
                .contains("(bf16 sum, accumulate = f32, 1 element"),
            "{error}"
        );
    }
}
