//! A recipe with all its stages, and then with its slices too.

use std::rc::Rc;

use kanga_ir::{
    Collective, Kind, Protocol, Topology,
    cost::{CallTime, Cost},
    limits,
    units::Bytes,
};

use super::stage::{ChunkCount, Stage};
use crate::{
    Algorithm, Policy, Request,
    algorithms::spec::Pipelining,
    outline::{Phase, Recipe, Split},
    sketch::{Messages, Pipeline, Slicing, Track},
};

/// Slices that kanga chooses keep a band within this many instructions.
const MAX_INSTRUCTIONS: f64 = 2e6;
/// They also keep its proof within this many visits to sources.
const MAX_VISITS: f64 = 2e7;
/// A range of sizes has several bands, so each gets fewer.
const MAX_VISITS_IN_A_RANGE: f64 = 2.5e6;

/// A stage in its place on a track.
pub struct PlacedStage<'a> {
    pub stage: Rc<Stage<'a>>,
    /// The stage works on its track's data divided by this.
    pub divisor: usize,
}

/// A recipe that has been fitted to its groups. It serves any size and any number of slices.
pub struct Plan<'a> {
    pub recipe: Recipe,
    pub tracks: Vec<Vec<PlacedStage<'a>>>,
    pub pipeline: Pipeline<'a>,
    /// It has these if the target must move some of its data as messages between kernels.
    pub messages: Option<Messages>,
    /// A block needs this many chunks for each track and each unit of a slice.
    pub(super) chunks_per_unit: ChunkCount,
    most_slices: usize,
    staggers: Vec<usize>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        topology: &'a Topology,
        request: &Request,
        recipe: Recipe,
        tracks: Vec<Vec<PlacedStage<'a>>>,
    ) -> Plan<'a> {
        let collective = &request.collective;
        let chunks_per_unit = chunks_per_unit(collective, &recipe.tracks[0], &tracks);
        let is_pipelined = match recipe.algorithm.spec().pipelining {
            Pipelining::Never => false,
            Pipelining::WithARoot => collective.kind.has_root(),
            Pipelining::ByStep | Pipelining::ByStage => true,
        };
        let most_slices = if is_pipelined {
            most_slices(collective, &tracks, chunks_per_unit.count)
        } else {
            1
        };

        let profiles = |track: &Vec<PlacedStage>| -> Track {
            let part = |placed: &PlacedStage| 1.0 / (placed.divisor * tracks.len()) as f64;
            let stages = track.iter();
            stages
                .map(|it| (it.stage.profile.clone(), part(it)))
                .collect()
        };
        let profiles: Vec<Track> = tracks.iter().map(profiles).collect();
        Plan {
            messages: Messages::new(topology, request, &profiles),
            pipeline: Pipeline::new(topology, profiles),
            staggers: staggers(collective.kind, &tracks[0]),
            recipe,
            tracks,
            chunks_per_unit,
            most_slices,
        }
    }

    pub fn stages(&self) -> impl Iterator<Item = &Stage<'a>> {
        self.tracks.iter().flatten().map(|placed| &*placed.stage)
    }
}

fn chunks_per_unit(
    collective: &Collective,
    phases: &[Phase],
    tracks: &[Vec<PlacedStage>],
) -> ChunkCount {
    // `planned` scatters an all-reduce's one block into shards, each of which a stage cuts further.
    let scatters = phases
        .iter()
        .filter(|phase| collective.kind == Kind::AllReduce && phase.kind == Kind::ReduceScatter);
    let digits = scatters.filter_map(Phase::digit);
    let shards: u64 = digits.map(|digit| digit.extent as u64).product();
    let per_shard = ChunkCount::for_all(tracks.iter().flatten().map(|it| it.stage.chunks));
    ChunkCount {
        count: shards * per_shard.count,
        ..per_shard
    }
}

/// Slices multiply the instructions, the work of the proof and the chunks, and each has a limit.
fn most_slices(
    collective: &Collective,
    tracks: &[Vec<PlacedStage>],
    chunks_per_unit: u64,
) -> usize {
    let stages = || tracks.iter().flatten();
    let instructions: f64 = stages().map(|it| it.stage.profile.instructions).sum();

    // A stage that moves many blocks as one has that many ranges in a source, and a proof may have to
    // visit each.
    let blocks = match collective.kind {
        Kind::AllReduce => 1,
        _ => collective.groups.iter().map(Vec::len).max().unwrap_or(1),
    };
    let visits_of = |PlacedStage { stage, divisor }: &PlacedStage| {
        if collective.kind.is_pairwise() {
            // Each block moves at most once in a step.
            let blocks_of = |group: &Vec<_>| collective.kind.blocks(group.len()) as f64;
            let all_blocks: f64 = collective.groups.iter().map(blocks_of).sum();
            return all_blocks * stage.profile.steps() as f64;
        }
        if stage.composers.iter().all(|it| it.has_nested_sets()) {
            return stage.profile.sources;
        }
        let divisor = *divisor * stage.groups.classes[0].divisor as usize;
        let blocks_per_source = blocks / divisor / stage.profile.steps().max(1);
        stage.profile.sources * blocks_per_source.max(1) as f64
    };
    let visits: f64 = stages().map(visits_of).sum();

    let is_staged = tracks[0].len() > 1;
    let units_per_slice = if is_staged { Slicing::WIDEST } else { 1 };
    let chunks = chunks_per_unit as f64 * (units_per_slice * tracks.len()) as f64;
    affordable_slices(collective, instructions, visits, chunks)
}

