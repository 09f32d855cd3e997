//! The library, as a program uses it.

mod builder;
mod calls;
#[cfg(target_os = "linux")]
mod processes;
mod schedules;
mod sums;

use std::thread;

use fastrand::Rng;
use kanga::{Buffers, Communicator, Op};

fn on_threads<R: Send>(size: usize, play: impl Fn(Communicator) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let spawn = |communicator| scope.spawn(|| play(communicator));
        let threads: Vec<_> = Communicator::threads(size)
            .unwrap()
            .into_iter()
            .map(spawn)
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// Makes one of the eight calls, numbered from 0, and checks it. `seed` must be the same at every member.
fn check(communicator: &mut Communicator, kind: usize, n: usize, seed: u64) {
    let (p, me, rng) = (
        communicator.size(),
        communicator.position(),
        &mut Rng::with_seed(seed),
    );
    let (root, in_place) = (rng.usize(..p), rng.u64(..) >> me & 1 == 1);
    let given = |g: usize, at: usize| {
        (seed as u32)
            .wrapping_add(at as u32)
            .wrapping_mul(2 * g as u32 + 1)
    };
    let sum = |at: usize| (0..p).map(|g| given(g, at)).fold(0, u32::wrapping_add);
    let list = |length: usize, element: &dyn Fn(usize) -> u32| {
        (0..length).map(element).collect::<Vec<u32>>()
    };
    if kind == 7 {
        let counts: Vec<Vec<usize>> = (0..p)
            .map(|_| (0..p).map(|_| rng.usize(..=n)).collect())
            .collect();
        let block = |g: usize| {
            list(counts[g][me], &|at| {
                given(g, counts[g][..me].iter().sum::<usize>() + at)
            })
        };
        let (input, expected) = (
            list(counts[me].iter().sum(), &|at| given(me, at)),
            (0..p).flat_map(block),
        );
        let (expected, received): (Vec<u32>, Vec<usize>) =
            (expected.collect(), counts.iter().map(|it| it[me]).collect());
        let mut output = vec![0; expected.len()];
        communicator
            .all_to_all_v(&input, &counts[me], &mut output, &received)
            .unwrap();
        return assert!(output == expected, "all_to_all_v, seed {seed}");
    }

    // The blocks of the input, where the input and the output lie in place, and what the output must be.
    let (blocks, input_at, output_at, expected) = match kind {
        0 => (1, 0, 0, list(n, &sum)),
        1 => (p, 0, me * n, list(n, &|at| sum(me * n + at))),
        2 => (1, me * n, 0, list(p * n, &|at| given(at / n, at % n))),
        3 => (p, 0, 0, list(p * n, &|at| given(at / n, me * n + at % n))),
        4 => (1, 0, 0, list(n, &|at| given(root, at))),
        5 => (1, 0, 0, list(if me == root { n } else { 0 }, &sum)),
        _ => (1, 0, 0, list(n, &|at| given((me + p - root) % p, at))),
    };
    let input = list(blocks * n, &|at| given(me, at));
    let mut output = vec![
        0;
        if in_place {
            expected.len().max(input.len())
        } else {
            expected.len()
        }
    ];
    let buffers = if in_place {
        output[input_at..][..input.len()].copy_from_slice(&input);
        Buffers::InPlace(&mut output)
    } else {
        Buffers::Apart(&input, &mut output)
    };
    match kind {
        0 => communicator.all_reduce(buffers, Op::Sum),
        1 => communicator.reduce_scatter(buffers, Op::Sum),
        2 => communicator.all_gather(buffers),
        3 => communicator.all_to_all(buffers),
        4 => communicator.broadcast(buffers, root),
        5 => communicator.reduce(buffers, Op::Sum, root),
        _ => communicator.permute(
            buffers,
            &(0..p).map(|g| (g, (g + root) % p)).collect::<Vec<_>>(),
        ),
    }
    .unwrap();
    let output = &output[if in_place { output_at } else { 0 }..][..expected.len()];
    assert!(
        output == expected,
        "call {kind} on {n} elements at position {me} of {p}, seed {seed}"
    );
}

/// Most calls are small, and one in 500 has several passes.
fn soak(communicator: &mut Communicator) {
    let mut rng = Rng::with_seed(1);
    for _ in 0..100_000 {
        let n = if rng.usize(..500) == 0 {
            rng.usize(..150_000)
        } else {
            rng.usize(..2048) >> rng.u32(..12)
        };
        check(communicator, rng.usize(..8), n, rng.u64(..));
    }
}
