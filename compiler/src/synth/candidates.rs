//! The attempts that a synthesis could make, and what each promises.
//!
//! The formulas here only order and prune the search. What an attempt gives is priced by the time model.

use itertools::{Itertools, iproduct};
use kanga_ir::{ByProtocol, Protocol, cost::Cost};

use super::{attempt::SpreadAttempt, graph::Graph};

/// One attempt makes at most this many transfers, unless even one chunk to a block takes more.
const MAX_TRANSFERS: usize = 300_000;
const MAX_CHUNKS_IN_ALL: usize = 8192;
/// This limits the [`work`] of an attempt with more than one chunk to a block.
const MAX_WORK: f64 = 4e7;
const CHUNK_COUNTS: [usize; 19] = [
    1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 2048,
];
const ROUNDS: [u32; 14] = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 32, 64, 256];
/// A large group can afford few attempts over all sizes.
const ROUNDS_OF_A_LARGE_GROUP: [u32; 3] = [1, 4, 16];
/// This many of the links' different bandwidths are tried as the reference.
const REFERENCE_COUNT: usize = 6;
/// With up to this many members, steps of unequal length are tried too.
const SMALL_GROUP: usize = 16;

/// An attempt, with what it promises at one size.
pub struct Candidate {
    pub attempt: SpreadAttempt,
    /// It cannot be faster than this.
    pub least_seconds: f64,
    pub guess: f64,
    pub work: f64,
}

/// An attempt, with what it promises for one half of the collective at any size.
struct Promise {
    attempt: SpreadAttempt,
    fewest_steps: f64,
    /// This is a guess at the seconds that its transfers take, for each byte of a block.
    per_byte: f64,
}

pub struct Candidates {
    bounds: LowerBounds,
    promises: Vec<Promise>,
    /// The whole collective takes about this many times as long as its harder half.
    halves: f64,
    least_latency: f64,
    /// This is the cost of a step over all edges, with `per_byte` as a factor on that of `simple`.
    full_step: ByProtocol<Cost>,
}

impl Candidates {
    pub fn new(graphs: &[Graph], origins: &[usize]) -> Candidates {
        // With one-way links, one half of an all-reduce can be far harder than the other.
        let mut graph = &graphs[0];
        let mut bounds = LowerBounds::new(graph, origins);
        let mut per_byte = bounds.per_byte;
        for other_graph in &graphs[1..] {
            let other = LowerBounds::new(other_graph, origins);
            per_byte += other.per_byte;
            if other.per_byte > bounds.per_byte * (1.0 + 1e-9) {
                graph = other_graph;
                bounds = other;
            }
        }
        let bandwidths = graph
            .bandwidths
            .iter()
            .map(|&it| (it.round() as u64).max(1));
        let bandwidths = bandwidths.sorted().dedup().collect_vec();

        let mut promises = floods(&bounds);
        promises.extend(even_attempts(graph, origins, &bounds, &bandwidths));
        if graph.members() <= SMALL_GROUP && origins.len() > 1 {
            promises.extend(uneven_attempts(&bounds, bandwidths[0]));
        }

        let full_step = graph.cost_of_step(graph.edges.iter().map(|edge| (edge, 1)));
        let relative =
            |protocol| full_step[protocol].on_part(1.0 / full_step[Protocol::Simple].per_byte);
        Candidates {
            halves: per_byte / bounds.per_byte,
            bounds,
            promises,
            least_latency: graph.least_latency(),
            full_step: ByProtocol::from_fn(relative),
        }
    }

    /// No attempt can be faster than this.
    pub fn least_seconds(&self, block_bytes: f64) -> f64 {
        self.least_seconds_in(self.bounds.depth, block_bytes)
    }

    fn least_seconds_in(&self, steps: f64, block_bytes: f64) -> f64 {
        self.halves * (steps * self.least_latency + self.bounds.per_byte * block_bytes)
    }

