//! Fits algorithms to one collective on one machine, and prices them without building them.

mod build;
mod stage;

use std::{cell::OnceCell, rc::Rc};

use itertools::Itertools;
use kanga_ir::{Collective, Kind, Rank, limits, units::Bytes};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use stage::Cohort;
pub use stage::Stage;
use strum::VariantArray;

use crate::{
    Algorithm, Level, Policy, Request, cascade,
    compose::hier::{self, Grid},
    gate::{Gate, Refusal, Verdicts},
    machine::Machine,
    time::{Pipeline, Slicing},
};

/// Chosen slices keep a band within this many instructions. A larger band counts as too large to build for its price.
const INSTRUCTIONS: f64 = 2e6;

/// The algorithm of each stage. Only `hier` has more than one.
pub type Recipe = SmallVec<[Algorithm; 3]>;

pub struct Plan<'a> {
    pub algorithm: Algorithm,
    pub stages: Vec<Rc<Stage<'a>>>,
    pub pipeline: Pipeline,
    /// For `hier`, one for each group.
    grids: Rc<[Grid]>,
    /// For each block and each unit of a slice.
    chunks: u64,
    is_even: bool,
    /// The most slices that may be chosen.
    most_slices: usize,
}

pub fn algorithm_of(recipe: &Recipe) -> Algorithm {
    if recipe.len() > 1 { Algorithm::Hier } else { recipe[0] }
}

/// All that decides a band's schedule.
#[derive(Clone)]
pub struct Choice<'a> {
    pub plan: Rc<Plan<'a>>,
    pub slices: usize,
}

impl Choice<'_> {
    pub fn seconds(&self, size: Bytes) -> f64 {
        self.plan.pipeline.seconds(self.slices, size.0 as f64)
    }

    pub fn chunks(&self) -> u64 {
        self.plan.chunks * self.plan.pipeline.slicing(self.slices).units() as u64
    }

    pub fn instructions(&self) -> f64 {
        self.plan.stages.iter().map(|stage| stage.profile.instructions).sum::<f64>() * self.slices as f64
    }

    pub fn sources(&self) -> f64 {
        self.plan.stages.iter().map(|stage| stage.profile.sources).sum::<f64>() * self.slices as f64
    }

    pub fn is_estimate(&self) -> bool {
        let is_rough = self.plan.stages.iter().any(|stage| stage.profile.is_estimate);
        is_rough || !self.plan.is_even || self.instructions() > INSTRUCTIONS
    }
}

pub struct Planner<'m, 'a> {
    pub machine: &'m mut Machine<'a>,
    pub request: &'a Request,
    whole: Rc<Cohort>,
    /// For `hier`, when first needed.
    split: OnceCell<Split>,
    stages: FxHashMap<(Option<Level>, Kind, Algorithm), Rc<Stage<'a>>>,
    plans: FxHashMap<Recipe, Rc<Plan<'a>>>,
}

struct Split {
    grids: Rc<[Grid]>,
    /// By level.
    cohorts: [Rc<Cohort>; 2],
}

impl<'m, 'a> Planner<'m, 'a> {
    pub fn new(request: &'a Request, machine: &'m mut Machine<'a>) -> Planner<'m, 'a> {
        let whole = Rc::new(Cohort::new(machine, request.collective.groups.iter().map(|group| (group.clone(), 1))));
        Planner {
            machine,
            request,
            whole,
            split: OnceCell::new(),
            stages: FxHashMap::default(),
            plans: FxHashMap::default(),
        }
    }

