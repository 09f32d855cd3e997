//! What the library tells the user: its warnings, and how many calls it has served.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use strum::{Display, EnumCount, VariantArray};

/// The functions that kanga can serve.
#[derive(Clone, Copy, Display, EnumCount, VariantArray)]
#[strum(prefix = "MPI_")]
pub enum Function {
    Allreduce,
    Reduce,
    #[strum(serialize = "Reduce_scatter_block")]
    ReduceScatterBlock,
    Bcast,
    Allgather,
    Alltoall,
    Barrier,
    Gather,
    Scatter,
    Allgatherv,
    Alltoallv,
}

type Counts = [AtomicU64; Function::COUNT];

static SERVED: Counts = [const { AtomicU64::new(0) }; Function::COUNT];
static LEFT_TO_MPI: Counts = [const { AtomicU64::new(0) }; Function::COUNT];

#[inline]
pub fn count(function: Function, is_served: bool) {
    let counts = if is_served { &SERVED } else { &LEFT_TO_MPI };
    counts[function as usize].fetch_add(1, Relaxed);
}

/// Returns how many calls of this process kanga has served. A program can look it up with `dlsym`.
#[unsafe(no_mangle)]
extern "C" fn kanga_mpi_calls_served() -> u64 {
    SERVED.iter().map(|count| count.load(Relaxed)).sum()
}

pub extern "C" fn print_counts() {
    for &function in Function::VARIANTS {
        let served = SERVED[function as usize].load(Relaxed);
        let left = LEFT_TO_MPI[function as usize].load(Relaxed);
        if served + left > 0 {
            say(format_args!(
                "{function}: {served} served, {left} left to MPI"
            ));
        }
    }
}

/// Prints a line in one write, so that the lines of several ranks do not mix.
pub fn say(message: impl Display) {
    // If this fails, there is nobody left to tell.
    let _ = io::stderr().write_all(format!("kanga: {message}\n").as_bytes());
}