    fn guess(&self, promise: &Promise, block_bytes: f64) -> f64 {
        let seconds = |step: &Cost| {
            let cost = Cost {
                latency: self.halves * promise.fewest_steps * step.latency,
                per_byte: self.halves * promise.per_byte * step.per_byte,
                ramp: step.ramp,
            };
            cost.seconds(block_bytes)
        };
        self.full_step
            .values()
            .map(seconds)
            .fold(f64::INFINITY, f64::min)
    }

    /// The most promising come first. Of those that promise much the same, the least work does.
    pub fn ranked(&self, block_bytes: f64) -> Vec<Candidate> {
        let candidate = |promise: &Promise| {
            let steps = promise.fewest_steps;
            let transfers = self.bounds.transfers_per_chunk * promise.attempt.chunks;
            Candidate {
                attempt: promise.attempt.clone(),
                least_seconds: self.least_seconds_in(steps, block_bytes),
                guess: self.guess(promise, block_bytes),
                work: self.halves * work(transfers, steps),
            }
        };
        let score = |it: &Candidate| it.guess * (1.0 + 0.001 * it.work.ln());
        let candidates = self.promises.iter().map(candidate);
        candidates
            .sorted_by(|a, b| score(a).total_cmp(&score(b)))
            .collect()
    }
}

/// What holds for every attempt on one half of the collective.
struct LowerBounds {
    cuts: Vec<Cut>,
    blocks: usize,
    /// An attempt makes this many transfers for each chunk that a block has.
    transfers_per_chunk: usize,
    /// Some chunk must cross this many edges.
    depth: f64,
    /// The narrowest cut takes this many seconds for each byte of a block.
    per_byte: f64,
}

/// The links into a member or a region, and how many blocks must cross them.
struct Cut {
    links: Vec<usize>,
    blocks: f64,
}

impl LowerBounds {
    fn new(graph: &Graph, origins: &[usize]) -> LowerBounds {
        const DEPTH_SAMPLES: usize = 64;
        let members = (0..graph.members()).map(|member| vec![member]);
        let mut cuts = vec![];
        for inside in members.chain(graph.regions.iter().cloned()) {
            let outside = origins
                .iter()
                .filter(|it| inside.binary_search(it).is_err());
            let blocks = outside.count() as f64;
            if blocks > 0.0 {
                let links = graph.cut_links(&inside);
                cuts.push(Cut { links, blocks });
            }
        }
        let sampled_origins = origins
            .iter()
            .step_by(origins.len().div_ceil(DEPTH_SAMPLES));
        LowerBounds {
            per_byte: slowest_cut(&cuts, &graph.bandwidths),
            cuts,
            blocks: origins.len(),
            transfers_per_chunk: graph.members() * origins.len(),
            depth: graph.depth(sampled_origins.copied()) as f64,
        }
    }

    fn chunk_counts(&self) -> impl Iterator<Item = usize> {
        CHUNK_COUNTS.into_iter().filter(|&chunks| {
            let is_affordable = chunks * self.transfers_per_chunk <= MAX_TRANSFERS
                && chunks * self.blocks <= MAX_CHUNKS_IN_ALL;
            chunks == 1 || is_affordable
        })
    }
}

/// Returns how long the slowest cut takes to pass its blocks, if each link passes them at its `rate`.
fn slowest_cut(cuts: &[Cut], rates: &[f64]) -> f64 {
    let time = |cut: &Cut| cut.blocks / cut.links.iter().map(|&link| rates[link]).sum::<f64>();
    cuts.iter().map(time).fold(0.0, f64::max)
}

fn floods(bounds: &LowerBounds) -> Vec<Promise> {
    let promise = |chunks: usize| Promise {
        attempt: SpreadAttempt::flood(chunks),
        fewest_steps: bounds.depth,
        per_byte: bounds.per_byte * (1.5 + 0.5 / chunks as f64),
    };
    bounds.chunk_counts().take(4).map(promise).collect()
}