/// Returns how many slices stay within the limits, if each has so many instructions, visits to
/// sources and chunks.
pub fn affordable_slices(
    collective: &Collective,
    instructions: f64,
    visits: f64,
    chunks: f64,
) -> usize {
    let has_one_size = collective.sizes.is_some_and(|sizes| sizes.min == sizes.max);
    let max_visits = if has_one_size {
        MAX_VISITS
    } else {
        MAX_VISITS_IN_A_RANGE
    };
    let most = (MAX_INSTRUCTIONS / instructions)
        .min(max_visits / visits)
        .min(limits::CHUNKS_PER_BLOCK as f64 / chunks);
    (most as usize).max(1)
}

/// Returns after how many steps a slice may follow the one before it.
///
/// One choice is the stage that moves the most, which is the one on the whole data. It needs few
/// slices. The other is a single step, which also overlaps stages whose steps are unequal.
fn staggers(kind: Kind, track: &[PlacedStage]) -> Vec<usize> {
    let index = match kind {
        Kind::AllGather => track.len() - 1,
        _ => 0,
    };
    let heaviest = &track[index].stage;
    let phase = heaviest.key.phase;
    let steps = heaviest.profile.steps();
    let is_by_step = phase.algorithm.spec().pipelining == Pipelining::ByStep;
    match phase.split {
        _ if steps <= 1 || is_by_step => vec![1],
        Split::Whole => vec![1],
        Split::Digit(_) => vec![steps],
        Split::Nested(_) => vec![steps, 1],
    }
}

/// Whether it is faster by more than rounding could explain.
pub fn is_faster(seconds: f64, than: f64) -> bool {
    seconds < than * (1.0 - 1e-6)
}

/// All that decides a band's schedule.
#[derive(Clone)]
pub struct Choice<'a> {
    pub plan: Rc<Plan<'a>>,
    pub protocol: Protocol,
    pub slicing: Slicing,
    cost: Cost,
    time: CallTime,
}

impl<'a> Choice<'a> {
    /// It takes the protocol and the number of slices that serve `size` best, unless the policy
    /// gives them.
    pub(super) fn new(
        topology: &Topology,
        plan: Rc<Plan<'a>>,
        policy: &Policy,
        size: Bytes,
    ) -> Choice<'a> {
        let under = |protocol| Choice::under(topology, plan.clone(), protocol, policy.slices, size);
        if let Some(protocol) = policy.protocol {
            return under(protocol);
        }
        let mut best = under(Protocol::Simple);
        for protocol in [Protocol::Ll128, Protocol::Ll] {
            if plan.pipeline.offers(protocol) {
                let other = under(protocol);
                // The launch may hide the difference, so the steps alone are compared.
                if other.steps_seconds(size) < best.steps_seconds(size) {
                    best = other;
                }
            }
        }
        best
    }

    fn under(
        topology: &Topology,
        plan: Rc<Plan<'a>>,
        protocol: Protocol,
        slices: Option<usize>,
        size: Bytes,
    ) -> Choice<'a> {
        let time = |cost, slicing| {
            let time = CallTime::new(topology, cost);
            let Some(messages) = &plan.messages else {
                return time;
            };
            let under_simple = plan.pipeline.cost(slicing, Protocol::Simple);
            time.in_rounds(messages.rounds(slicing, protocol, under_simple))
        };
        let seconds = |(cost, slicing): (Cost, Slicing)| match plan.messages {
            Some(_) => time(cost, slicing).seconds(size),
            None => cost.seconds(size.0 as f64),
        };
        let with_stagger = |&stagger: &usize| {
            let priced = |slices| plan.pipeline.cheapest(slices, stagger, protocol);
            let fewest = || Slicing::fewest_slices(plan.most_slices, |it| seconds(priced(it)));
            priced(slices.unwrap_or_else(fewest))
        };
        let options = plan.staggers.iter().map(with_stagger);
        let best = options.reduce(|best, next| {
            let is_worthwhile = Slicing::WORTHWHILE_GAIN * seconds(next) < seconds(best);
            if is_worthwhile { next } else { best }
        });
        let (cost, slicing) = best.expect("a plan has a stagger");
        Choice {
            time: time(cost, slicing),
            plan,
            protocol,
            slicing,
            cost,
        }
    }

    fn steps_seconds(&self, size: Bytes) -> f64 {
        match self.plan.messages {
            Some(_) => self.seconds(size),
            None => self.cost.seconds(size.0 as f64),
        }
    }

    /// Returns the kernels and groups of messages that one rank enqueues for a call.
    pub fn launches(&self, size: Bytes) -> u64 {
        self.time.launches(size)
    }

    pub fn algorithm(&self) -> Algorithm {
        self.plan.recipe.algorithm
    }

    pub fn seconds(&self, size: Bytes) -> f64 {
        self.time.seconds(size)
    }

    pub fn steps(&self) -> usize {
        self.plan.pipeline.steps(self.slicing)
    }

    pub fn channels(&self) -> usize {
        self.plan.stages().map(Stage::channels).max().unwrap_or(1)
    }

    /// Returns the number of chunks in each block.
    pub fn chunks(&self) -> u64 {
        let units = self.plan.tracks.len() * self.slicing.units();
        self.plan.chunks_per_unit.count * units as u64
    }

    pub fn instructions(&self) -> f64 {
        let of_slice: f64 = self.plan.stages().map(|it| it.profile.instructions).sum();
        of_slice * self.slicing.slices as f64
    }

    pub fn sources(&self) -> f64 {
        let of_slice: f64 = self.plan.stages().map(|it| it.profile.sources).sum();
        of_slice * self.slicing.slices as f64
    }

    /// Whether its time is marked as an estimate. A band that is too large to check against its
    /// built schedule counts as one.
    pub fn is_estimate(&self) -> bool {
        self.plan.stages().any(|stage| stage.profile.is_estimate)
            || !self.plan.chunks_per_unit.is_even
            || self.instructions() > MAX_INSTRUCTIONS
    }
}