    pub fn collective(&self) -> &'a Collective {
        &self.request.collective
    }

    pub fn verdicts(&mut self, policy: &Policy, size: Bytes) -> Verdicts {
        let Collective { kind, order, .. } = *self.collective();
        let mut verdicts = Gate { kind, order, policy }.verdicts(&self.whole.at(size));
        if verdicts.is_legal(Algorithm::Hier)
            && let Some(stage) = self.stage_choices(policy, size).iter().position(Vec::is_empty)
        {
            verdicts.refuse(Algorithm::Hier, Refusal::NoStage(hier::stages(kind)[stage].0));
        }
        verdicts
    }

    /// For each stage of `hier`, which must have what it needs, the legal algorithms in the cascade's order.
    pub fn stage_choices(&mut self, policy: &Policy, size: Bytes) -> Vec<Vec<Algorithm>> {
        let (Collective { kind, order, .. }, policy) =
            (self.collective(), &Policy { algorithm: None, ..policy.clone() });
        let choices = |&(level, kind): &(Level, Kind)| {
            let verdicts = Gate { kind, order: *order, policy }.verdicts(&self.cohort(Some(level)).at(size));
            cascade::stage_choices(level, &verdicts).collect()
        };
        hier::stages(*kind).iter().map(choices).collect()
    }

    /// Of a legal algorithm, with the cascade's choice for each stage.
    pub fn recipe(&mut self, algorithm: Algorithm, policy: &Policy, size: Bytes) -> Recipe {
        match algorithm {
            Algorithm::Hier => self.stage_choices(policy, size).iter().map(|choices| choices[0]).collect(),
            _ => smallvec![algorithm],
        }
    }

    /// The sizes at which some verdict, a stage's too, can change.
    pub fn thresholds(&self) -> Vec<Bytes> {
        let gate = Gate { kind: self.collective().kind, order: self.collective().order, policy: &self.request.policy };
        let cohorts = self.split.get().into_iter().flat_map(|split| &split.cohorts).chain([&self.whole]);
        let groups = cohorts.flat_map(|cohort| &cohort.shapes).cartesian_product(Algorithm::VARIANTS);
        let limits = groups.flat_map(|((shape, divisor), &algorithm)| {
            gate.size_limits(algorithm, shape).map(|(_, limit)| Bytes(limit.0.saturating_mul(*divisor)))
        });
        limits.sorted().dedup().collect()
    }

    /// No schedule by `recipe` has fewer sources. This takes no time, whatever the size of the machine.
    pub fn fewest_sources(&mut self, recipe: &Recipe) -> f64 {
        let parts = self.parts(recipe);
        parts
            .into_iter()
            .map(|(level, kind, algorithm)| self.cohort(level).fewest_sources(algorithm, kind, &self.request.policy))
            .sum()
    }

    /// With as many slices as were asked for, or as serve `size` best.
    pub fn choice(&mut self, recipe: &Recipe, size: Bytes) -> Choice<'a> {
        let plan = self.plans.get(recipe).cloned().unwrap_or_else(|| Rc::new(self.plan(recipe)));
        self.plans.insert(recipe.clone(), plan.clone());
        let slices =
            self.request.policy.slices.unwrap_or_else(|| plan.pipeline.fewest_slices(plan.most_slices, size.0 as f64));
        Choice { plan, slices }
    }

    /// `level` is `None` for the whole collective, and otherwise names a stage of `hier`.
    pub fn stage(&mut self, level: Option<Level>, kind: Kind, algorithm: Algorithm) -> Rc<Stage<'a>> {
        let (cohort, relays) = (self.cohort(level), self.relays());
        let make = || Rc::new(Stage::new(self.machine, self.request, cohort, relays, level, kind, algorithm));
        self.stages.entry((level, kind, algorithm)).or_insert_with(make).clone()
    }

    fn plan(&mut self, recipe: &Recipe) -> Plan<'a> {
        let kind = self.collective().kind;
        let stages = self
            .parts(recipe)
            .into_iter()
            .map(|(level, kind, algorithm)| self.stage(level, kind, algorithm))
            .collect_vec();
        let algorithm = algorithm_of(recipe);
        let inside = stages.iter().find(|stage| stage.level == Some(Level::Intra));

        let grids = self
            .split
            .get()
            .filter(|_| algorithm == Algorithm::Hier)
            .map(|split| split.grids.clone())
            .unwrap_or_default();
        let rails = grids
            .iter()
            .map(|grid| grid.chunks(kind) as u64)
            .chain(grids.is_empty().then_some(1))
            .unique()
            .collect_vec();
        let (per_rail, are_stages_even) = stage::common_multiple(stages.iter().map(|stage| stage.chunks));
        let (chunks, are_rails_even) = stage::common_multiple(rails.iter().map(|rails| rails * per_rail));

        let is_pipelined =
            matches!(algorithm, Algorithm::Hier | Algorithm::Tree) || (algorithm == Algorithm::Ring && kind.has_root());
        let instructions: f64 = stages.iter().map(|stage| stage.profile.instructions).sum();
        // An inside stage that moves one block for each node has that many ranges to a source, and a proof visits each.
        let nodes = self.whole.shapes.iter().map(|(shape, _)| shape.nodes).max().filter(|_| kind != Kind::AllReduce);
        let ranges = inside.map_or(0.0, |inside| inside.profile.sources) * nodes.unwrap_or(1) as f64;
        let widest = if algorithm == Algorithm::Hier { Slicing::WIDEST } else { 1 };
        let most = (INSTRUCTIONS / instructions)
            .min(limits::SOURCES as f64 / ranges)
            .min((limits::CHUNKS_PER_BLOCK / chunks) as f64 / widest as f64);
        let most_slices = if is_pipelined { (most as usize).max(1) } else { 1 };

        let stagger = inside.map_or(1, |inside| inside.profile.latencies.len());
        let pipeline = Pipeline::new(stages.iter().map(|stage| stage.profile.clone()).collect(), stagger);
        Plan { algorithm, stages, pipeline, grids, chunks, is_even: are_stages_even && are_rails_even, most_slices }
    }

    fn parts(&self, recipe: &Recipe) -> Vec<(Option<Level>, Kind, Algorithm)> {
        let kind = self.collective().kind;
        match recipe[..] {
            [algorithm] => vec![(None, kind, algorithm)],
            _ => hier::stages(kind)
                .iter()
                .zip(recipe)
                .map(|(&(level, kind), &algorithm)| (Some(level), kind, algorithm))
                .collect(),
        }
    }

    /// The groups to relay within, unless all their pairs have routes.
    fn relays(&self) -> Option<&'a [Vec<Rank>]> {
        self.whole.shapes.iter().any(|(shape, _)| shape.unrouted.is_some()).then_some(&self.collective().groups)
    }

    fn cohort(&mut self, level: Option<Level>) -> Rc<Cohort> {
        let Some(level) = level else { return self.whole.clone() };
        let groups = &self.collective().groups;
        let split = self.split.get_or_init(|| {
            let grids = groups.iter().map(|group| Grid::new(self.machine, group)).collect_vec();
            let cohorts = [Level::Intra, Level::Inter]
                .map(|level| Rc::new(Cohort::of_stage(self.machine, groups, &grids, level)));
            Split { grids: grids.into(), cohorts }
        });
        split.cohorts[level as usize].clone()
    }
}