fn even_attempts(
    graph: &Graph,
    origins: &[usize],
    bounds: &LowerBounds,
    bandwidths: &[u64],
) -> Vec<Promise> {
    let all_rounds = if bounds.transfers_per_chunk > MAX_TRANSFERS {
        &ROUNDS_OF_A_LARGE_GROUP[..]
    } else {
        &ROUNDS
    };
    let references = bandwidths
        .iter()
        .step_by(bandwidths.len().div_ceil(REFERENCE_COUNT));
    // Links idle while the first chunks spread and while the last ones do, above all from one root.
    let idle_steps = bounds.depth * if bounds.blocks == 1 { 1.0 } else { 0.3 };

    let mut promises = vec![];
    let mut known_budgets = vec![];
    for (&reference, &rounds) in references.cartesian_product(all_rounds) {
        let budgets = SpreadAttempt::even(1, reference, rounds).budgets(&graph.bandwidths, 0);
        let steps_per_chunk = slowest_cut(&bounds.cuts, &budgets);
        if !steps_per_chunk.is_finite() || known_budgets.contains(&budgets) {
            continue;
        }
        // The cuts do not show every slow link that is needed, and a failed attempt wastes the budget.
        if !graph.can_spread_within(&budgets, origins) {
            continue;
        }
        let busy_steps = steps_per_chunk * (1.0 + collision_loss(graph, &budgets));
        let step_length = f64::from(rounds) / reference as f64;
        known_budgets.push(budgets);

        for chunks in bounds.chunk_counts() {
            let steps = steps_per_chunk * chunks as f64;
            // Too few steps are a flood, and more than this many gain under a third of a percent.
            let is_useful = (0.5..=100.0).contains(&(steps / bounds.depth));
            let is_affordable = work(bounds.transfers_per_chunk * chunks, steps) <= MAX_WORK;
            if chunks == 1 || (is_useful && is_affordable) {
                promises.push(Promise {
                    attempt: SpreadAttempt::even(chunks, reference, rounds),
                    fewest_steps: (steps - 1e-6).ceil().max(bounds.depth),
                    per_byte: (busy_steps + idle_steps / chunks as f64) * step_length,
                });
            }
        }
    }
    promises
}

/// Returns the part of the time that is lost on a plain switch, where a member can find the ports of
/// all its senders taken.
fn collision_loss(graph: &Graph, budgets: &[f64]) -> f64 {
    match graph.cut_links(&[0])[..] {
        [port] if graph.incoming[0].len() > 1 => 0.2 / budgets[port].max(1.0),
        _ => 0.0,
    }
}

/// In every step each member weighs the chunks that it lacks. Placing one costs about as much as
/// thirty steps of that.
fn work(transfers: usize, steps: f64) -> f64 {
    transfers as f64 * (steps + 30.0)
}

/// Returns every way to deal the fewest possible rounds, or one more, over the fewest steps, or one
/// more. Few of them work out, and those that do are Pareto-optimal in the sense of SCCL.
fn uneven_attempts(bounds: &LowerBounds, reference_bandwidth: u64) -> Vec<Promise> {
    const MAX_STEPS: usize = 4;
    const MAX_ROUNDS: u32 = 12;
    const SEEDS: u32 = 4;
    let reference = reference_bandwidth as f64;
    let depth = bounds.depth as usize;
    let step_counts = depth..=MAX_STEPS.min(depth + 1);

    let mut promises = vec![];
    for (chunks, steps, extra) in iproduct!([1, 2, 3, 4, 6, 8], step_counts, 0..2) {
        let fewest_rounds = (bounds.per_byte * reference * chunks as f64 - 1e-6).ceil() as u32;
        let all_rounds = fewest_rounds + extra;
        if all_rounds > MAX_ROUNDS {
            continue;
        }
        for (cuts, seed) in iproduct!((1..all_rounds).combinations(steps.max(1) - 1), 0..SEEDS) {
            let ends = [0].into_iter().chain(cuts).chain([all_rounds]);
            let attempt = SpreadAttempt {
                chunks,
                reference_bandwidth,
                rounds: ends
                    .tuple_windows()
                    .map(|(start, end)| end - start)
                    .collect(),
                seed,
            };
            promises.push(Promise {
                attempt,
                fewest_steps: steps as f64,
                per_byte: f64::from(all_rounds) / reference / chunks as f64,
            });
        }
    }
    promises
}
