//! Makes attempts at spreading chunks in one group, and keeps what they gave.

use std::{cell::RefCell, iter, rc::Rc};

use itertools::Itertools;
use kanga_ir::{Collective, Kind, Protocol, Rank, cost::Cost, units::Bytes};
use rustc_hash::FxHashMap;
use strum::VariantArray;

use super::{
    attempt::SpreadAttempt,
    candidates::Candidates,
    composer::Synthesised,
    graph::Graph,
    regions::find_regions,
    route_limits::PairRoute,
    spread::{Spread, spread},
};
use crate::machine::Machine;

/// Once two attempts have been made for a size, no more are begun after this much work.
const BUDGET: f64 = 3e7;
/// An attempt whose guess is this much worse than the best time so far is not worth making.
const HOPELESS: f64 = 1.1;
/// A guess is rough, so the first little work is spent more freely.
const HOPELESS_IF_CHEAP: f64 = 1.5;
const CHEAP_WORK: f64 = BUDGET / 100.0;
/// Only cheap attempts go on once the best time is this near to the lower bound.
const NEAR_ENOUGH: f64 = 1.006;

pub struct Spreader {
    /// Each block starts at one of these members.
    origins: Vec<usize>,
    /// There is one for each half of the collective, in their order.
    graphs: Vec<Graph>,
    candidates: Candidates,
    results: RefCell<FxHashMap<SpreadAttempt, Option<Rc<[Spread]>>>>,
}

impl Spreader {
    pub fn new(
        machine: &mut Machine,
        members: &[Rank],
        routes: &[&PairRoute],
        collective: &Collective,
    ) -> Spreader {
        let mut graph = |is_reversed| {
            let mut graph = Graph::new(machine.topology, members, routes, is_reversed);
            find_regions(&mut graph, machine, members, is_reversed);
            graph
        };
        let mut graphs = vec![];
        if collective.kind.reduces() {
            graphs.push(graph(true));
        }
        if !matches!(collective.kind, Kind::ReduceScatter | Kind::Reduce) {
            graphs.push(graph(false));
        }
        let origins = match collective.kind {
            Kind::Broadcast | Kind::Reduce => vec![collective.root],
            _ => (0..members.len()).collect(),
        };
        Spreader {
            candidates: Candidates::new(&graphs, &origins),
            origins,
            graphs,
            results: RefCell::default(),
        }
    }

    /// Returns the fastest attempt at `size` and its time, if that is less than `seconds_to_beat`.
    /// It spends only this `effort`, as a part of its usual budget.
    pub fn best(
        &self,
        size: Bytes,
        seconds_to_beat: f64,
        effort: f64,
    ) -> Option<(SpreadAttempt, f64)> {
        let block_bytes = size.0 as f64 / self.origins.len() as f64;
        let lower_bound = self.candidates.least_seconds(block_bytes);
        let mut best = None;
        let mut best_seconds = seconds_to_beat;
        let mut work = 0.0;
        let mut has_stopped = false;
        for (number, candidate) in self.candidates.ranked(block_bytes).into_iter().enumerate() {
            let is_cheap = work + candidate.work < CHEAP_WORK;
            let hopeless = if is_cheap {
                HOPELESS_IF_CHEAP
            } else {
                HOPELESS
            };
            let looks_hopeless = candidate.guess > hopeless * best_seconds;
            let is_near_enough = work > BUDGET / 30.0 && best_seconds <= NEAR_ENOUGH * lower_bound;
            let is_over_budget = number >= 2 && work > effort * BUDGET && best_seconds.is_finite();
            has_stopped |= is_over_budget || (best.is_some() && (is_near_enough || looks_hopeless));
            // The guesses of other attempts can be far too hopeful, and only a flood is sure of its steps.
            let is_a_cheap_flood = candidate.attempt.is_a_flood() && candidate.work < CHEAP_WORK;
            if has_stopped && !is_a_cheap_flood {
                continue;
            }
            work += candidate.work;
            let is_dear = candidate.work > 3.0 * effort * BUDGET;
            if candidate.least_seconds >= best_seconds || (is_dear && looks_hopeless) {
                continue;
            }
            let Some(spreads) = self.make(&candidate.attempt) else {
                continue;
            };
            let seconds = least_seconds(&spreads, block_bytes / candidate.attempt.chunks as f64);
            if seconds < best_seconds * (1.0 - 1e-9) {
                best = Some((candidate.attempt, seconds));
                best_seconds = seconds;
            }
        }
        best
    }

    /// An attempt that suits another group may not work for this one, which then floods.
    pub fn composer(&self, attempt: &SpreadAttempt) -> Synthesised {
        let flood = || self.make(&SpreadAttempt::flood(attempt.chunks));
        let spreads = self.make(attempt).or_else(flood);
        Synthesised {
            ranks: self.graphs[0].members(),
            chunks: attempt.chunks,
            spreads: spreads.expect("a flood reaches all of a connected group"),
        }
    }

    fn make(&self, attempt: &SpreadAttempt) -> Option<Rc<[Spread]>> {
        let make = || {
            let of_block = |&origin| iter::repeat_n(origin, attempt.chunks);
            let chunk_origins = self.origins.iter().flat_map(of_block).collect_vec();
            let graphs = self.graphs.iter();
            graphs
                .map(|graph| spread(graph, &chunk_origins, attempt))
                .collect()
        };
        let mut results = self.results.borrow_mut();
        results.entry(attempt.clone()).or_insert_with(make).clone()
    }
}

/// Returns the time of all halves, under the protocol that suits this size of chunk best.
fn least_seconds(spreads: &[Spread], chunk_bytes: f64) -> f64 {
    let seconds = |&protocol: &Protocol| {
        let cost: Cost = spreads.iter().map(|spread| spread.cost[protocol]).sum();
        cost.seconds(chunk_bytes)
    };
    Protocol::VARIANTS
        .iter()
        .map(seconds)
        .fold(f64::INFINITY, f64::min)
}
