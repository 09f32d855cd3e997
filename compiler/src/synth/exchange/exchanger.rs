//! Tries flows, numbers of chunks and lengths of step for one group, and keeps what they cost.

use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
};

use itertools::Itertools;
use kanga_ir::{
    ByProtocol, Collective, Protocol, Rank, Topology,
    cost::{Cost, Loads, Transfer},
    topology::Route,
    units::Bytes,
};
use rustc_hash::FxHashMap;
use strum::{EnumCount, VariantArray};

use super::{
    composer::Exchange,
    parcels::parcels,
    timetable::{Hop, timetable},
};
use crate::{
    flow::{self, Demand, Edge, Flow, Goal, Graph, Leg},
    synth::route_limits::PairRoute,
};

/// A schedule that has twice as many hops must be faster by this part.
const GAIN_PER_DOUBLING: f64 = 0.01;
/// It must also beat another algorithm by this factor.
const WORTHWHILE_GAIN: f64 = 1.005;
/// The flow is not balanced if its transfers take less than this part of the time.
const NEGLIGIBLE: f64 = 0.05;
const ROUNDS: [usize; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 512];
/// No more rounds are tried once the attempts for a size have scanned about this many parcels.
const BUDGET: usize = 8_000_000;
/// The busiest link should carry about one of these numbers of chunks in a step. Rounding costs less
/// with many, and the schedule is smaller with few.
const CHUNKS_PER_STEP: [f64; 3] = [1.0, 16.0, 128.0];
const MAX_CHUNKS: usize = 1024;
/// A schedule must serve any counts, so a block that is expected to be empty needs a path too. It is
/// planned as this part of an equal block.
const LEAST_WEIGHT: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExchangeAttempt {
    paths: Paths,
    chunks: usize,
    rounds: usize,
}

/// How far out of its way data may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumCount, VariantArray)]
enum Paths {
    Shortest,
    /// A detour must gain much.
    Short,
    Any,
}

impl Paths {
    fn goal(self) -> Goal {
        let (toll, enough_seconds) = match self {
            Paths::Shortest => (0.0, f64::INFINITY),
            Paths::Short => (0.5, 0.0),
            Paths::Any => (0.01, 0.0),
        };
        Goal {
            toll,
            enough_seconds,
        }
    }
}

pub struct Exchanger {
    topology: Topology,
    graph: Rc<Graph>,
    /// There is one for each edge of the graph.
    routes: Vec<Route>,
    demands: Rc<[Demand]>,
    flows: [OnceCell<Flow>; Paths::COUNT],
    outcomes: RefCell<FxHashMap<ExchangeAttempt, Outcome>>,
}

#[derive(Clone, Copy, Default)]
struct Outcome {
    cost: ByProtocol<Cost>,
    steps: usize,
    hops: usize,
}

impl Outcome {
    /// It takes the protocol that suits this size best.
    fn seconds(&self, bytes: f64) -> f64 {
        let times = self.cost.values().map(|cost| cost.seconds(bytes));
        times.fold(f64::INFINITY, f64::min)
    }

    /// Attempts are compared by their times multiplied by this.
    fn handicap(&self) -> f64 {
        1.0 + GAIN_PER_DOUBLING * (self.hops.max(1) as f64).log2()
    }

    /// Each step scans the parcels that have not arrived.
    fn work(&self) -> usize {
        self.hops * self.steps / 2
    }
}

/// The attempts on one flow. It has the least figures among the latest of them, since those with more
/// rounds will have no less.
struct Series {
    paths: Paths,
    latency: f64,
    handicap: f64,
}

impl Exchanger {
    /// The `routes` must lead from each sender to its receivers, in a group of `p`.
    pub fn new(
        topology: &Topology,
        p: usize,
        routes: &[&PairRoute],
        collective: &Collective,
    ) -> Exchanger {
        let mut demands = flow::demands(collective, p);
        for demand in &mut demands {
            demand.amount = demand.amount.max(LEAST_WEIGHT / p as f64);
        }
        Exchanger {
            topology: topology.clone(),
            graph: Rc::new(graph_of(p, routes)),
            routes: routes.iter().map(|it| it.route.clone()).collect(),
            demands: demands.into(),
            flows: Default::default(),
            outcomes: RefCell::default(),
        }
    }

    /// Returns the fastest attempt at `size` and its time, if that is less than `seconds_to_beat`.
    pub fn best(&self, size: Bytes, seconds_to_beat: f64) -> Option<(ExchangeAttempt, f64)> {
        let bytes = size.0 as f64;
        let goal = seconds_to_beat / WORTHWHILE_GAIN;
        let mut best = None;
        let mut best_score = f64::INFINITY;
        let mut work = 0;
        let mut all_series = self.series_worth_trying(bytes, goal);
        for rounds in ROUNDS {
            for series in &mut all_series {
                let least_seconds = series.latency + self.flow(series.paths).seconds * bytes;
                if least_seconds >= goal || least_seconds * series.handicap >= best_score {
                    continue;
                }
                series.latency = f64::INFINITY;
                series.handicap = f64::INFINITY;
                for attempt in self.attempts(series.paths, rounds) {
                    let outcome = self.outcome(attempt);
                    let seconds = outcome.seconds(bytes);
                    if seconds < goal && seconds * outcome.handicap() < best_score {
                        best = Some((attempt, seconds));
                        best_score = seconds * outcome.handicap();
                    }
                    series.latency = series.latency.min(outcome.seconds(0.0));
                    series.handicap = series.handicap.min(outcome.handicap());
                    work += outcome.work();
                }
            }
            if work > BUDGET {
                break;
            }
        }
        best
    }

