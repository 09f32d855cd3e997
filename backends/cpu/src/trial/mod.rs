//! Runs a collective on threads, times it, and checks it against the interpreter and against its definition.

mod definition;
mod inputs;
mod json;
mod timing;

use std::time::Duration;

use kanga_ir::{Collective, Kind, Proved, units::Bytes};
use serde_json::Value;
use sysinfo::System;

use crate::{
    Communicator, Element, Error, Visitor,
    element::same_bits,
    error::zeros,
    interpret::{footprint, interpret, interpret_v},
    seat::{self, Seat},
    threads, visit,
};
use inputs::Inputs;
use timing::Player;

#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    pub proved: &'a Proved,
    pub collective: usize,
    pub group: usize,
    pub in_place: bool,
    /// About how long to repeat the call for, after one call to warm up. Zero times a single call.
    pub duration: Duration,
}

/// A trial whose outputs were right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    /// The larger of a rank's input and output. With random counts, it is their expected value.
    pub size: Bytes,
    /// The index of the band that served.
    pub band: usize,
    /// The median over the timed calls of the slowest rank's time.
    pub time: Duration,
    pub calls: usize,
}

impl Trial<'_> {
    /// Runs on inputs made from `seed`, with `count` elements per block. An all_to_all_v gets a count between zero
    /// and twice that for each pair, unless it is in place.
    pub fn random(&self, count: usize, seed: u64) -> Result<Report, Error> {
        Ok(self.dispatch(count, Source::Seed(seed))?.0)
    }

    /// Runs on one array per member, and returns the outputs in the same form. NaN and the infinities are the strings
    /// `"nan"`, `"inf"` and `"-inf"`. An all_to_all_v has equal counts.
    pub fn given(&self, inputs: &[Vec<Value>]) -> Result<(Report, Vec<Vec<Value>>), Error> {
        let (_, seats) = seat::find(self.proved, self.collective, self.group)?;
        self.dispatch(seat::common_count(&seats, inputs)?, Source::Given(inputs))
    }

    fn dispatch(&self, count: usize, source: Source) -> Result<(Report, Vec<Vec<Value>>), Error> {
        let communicators = threads(self.proved, self.collective, self.group)?;
        let (collective, seats) = seat::find(self.proved, self.collective, self.group)?;
        let size = Bytes((count as u64).saturating_mul((seats[0].larger_blocks() * collective.dtype.bytes()) as u64));
        let run = Run { trial: *self, collective, seats, count, size, source, communicators };
        run.check_memory()?;
        visit(collective.dtype, run)
    }
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Seed(u64),
    Given(&'a [Vec<Value>]),
}

struct Run<'a> {
    trial: Trial<'a>,
    collective: &'a Collective,
    seats: Vec<Seat>,
    count: usize,
    size: Bytes,
    source: Source<'a>,
    communicators: Vec<Communicator>,
}

impl Run<'_> {
    fn has_random_counts(&self) -> bool {
        self.collective.kind == Kind::AllToAllV && !self.trial.in_place && matches!(self.source, Source::Seed(_))
    }

    fn check_memory(&self) -> Result<(), Error> {
        let (collective, p) = (self.collective, self.seats.len());
        let band = &collective.bands[collective.band_for(self.size)];
        // The interpreter has its own copy of the inputs and outputs.
        let buffer = |seat: &Seat| if self.trial.in_place { seat.larger_blocks() as u64 } else { seat.output.count };
        let held: u64 = self.seats.iter().map(|seat| 2 * seat.input.count + seat.output.count + buffer(seat)).sum();
        let blocks = held as f64 + footprint(band, &collective.groups[self.trial.group], collective.kind.blocks(p));
        let count = self.count as f64 * if self.has_random_counts() { 2.0 } else { 1.0 };
        let needed = (blocks * count * collective.dtype.bytes() as f64) as u64;

        // Where the system does not tell, a refused allocation is still an error.
        let available = free_memory().unwrap_or(isize::MAX as u64);
        if needed > available { Err(Error::NotEnoughMemory { needed, available }) } else { Ok(()) }
    }
}

impl Visitor for Run<'_> {
    type Output = Result<(Report, Vec<Vec<Value>>), Error>;

    fn visit<T: Element>(self) -> Self::Output {
        let Trial { proved, collective, group, in_place, duration } = self.trial;
        let inputs: Inputs<T> = match self.source {
            Source::Seed(seed) => {
                Inputs::random(self.collective, &self.seats, self.count, self.has_random_counts(), seed)?
            }
            Source::Given(arrays) => Inputs { buffers: json::read(arrays)?, count: self.count, send_counts: None },
        };
        let expected = match &inputs.send_counts {
            Some(counts) => interpret_v(proved, collective, group, &inputs.buffers, counts)?,
            None => interpret(proved, collective, group, &inputs.buffers)?,
        };

        let length =
            |seat: &Seat| if in_place { seat.larger_blocks() * self.count } else { expected[seat.position].len() };
        let mut buffers = self.seats.iter().map(|seat| zeros(length(seat))).collect::<Result<Vec<Vec<T>>, Error>>()?;
        let ranks = self.communicators.into_iter().zip(&self.seats).zip(&mut buffers);
        let players = ranks.map(|((communicator, &seat), buffer)| {
            Box::new(timing::Rank::new(communicator, seat, &inputs, buffer, in_place)) as Box<dyn Player>
        });
        let (time, calls) = timing::time(players.collect(), duration)?;

        let mut outputs: Vec<&[T]> = vec![];
        for ((seat, buffer), expected) in self.seats.iter().zip(&buffers).zip(&expected) {
            let start = if in_place { seat.in_place_starts(self.count).1 } else { 0 };
            let output = &buffer[start..][..expected.len()];
            compare(seat.position, output, expected, "the interpreter")?;
            outputs.push(output);
        }
        definition::check(self.collective, &self.seats, &inputs, &outputs)?;

        let report = Report { size: self.size, band: self.collective.band_for(self.size), time, calls };
        Ok((report, if matches!(self.source, Source::Given(_)) { json::write(&outputs) } else { vec![] }))
    }
}

fn free_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    // A control group's own figure counts its file cache as taken, though that would give way.
    let in_cgroup = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    (system.total_memory() > 0).then(|| system.available_memory().min(in_cgroup))
}

fn compare<T: Element>(position: usize, output: &[T], expected: &[T], judge: &'static str) -> Result<(), Error> {
    let differs = |&at: &usize| !matches!((output.get(at), expected.get(at)), (Some(&a), Some(&b)) if same_bits(a, b));
    let Some(element) = (0..output.len().max(expected.len())).find(differs) else { return Ok(()) };
    let describe = |elements: &[T]| elements.get(element).map_or("missing".into(), |&x| json::describe(x));
    Err(Error::Mismatch { position, element, got: describe(output), judge, expected: describe(expected) })
}
