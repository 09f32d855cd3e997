//! Prices the recipes of one collective.

use std::{collections::BTreeSet, rc::Rc};

use kanga_ir::{Collective, Kind, Topology, units::Bytes};
use rustc_hash::FxHashMap;

use super::{
    choice::{Choice, PlacedStage, Plan},
    query::Query,
    stage::StageKey,
    stages::{Stages, WORK_OF_A_MEMBER},
};
use crate::{
    Algorithm, Policy, Request, Select,
    compose::StagePosition,
    machine::Machine,
    outline::{Phase, Recipe, Variant, scattered_over},
    planned::Decompositions,
};

pub struct Planner<'m, 'a> {
    pub stages: Stages<'m, 'a>,
    plans: FxHashMap<Recipe, Rc<Plan<'a>>>,
    decompositions: Option<Rc<Decompositions>>,
    pub(super) questions_to_the_gate: usize,
    /// The cascade would have taken these, if they were not too large to build.
    pub passed_over: BTreeSet<Algorithm>,
}

impl<'m, 'a> Planner<'m, 'a> {
    pub fn new(request: &'a Request, machine: &'m mut Machine<'a>) -> Self {
        Planner {
            stages: Stages::new(request, machine),
            plans: FxHashMap::default(),
            decompositions: None,
            questions_to_the_gate: 0,
            passed_over: BTreeSet::new(),
        }
    }

    pub fn machine(&mut self) -> &mut Machine<'a> {
        self.stages.machine
    }

    pub fn topology(&self) -> &'a Topology {
        self.stages.machine.topology
    }

    pub fn collective(&self) -> &'a Collective {
        &self.stages.request.collective
    }

    /// Returns the request's own policy. Callers that try out other policies pass those along.
    pub fn policy(&self) -> &'a Policy {
        &self.stages.request.policy
    }

    /// Fits the recipe, with as many slices as were asked for, or as serve `size` best.
    pub fn choice(&mut self, recipe: &Recipe, size: Bytes) -> Choice<'a> {
        let plan = self.plan(recipe);
        Choice::new(self.topology(), plan, self.policy(), size)
    }

    /// No schedule by `recipe` has fewer sources. This is quick on a machine of any size.
    pub fn fewest_sources(&mut self, recipe: &Recipe) -> f64 {
        let policy = self.policy();
        let mut of_slice = 0.0;
        for phase in recipe.tracks.iter().flatten() {
            let groups = self.stages.groups(phase.split);
            of_slice += groups.fewest_sources(phase.algorithm, phase.kind, policy.rdh);
        }
        of_slice * policy.slices.unwrap_or(1) as f64
    }

    /// Returns the work that has been done so far. Its unit is that of building and proving one source.
    pub fn work(&self) -> f64 {
        const WORK_OF_A_QUESTION: f64 = 8.0;
        let of_prices: f64 = self.plans.values().map(|it| it.pipeline.work()).sum();
        WORK_OF_A_QUESTION * self.questions_to_the_gate as f64 + self.stages.work() + of_prices
    }

    /// Estimates the work that a first price of `recipe` takes.
    pub fn work_to_price(&mut self, recipe: &Recipe) -> f64 {
        let mut work = 0.0;
        for &phase in recipe.tracks.iter().flatten() {
            if self.stages.has_stage_for(phase) {
                continue;
            }
            let groups = self.stages.groups(phase.split);
            let members = groups.member_count() as f64;
            let ranks = groups.widest().ranks as f64;
            work += groups.fewest_sources(phase.algorithm, phase.kind, self.policy().rdh);
            work += WORK_OF_A_MEMBER * members;

            let runs_on_cycles = phase.algorithm.spec().runs_on_cycles();
            if runs_on_cycles && !groups.widest().is_on_a_switch {
                // The cycles may have to be searched for.
                work += ranks.powi(3);
            }
            if runs_on_cycles && phase.kind.has_root() {
                // Each link of a chain is busy in another step, so its slices are overlaid link by link.
                work += WORK_OF_A_MEMBER * members * ranks;
            }
        }
        work
    }

    /// Returns the ways in which `planned` can split the collective. Its groups must be of one size.
    pub fn decompositions(&mut self) -> Rc<Decompositions> {
        if let Some(known) = &self.decompositions {
            return known.clone();
        }
        let policy = self.policy().selecting_by(Select::Cost).naming(None);
        let (topology, collective) = (self.topology(), self.collective());
        let profile_if_legal = |phase: Phase| {
            // Selecting by cost lifts the limits on size, so any size will do.
            let query = Query {
                policy: &policy,
                size: Bytes(0),
                max_sources: u64::MAX,
            };
            let verdicts = self.gate(phase.split, phase.kind, query);
            if !verdicts.is_legal(phase.algorithm) {
                return None;
            }
            let in_the_middle = StagePosition {
                is_first: false,
                is_last: false,
                leaves_partial_sums: phase.kind == Kind::ReduceScatter,
            };
            let key = StageKey::new(collective, phase, Variant::Usual, in_the_middle);
            Some(self.stages.stage(key).profile.clone())
        };
        let found = Decompositions::new(topology, collective, profile_if_legal);
        self.decompositions.insert(Rc::new(found)).clone()
    }

    fn plan(&mut self, recipe: &Recipe) -> Rc<Plan<'a>> {
        if let Some(known) = self.plans.get(recipe) {
            return known.clone();
        }
        let mut tracks = vec![];
        for phases in &recipe.tracks {
            let place = |index| self.place(phases, index, recipe);
            tracks.push((0..phases.len()).map(place).collect());
        }
        let plan = Plan::new(self.topology(), self.stages.request, recipe.clone(), tracks);
        let plan = Rc::new(plan);
        self.plans.insert(recipe.clone(), plan.clone());
        plan
    }

    fn place(&mut self, phases: &[Phase], index: usize, recipe: &Recipe) -> PlacedStage<'a> {
        let position = StagePosition::new(phases.iter().map(|phase| phase.kind), index);
        let variant = recipe.variant.clone();
        let mut key = StageKey::new(self.collective(), phases[index], variant, position);
        key.avoid = recipe.avoid;
        let digits = scattered_over(phases, index);
        PlacedStage {
            stage: self.stages.stage(key),
            divisor: digits.iter().map(|digit| digit.extent).product(),
        }
    }
}
