//! Rewrites one step into the steps that relay its transfers.

use kanga_ir::{Buffer, Place, Rank, Run, Step, topology::Router};
use rustc_hash::FxHashMap;

use super::{
    congestion::Congestion,
    search::{Detour, Detours, Usable},
};
use crate::slow_routes::SlowRoutes;

pub struct Relay<'a> {
    usable: Usable<'a>,
    detours: Detours<'a>,
    /// These stay near, since a detour through another node would take the network after all.
    detours_round_slow_routes: Detours<'a>,
    first_free_temp: u32,
}

/// The budget ran out when `done` of `all` the relays had been made.
#[derive(Debug)]
pub struct OverBudget {
    pub done: usize,
    pub all: usize,
}

/// One source of one instruction.
#[derive(Clone, Copy)]
struct Read {
    source: Place,
    reader: Rank,
    instruction: usize,
}

impl<'a> Relay<'a> {
    /// It keeps clear of the temporaries that `steps` use.
    pub fn new<'s>(
        groups: &'a [Vec<Rank>],
        slow_routes: &'a SlowRoutes,
        steps: impl Iterator<Item = &'s Step>,
    ) -> Relay<'a> {
        let mut first_free_temp = 0;
        for instruction in steps.flat_map(Step::iter) {
            for place in instruction.from.iter().chain([&instruction.to]) {
                if let Some(temp) = place.buffer.temp_number() {
                    first_free_temp = first_free_temp.max(temp + 1);
                }
            }
        }
        let usable = Usable {
            slow_pairs: &slow_routes.pairs,
        };
        Relay {
            usable,
            detours: Detours::new(groups, usable),
            detours_round_slow_routes: Detours::new(&slow_routes.neighbourhoods, usable),
            first_free_temp,
        }
    }

    /// Returns the steps that take the place of `step`, or `None` if it needs no relay.
    ///
    /// The relays may pass through `budget` ranks in all. A transfer between ranks that nothing
    /// connects stays as it is, for the prover to refuse.
    pub fn apply(
        &mut self,
        router: &mut Router,
        step: &Step,
        mut budget: usize,
    ) -> Result<Option<Vec<Step>>, OverBudget> {
        let mut unrouted: Vec<Read> = remote_reads(step)
            .filter(|read| self.needs_a_relay(router, step, read))
            .collect();
        if unrouted.is_empty() {
            return Ok(None);
        }
        // A search starts at the source, so one search serves all its readers.
        unrouted.sort_by_key(|read| (read.source.rank, read.reader, read.instruction));

        let mut congestion = Congestion::default();
        for read in remote_reads(step) {
            let from = read.source.rank;
            if router.hop(from, read.reader).is_some() && !self.usable.is_slow(from, read.reader) {
                congestion.add_direct(router, from, read.reader);
            }
        }

        let mut copies = Copies::new(self.first_free_temp);
        let mut replacements = FxHashMap::default();
        let all = unrouted.len();
        for (done, read) in unrouted.into_iter().enumerate() {
            let chunks = step.get(read.instruction).chunks;
            let from = read.source.rank;
            let detours = if self.usable.is_slow(from, read.reader) {
                &mut self.detours_round_slow_routes
            } else {
                &mut self.detours
            };
            let vias = match detours.between(router, from, read.reader) {
                Detour::Through(vias) => &vias[..],
                Detour::ThroughOneOf(vias) => {
                    let has_the_data = |via| copies.made.contains_key(&(read.source, chunks, via));
                    &[congestion.choose(router, from, vias, read.reader, has_the_data)]
                }
            };
            budget = budget
                .checked_sub(vias.len())
                .ok_or(OverBudget { done, all })?;
            let last_copy = copies.carry(read.source, chunks, vias);
            replacements.insert((read.instruction, read.source), last_copy);
        }

        let mut last_step = Step::default();
        for (index, instruction) in step.iter().enumerate() {
            let replaced = |&source| *replacements.get(&(index, source)).unwrap_or(&source);
            let sources = instruction.from.iter().map(replaced);
            last_step.push(instruction.chunks, instruction.to, sources);
            if instruction.in_switch {
                last_step.mark_last_in_switch();
            }
        }
        copies.steps.push(last_step);
        Ok(Some(copies.steps))
    }

    /// What a switch sums or multicasts does not take the route between its ranks.
    fn needs_a_relay(&self, router: &mut Router, step: &Step, read: &Read) -> bool {
        if self.usable.is_slow(read.source.rank, read.reader) {
            return !step.get(read.instruction).in_switch;
        }
        !router.reaches(read.source.rank, read.reader)
    }
}

fn remote_reads(step: &Step) -> impl Iterator<Item = Read> {
    step.iter().enumerate().flat_map(|(index, instruction)| {
        instruction.remote_sources().map(move |source| Read {
            source,
            reader: instruction.to.rank,
            instruction: index,
        })
    })
}

/// The extra steps. Relays of the same data through the same rank share one copy.
struct Copies<'s> {
    steps: Vec<Step>,
    /// This is where some chunks of a place have been copied to, at each rank that has them.
    made: FxHashMap<(Place, &'s [Run], Rank), Place>,
    next_temps: FxHashMap<Rank, u32>,
    first_free_temp: u32,
}

impl<'s> Copies<'s> {
    fn new(first_free_temp: u32) -> Copies<'s> {
        Copies {
            steps: vec![],
            made: FxHashMap::default(),
            next_temps: FxHashMap::default(),
            first_free_temp,
        }
    }

    /// Copies the chunks one hop in each step, and returns where they end up.
    fn carry(&mut self, source: Place, chunks: &'s [Run], vias: &[Rank]) -> Place {
        if self.steps.len() < vias.len() {
            self.steps.resize_with(vias.len(), Step::default);
        }
        let mut held = source;
        for (&via, step) in vias.iter().zip(&mut self.steps) {
            held = *self.made.entry((held, chunks, via)).or_insert_with(|| {
                let temp = self.next_temps.entry(via).or_insert(self.first_free_temp);
                let copy = via.at(Buffer::temp(*temp));
                *temp += 1;
                step.push(chunks, copy, [held]);
                copy
            });
        }
        held
    }
}