    /// Balancing a flow takes the most time, and it can shorten only the transfers.
    fn series_worth_trying(&self, bytes: f64, goal: f64) -> Vec<Series> {
        let transfer_seconds = self.flow(Paths::Shortest).seconds * bytes;
        let is_negligible = goal.is_finite() && transfer_seconds < NEGLIGIBLE * goal;
        let paths = if is_negligible {
            &[Paths::Shortest]
        } else {
            Paths::VARIANTS
        };
        let start = |&paths| Series {
            paths,
            latency: 0.0,
            handicap: 1.0,
        };
        paths.iter().map(start).collect()
    }

    pub fn composer(&self, attempt: ExchangeAttempt) -> Exchange {
        Exchange {
            graph: self.graph.clone(),
            demands: self.demands.clone(),
            chunks: attempt.chunks,
            steps: self.steps(attempt),
        }
    }

    fn flow(&self, paths: Paths) -> &Flow {
        self.flows[paths as usize].get_or_init(|| {
            let flow = flow::balance(&self.graph, &self.demands, paths.goal());
            flow.expect("the members of a group can reach each other")
        })
    }

    fn attempts(&self, paths: Paths, rounds: usize) -> impl Iterator<Item = ExchangeAttempt> {
        let blocks = self.blocks_on_the_busiest_link(self.flow(paths));
        let attempt = |chunks_per_step: f64| {
            let chunks = (chunks_per_step * rounds as f64 / blocks).ceil() as usize;
            ExchangeAttempt {
                paths,
                chunks: chunks.min(MAX_CHUNKS).next_power_of_two(),
                rounds,
            }
        };
        CHUNKS_PER_STEP.map(attempt).into_iter().dedup()
    }

    /// Of the links that are nearly the busiest, it takes the middle one by its number of blocks.
    fn blocks_on_the_busiest_link(&self, flow: &Flow) -> f64 {
        const NEARLY: f64 = 0.9;
        let mut seconds = vec![0.0; self.graph.link_count];
        let mut blocks = vec![0.0; self.graph.link_count];
        for (demand, paths) in self.demands.iter().zip(&flow.paths) {
            for path in paths {
                for leg in self.graph.legs(&path.edges) {
                    seconds[leg.link] += path.amount * leg.seconds;
                    blocks[leg.link] += path.amount / demand.amount;
                }
            }
        }
        let mut seconds = seconds.into_iter();
        blocks.retain(|_| seconds.next().is_some_and(|it| it >= NEARLY * flow.seconds));
        blocks.sort_by(f64::total_cmp);
        blocks.get(blocks.len() / 2).copied().unwrap_or(1.0)
    }

    fn steps(&self, attempt: ExchangeAttempt) -> Vec<Vec<Hop>> {
        let flow = self.flow(attempt.paths);
        let parcels = parcels(&self.graph, &self.demands, flow, attempt.chunks);
        timetable(&self.graph, &self.demands, parcels, attempt.rounds)
    }

    fn outcome(&self, attempt: ExchangeAttempt) -> Outcome {
        let mut outcomes = self.outcomes.borrow_mut();
        *outcomes
            .entry(attempt)
            .or_insert_with(|| self.make(attempt))
    }

    fn make(&self, attempt: ExchangeAttempt) -> Outcome {
        let mut outcome = Outcome::default();
        for hops in self.steps(attempt) {
            outcome.steps += 1;
            outcome.hops += hops.len();
            let mut loads = Loads::default();
            for hops in hops.chunk_by(|a, b| a.message == b.message) {
                let edge = hops[0].message.edge;
                // The ranks only tell senders apart, so the positions will do.
                let transfer = Transfer {
                    from: Rank(self.graph.edges[edge].from as u32),
                    to: Rank(self.graph.edges[edge].to as u32),
                    share: hops.iter().map(|hop| hop.amount).sum(),
                };
                loads.add(&self.topology, transfer, &self.routes[edge]);
            }
            for &protocol in Protocol::VARIANTS {
                outcome.cost[protocol] += loads.cost(&self.topology, protocol);
            }
        }
        outcome
    }
}

fn graph_of(p: usize, routes: &[&PairRoute]) -> Graph {
    let mut link_indices = FxHashMap::default();
    let mut edges = vec![];
    for &&PairRoute {
        from,
        to,
        ref route,
    } in routes
    {
        let legs = route.legs.iter().map(|leg| {
            let next_index = link_indices.len();
            Leg {
                link: *link_indices.entry(leg.link).or_insert(next_index),
                seconds: leg.share / leg.bandwidth,
            }
        });
        let legs = legs.collect();
        edges.push(Edge { from, to, legs });
    }
    Graph::new(p, link_indices.len(), edges)
}
