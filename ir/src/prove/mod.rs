//! The prover. It runs a schedule on symbols, exactly, and knows no algorithm.
//!
//! It shows that each output chunk holds each required contribution once, that nothing unwritten is read, that no slot
//! is written twice in a step, that every transfer has a route, and that all ranks fold a chunk in the same order.

mod blame;
mod context;
mod fault;
mod holdings;
mod replay;
mod shape;
mod trace;
mod trees;

use std::ops::Deref;

pub use fault::{Fault, Problem};

use crate::{Schedule, limits, topology::Router};

/// A schedule that is right. Only [`prove`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Proved(Schedule);

impl Deref for Proved {
    type Target = Schedule;

    fn deref(&self) -> &Schedule {
        &self.0
    }
}

pub fn prove(schedule: Schedule) -> Result<Proved, Fault> {
    prove_within(schedule, limits::SOURCES, &mut |_| {})
}

/// As [`prove`], with another limit on sources. `progress` gets the fraction done after each step.
pub fn prove_within(mut schedule: Schedule, max_sources: u64, progress: &mut dyn FnMut(f64)) -> Result<Proved, Fault> {
    for collective in &mut schedule.collectives {
        collective.pairs.sort_unstable_by_key(|&(sender, receiver)| (receiver, sender));
    }
    let sources = shape::check_file(&schedule, max_sources)?;
    let mut context = context::Context::new(schedule.ranks, schedule.topology.as_ref().map(Router::new), max_sources);
    let mut done = 0;
    for collective in &schedule.collectives {
        shape::check_collective(&schedule, collective).map_err(|cause| Fault::shape(Some(collective), cause))?;
        context.seat(collective)?;
        for band in &collective.bands {
            replay::replay(&mut context, collective, band, &mut |step| {
                done += step.source_count();
                progress(done as f64 / sources.max(1) as f64);
            })?;
        }
        context.unseat(collective);
    }
    Ok(Proved(schedule))
}
