//! Disagreements that `threads` rules out, but that ranks which each load their own schedule can have.

use std::thread;

use fastrand::Rng;
use kanga_ir::{Collective, Kind};
use kanga_lower::sample;

use super::*;
use crate::transport::Threads;

/// Position 2 of 3 makes the `odd` call. Returns the one error that all get.
fn disagree(usual: &Collective, odd: &Collective) -> String {
    let routine = |collective: &Collective, g| {
        Routine::for_group(&sample::proved(collective.clone()), 0, 0).unwrap().swap_remove(g)
    };
    let calls = [(usual, routine(usual, 0)), (usual, routine(usual, 1)), (odd, routine(odd, 2))];
    let transports = Threads::group(3, calls.iter().map(|call| call.1.memory_bytes()).max().unwrap()).unwrap();
    let errors: Vec<Error> = thread::scope(|scope| {
        let start = |((collective, routine), transport): ((&Collective, Routine), Threads)| {
            let (dtype, op, mut buffer) = (collective.dtype, collective.op, vec![0; 3 << 18]);
            let mut executor = Executor::new(routine, transport);
            scope.spawn(move || executor.attempt(|it| it.run(dtype, op, Buffers::InPlace(&mut buffer))).unwrap_err())
        };
        let threads: Vec<_> = calls.into_iter().zip(transports).map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let sides = |error: &Error| match error {
        Error::Disagreement { first: (0 | 1, first), second: (2, second) } => format!("{first} / {second}"),
        _ => panic!("{error}"),
    };
    assert!(errors.iter().all(|error| sides(error) == sides(&errors[0])));
    sides(&errors[0])
}

#[test]
fn ranks_that_disagree_all_get_an_error_with_both_sides() {
    let ring = sample::ring(3, 1);
    let broadcast = |root| {
        let mut candidates = (0..).map(|seed| sample::random(Kind::Broadcast, 3, &mut Rng::with_seed(seed)));
        candidates.find(|collective| collective.root == root).unwrap()
    };
    for (usual, odd, sides) in [
        (&ring, Collective { dtype: DType::I32, ..ring.clone() }, ["(f32 sum", "(i32 sum"]),
        (&ring, Collective { op: Op::Max, ..ring.clone() }, ["(f32 sum", "(f32 max"]),
        (&ring, broadcast(0), ["all_reduce (", "broadcast ("]),
        (&broadcast(0), broadcast(2), ["root 0", "root 2"]),
        (&ring, sample::exchange(3), ["196,608 elements per block, schedule "; 2]),
    ] {
        let message = disagree(usual, &odd);
        let (first, second) = message.split_once(" / ").unwrap();
        assert!(first.contains(sides[0]) && second.contains(sides[1]) && first != second, "{message}");
    }
}
