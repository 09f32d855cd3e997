//! Turns a choice into the steps of a band.

use kanga_ir::{Band, Collective, Step, units::Bytes};

use super::Choice;
use crate::{
    compose::{Blocks, Steps, Task, relay::Relay},
    machine::Machine,
};

impl Choice<'_> {
    /// `progress` gets the number of sources that have been added.
    pub fn build(
        &self,
        machine: &mut Machine,
        collective: &Collective,
        max_bytes: Option<Bytes>,
        progress: &mut dyn FnMut(usize),
    ) -> Band {
        let (plan, chunks) = (&self.plan, self.chunks());
        let mut steps: Vec<Step> = vec![];
        for slice in 0..self.slices {
            let units = plan.pipeline.slicing(self.slices).span(slice);
            let blocks = Blocks::Slice {
                chunks,
                start: units.start as u64 * plan.chunks,
                length: units.len() as u64 * plan.chunks,
            };
            let own = (0..plan.stages.len()).flat_map(|stage| self.stage_steps(machine, collective, stage, blocks));
            for (index, step) in (slice * plan.pipeline.stagger..).zip(own) {
                progress(step.source_count());
                match steps.get_mut(index) {
                    Some(shared) => shared.append(&step),
                    None => steps.push(step),
                }
            }
        }
        Band { max_bytes, algorithm: plan.algorithm.to_string(), chunks, steps }
    }

    fn stage_steps(&self, machine: &mut Machine, collective: &Collective, index: usize, blocks: Blocks) -> Vec<Step> {
        let stage = &self.plan.stages[index];
        let tasks = collective.groups.iter().map(|group| Task::new(collective, group, blocks));
        let (mut out, mut flows) = (Steps::default(), stage.flows.iter().map(Box::as_ref));
        match stage.level {
            Some(_) => {
                tasks.zip(&*self.plan.grids).for_each(|(task, grid)| grid.compose(&task, index, &mut flows, &mut out))
            }
            None => tasks.zip(flows).for_each(|(task, flow)| flow.compose(&task, &mut out)),
        }
        let steps = out.into_steps();
        if !stage.profile.has_relays && !stage.profile.is_estimate {
            return steps;
        }
        let mut relay = Relay::new(&collective.groups, steps.iter());
        let relayed =
            |step| relay.apply(&mut machine.router, &step, usize::MAX).ok().flatten().unwrap_or_else(|| vec![step]);
        steps.into_iter().flat_map(relayed).collect()
    }
}
