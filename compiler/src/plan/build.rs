//! Turns a choice into the steps of a band.

use kanga_ir::{Band, Collective, Step, units::Bytes};

use super::Choice;
use crate::{
    compose::{Blocks, Steps, Task, relay::Relay},
    machine::Machine,
    outline::for_each_subtask,
};

impl Choice<'_> {
    /// `progress` is told how many sources have been added since it was last called.
    pub fn build(
        &self,
        machine: &mut Machine,
        collective: &Collective,
        max_bytes: Option<Bytes>,
        progress: &mut dyn FnMut(usize),
    ) -> Band {
        let mut steps: Vec<Step> = vec![];
        for slice in 0..self.slicing.slices {
            for (track, stages) in self.plan.tracks.iter().enumerate() {
                let blocks = self.blocks(slice, track);
                let own_steps = (0..stages.len())
                    .flat_map(|index| self.build_stage(machine, collective, track, index, blocks));
                let first = slice * self.slicing.stagger;
                for (index, step) in (first..).zip(own_steps) {
                    progress(step.source_count());
                    match steps.get_mut(index) {
                        Some(shared) => shared.append(&step),
                        None => steps.push(step),
                    }
                }
            }
        }
        Band {
            max_bytes,
            algorithm: self.algorithm().to_string(),
            protocol: self.protocol,
            chunks: self.chunks(),
            steps,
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
        if phases[index].digit().is_none() {
            stage.compose_on_all_data(collective, blocks, &mut out);
        } else {
            let mut composers = stage.composers.iter();
            for group in &collective.groups {
                let task = Task::new(collective, group, blocks);
                for_each_subtask(&task, phases, index, |subtask| {
                    let composer = composers.next().expect("each subgroup has a composer");
                    composer.compose(subtask, &mut out);
                });
            }
        }
        let steps = out.into_steps();

        // A sample may have missed the transfers that need a relay.
        if stage.profile.has_relays || stage.profile.is_estimate {
            with_relays(machine, collective, steps)
        } else {
            steps
        }
    }
}

fn with_relays(machine: &mut Machine, collective: &Collective, steps: Vec<Step>) -> Vec<Step> {
    let mut relay = Relay::new(&collective.groups, steps.iter());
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
