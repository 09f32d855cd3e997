mod arithmetic;
mod faults;
mod shapes;
mod trials;

use std::thread;

use fastrand::Rng;
use kanga_cpu::{Communicator, threads};
use kanga_ir::{Collective, DType, Kind, Proved};
use kanga_lower::sample;

/// Plays each member of the first group on a thread of its own.
fn on_threads<R: Send>(proved: &Proved, play: impl Fn(Communicator) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let spawn = |communicator| scope.spawn(|| play(communicator));
        let threads: Vec<_> = threads(proved, 0, 0).unwrap().into_iter().map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn random(kind: Kind, p: usize, dtype: DType, seed: u64) -> Proved {
    sample::proved(Collective { dtype, ..sample::random(kind, p, &mut Rng::with_seed(seed)) })
}
