//! Turns a choice into the steps of a band.

use kanga_ir::{Band, Collective, Order, Step, units::Bytes};

use super::Choice;
use crate::{
    compose::{Blocks, Steps, Task, relay::Relay},
    machine::Machine,
    outline::for_each_subtask,
    slow_routes::SlowRoutes,
};

/// A step, and the local steps that go along with it.
type Round = Vec<Step>;

impl Choice<'_> {
    /// `progress` is told how many sources have been added since it was last called.
    pub fn build(
        &self,
        machine: &mut Machine,
        collective: &Collective,
        max_bytes: Option<Bytes>,
        progress: &mut dyn FnMut(usize),
    ) -> Band {
        let mut rounds: Vec<Round> = vec![];
        for slice in 0..self.slicing.slices {
            for (track, stages) in self.plan.tracks.iter().enumerate() {
                let blocks = self.blocks(slice, track);
                let own_rounds = (0..stages.len()).flat_map(|index| {
                    let steps = self.build_stage(machine, collective, track, index, blocks);
                    into_rounds(steps, collective.order)
                });
                for (index, round) in (slice * self.slicing.stagger..).zip(own_rounds) {
                    progress(round.iter().map(Step::source_count).sum());
                    rounds.resize_with(rounds.len().max(index + 1), Round::new);
                    run_together(&mut rounds[index], round);
                }
            }
        }
        Band {
            max_bytes,
            algorithm: self.algorithm().to_string(),
            protocol: self.protocol,
            chunks: self.chunks(),
            steps: rounds.into_iter().flatten().collect(),
        }
    }

    /// A block is cut into slices, and each slice into equal parts for the tracks.
    fn blocks(&self, slice: usize, track: usize) -> Blocks<'static> {
        let units = self.slicing.units_of(slice);
        let first_unit = units.start * self.plan.tracks.len() + track * units.len();
        let chunks_per_unit = self.plan.chunks_per_unit.count;
        Blocks::Slice {
            chunks: self.chunks(),
            start: first_unit as u64 * chunks_per_unit,
            length: units.len() as u64 * chunks_per_unit,
        }
    }

    fn build_stage(
        &self,
        machine: &mut Machine,
        collective: &Collective,
        track: usize,
        index: usize,
        blocks: Blocks,
    ) -> Vec<Step> {
        let stage = &self.plan.tracks[track][index].stage;
        let phases = &self.plan.recipe.tracks[track];
        let mut out = Steps::default();
        let mut composers = stage.composers.iter();
        let mut compose = |task: &Task| {
            let composer = composers.next().expect("each subgroup has a composer");
            composer.compose(task, &mut out);
        };
        if phases[index].digit().is_none() {
            (stage.groups.subgroups).for_each_task(collective, blocks, &mut compose);
        } else {
            for group in &collective.groups {
                let task = Task::new(collective, group, blocks);
                for_each_subtask(&task, phases, index, &mut compose);
            }
        }
        let steps = out.into_steps();

        // A sample may have missed the transfers that need a relay.
        let may_have_missed = stage.may_need_relays && stage.profile.is_estimate;
        if stage.profile.has_relays || may_have_missed {
            with_relays(machine, collective, &stage.slow_routes, steps)
        } else {
            steps
        }
    }
}

/// A pairwise sum has a local step for each level of additions. If each took a place in the pipeline,
/// the next stage would start several slices late.
fn into_rounds(steps: Vec<Step>, order: Order) -> Vec<Round> {
    let is_local = |step: &Step| step.iter().all(|it| it.remote_sources().next().is_none());
    let mut rounds: Vec<Round> = vec![];
    for step in steps {
        match rounds.last_mut() {
            Some(round) if order == Order::Tree && is_local(&step) => round.push(step),
            _ => rounds.push(vec![step]),
        }
    }
    rounds
}

fn run_together(shared: &mut Round, round: Round) {
    for (index, step) in round.into_iter().enumerate() {
        match shared.get_mut(index) {
            Some(shared) => shared.append(&step),
            None => shared.push(step),
        }
    }
}

pub fn with_relays(
    machine: &mut Machine,
    collective: &Collective,
    slow_routes: &SlowRoutes,
    steps: Vec<Step>,
) -> Vec<Step> {
    let mut relay = Relay::new(&collective.groups, slow_routes, steps.iter());
    let mut all = vec![];
    for step in steps {
        let relayed = relay.apply(&mut machine.router, &step, usize::MAX);
        match relayed.expect("the budget is unlimited") {
            Some(relayed) => all.extend(relayed),
            None => all.push(step),
        }
    }
    all
}
