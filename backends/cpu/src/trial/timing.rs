//! One thread per rank, each repeating its call.

use std::{
    panic,
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use super::Inputs;
use crate::{Communicator, Element, Error, seat::Seat};

const MAX_CALLS: usize = 1001;
const STACK_BYTES: usize = 256 << 10;
/// No rank of a trial stays away, but with thousands on a few cores a wait can be long.
const TIMEOUT: Duration = Duration::from_secs(600);

/// The median over the calls of the slowest player's time, and the number of calls.
pub(super) fn time(players: Vec<Box<dyn Player + '_>>, duration: Duration) -> Result<(Duration, usize), Error> {
    let calls = OnceLock::new();
    let play = |mut player: Box<dyn Player + '_>| {
        let warm_up = player.call()?;
        // Whoever is first decides for all. An odd number has a middle.
        let calls = *calls.get_or_init(|| (duration.div_duration_f64(warm_up) as usize).min(MAX_CALLS) | 1);
        (0..calls).map(|_| player.call()).collect::<Result<Vec<Duration>, Error>>()
    };
    let times = thread::scope(|scope| {
        // A failure drops the players that are left, which ends the waits of those that have started.
        let spawn = |(position, player)| {
            let builder = thread::Builder::new().name(format!("position {position}")).stack_size(STACK_BYTES);
            builder
                .spawn_scoped(scope, || play(player))
                .map_err(|error| Error::Spawn { position, cause: error.to_string() })
        };
        let threads = players.into_iter().enumerate().map(spawn).collect::<Result<Vec<_>, Error>>()?;
        let join =
            |thread: thread::ScopedJoinHandle<_>| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        threads.into_iter().map(join).collect::<Result<Vec<Vec<Duration>>, Error>>()
    })?;
    let slowest = |call: usize| times.iter().map(|times| times[call]).max().unwrap_or_default();
    let mut slowest: Vec<Duration> = (0..times[0].len()).map(slowest).collect();
    slowest.sort_unstable();
    Ok((slowest[slowest.len() / 2], slowest.len()))
}

pub(super) trait Player: Send {
    /// Sets up the buffer, lines up with the other ranks, and times one call.
    fn call(&mut self) -> Result<Duration, Error>;
}

pub(super) struct Rank<'a, T> {
    communicator: Communicator,
    input: &'a [T],
    buffer: &'a mut [T],
    mode: Mode<'a>,
}

enum Mode<'a> {
    Apart,
    InPlace { input_at: usize },
    Varying { send_counts: &'a [usize], receive_counts: Vec<usize> },
}

impl<'a, T: Element> Rank<'a, T> {
    pub fn new(
        mut communicator: Communicator,
        seat: Seat,
        inputs: &'a Inputs<T>,
        buffer: &'a mut [T],
        in_place: bool,
    ) -> Self {
        let g = seat.position;
        let mode = match &inputs.send_counts {
            Some(all) => Mode::Varying { send_counts: &all[g], receive_counts: all.iter().map(|to| to[g]).collect() },
            None if in_place => Mode::InPlace { input_at: seat.in_place_starts(inputs.count).0 },
            None => Mode::Apart,
        };
        communicator.set_timeout(TIMEOUT);
        let input = if seat.input.count > 0 { &inputs.buffers[g][..] } else { &[] };
        Rank { communicator, input, buffer, mode }
    }
}

impl<T: Element> Player for Rank<'_, T> {
    fn call(&mut self) -> Result<Duration, Error> {
        let Rank { communicator, input, buffer, mode } = self;
        // So that what an earlier call left cannot pass for a result.
        bytemuck::cast_slice_mut::<T, u8>(buffer).fill(0xa5);
        if let Mode::InPlace { input_at } = *mode {
            buffer[input_at..][..input.len()].copy_from_slice(input);
        }
        // Even an empty call waits for every rank to begin it.
        communicator.run::<T>(&[], &mut [])?;
        let start = Instant::now();
        match mode {
            Mode::Apart => communicator.run(input, buffer),
            Mode::InPlace { .. } => communicator.run_in_place(buffer),
            Mode::Varying { send_counts, receive_counts } => {
                communicator.run_v(input, send_counts, buffer, receive_counts)
            }
        }?;
        Ok(start.elapsed())
    }
}
