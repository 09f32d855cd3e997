//! Routes one sketched step: exactly if the budget allows, and otherwise by two samples.

use std::f64::consts::{GOLDEN_RATIO, SQRT_2};

use itertools::Itertools;
use kanga_ir::{
    Counts, Instruction, Rank, Step,
    cost::{Loads, RoutingBudget, SourceWidths, widths_by_counts},
    topology::Router,
};

use super::{
    estimate::{Sample, estimate},
    widths::{StageWidths, WidthTracker},
};
use crate::{
    compose::{
        SketchedStep,
        relay::{OverBudget, Relay},
    },
    slow_routes::SlowRoutes,
};

/// One sketch may follow this many links of long routes, and as many relays, before it samples.
const BUDGET: usize = 4_000_000;
/// However many steps there are, each gets at least this part of the budget.
const MIN_BUDGET_PER_STEP: usize = BUDGET / 100;

/// The two samples are picked with these strides, which are unrelated to each other.
const STRIDES: [f64; 2] = [GOLDEN_RATIO, SQRT_2];

/// The groups that a sketch was made for.
#[derive(Clone, Copy)]
pub struct Setting<'s> {
    /// Relays stay within these groups. It is `None` if all pairs are known to have routes.
    pub relay_groups: Option<&'s [Vec<Rank>]>,
    pub slow_routes: &'s SlowRoutes,
    pub members: usize,
    /// It says what part of the call's size one chunk is at a rank.
    pub chunk_share: &'s dyn Fn(Rank) -> f64,
    /// It is `None` unless partial sums are wide.
    pub widths: Option<StageWidths>,
    /// These are the collective's counts, if it has any, and the number of chunks in a block.
    pub counts: Option<(&'s Counts, u64)>,
    /// Whether a step that crosses no link goes along with the step before it.
    pub attaches_local_steps: bool,
}

/// A sketched step with its relays.
pub struct RoutedStep {
    /// There is one for each extra step that relays need, and then one for the step itself.
    pub loads: Vec<Loads>,
    pub instructions: f64,
    pub sources: f64,
    /// If the loads are an estimate, this is what a member sends on average.
    pub estimated_bytes_sent: Option<f64>,
}

pub struct StepRouter<'r, 'a, 's> {
    router: &'r mut Router<'a>,
    setting: Setting<'s>,
    relay: Option<Relay<'s>>,
    widths: Option<WidthTracker>,
    budget_per_step: usize,
}

/// What routing the given instructions came to, before any weight is applied.
struct Routed {
    loads: Vec<Loads>,
    /// Each copy that a relay adds is one instruction with one source.
    relay_copies: usize,
}

/// The budget ran out after about this part of the transfers.
struct Affordable(f64);

impl<'r, 'a, 's> StepRouter<'r, 'a, 's> {
    pub fn new(router: &'r mut Router<'a>, setting: Setting<'s>, sketch: &[SketchedStep]) -> Self {
        let steps = sketch.iter().map(|sketched| &sketched.step);
        StepRouter {
            router,
            setting,
            relay: setting
                .relay_groups
                .map(|groups| Relay::new(groups, setting.slow_routes, steps)),
            widths: setting.widths.map(WidthTracker::new),
            budget_per_step: (BUDGET / sketch.len().max(1)).max(MIN_BUDGET_PER_STEP),
        }
    }

    pub fn route(&mut self, sketched: &SketchedStep) -> RoutedStep {
        let SketchedStep { step, weight, .. } = sketched;
        let halves = if *weight > 1.0 {
            split_by_turns(step, &sketched.turn_ends)
        } else {
            match self.route_within(step, self.budget_per_step) {
                Ok(routed) => return exact(step, routed),
                Err(Affordable(part)) => STRIDES.map(|it| thinned(step, part / 2.0, it)),
            }
        };

        let whole_share = weight * self.share_of(step);
        let mut samples = vec![];
        let mut relay_copies = vec![];
        for (mut half, stride) in halves.into_iter().zip(STRIDES) {
            let routed = loop {
                match self.route_within(&half, self.budget_per_step / 2) {
                    Ok(routed) => break routed,
                    Err(Affordable(part)) => half = thinned(&half, part, stride),
                }
            };
            let share = self.share_of(&half);
            if share > 0.0 {
                let weight = whole_share / share;
                let loads = routed.loads;
                relay_copies.push(weight * routed.relay_copies as f64);
                samples.push(Sample { loads, weight });
            }
        }

        let members = self.setting.members;
        let relay_copies = relay_copies.iter().sum::<f64>() / samples.len().max(1) as f64;
        let (loads, bytes_sent) = estimate(self.router.topology(), samples, members);
        RoutedStep {
            loads,
            instructions: weight * step.len() as f64 + relay_copies,
            sources: weight * step.source_count() as f64 + relay_copies,
            estimated_bytes_sent: Some(bytes_sent / members as f64),
        }
    }

    fn route_within(&mut self, step: &Step, budget: usize) -> Result<Routed, Affordable> {
        // One transfer cannot be thinned any further.
        let transfers = transfer_count(step);
        let budget = if transfers > 1 { budget } else { usize::MAX };

        let relayed = match &mut self.relay {
            Some(relay) => relay.apply(self.router, step, budget),
            None => Ok(None),
        };
        let relayed =
            relayed.map_err(|OverBudget { done, all }| Affordable::with_margin(done, all))?;
        let steps = relayed.as_deref().unwrap_or(std::slice::from_ref(step));

        let mut loads = vec![];
        for step in steps {
            let mut budget = RoutingBudget { links: budget };
            let widths = match (&mut self.widths, self.setting.counts) {
                (Some(tracker), _) => tracker.next_step(step),
                (None, Some((counts, chunks))) => widths_by_counts(step, counts, chunks),
                (None, None) => vec![],
            };
            let chunk_share = self.setting.chunk_share;
            match Loads::of(
                self.router,
                step,
                chunk_share,
                SourceWidths(&widths),
                &mut budget,
            ) {
                Ok(step_loads) => loads.push(step_loads),
                Err(over) => return Err(Affordable::with_margin(over.routed + 1, transfers)),
            }
        }
        let all_instructions: usize = steps.iter().map(Step::len).sum();
        Ok(Routed {
            loads,
            relay_copies: all_instructions - step.len(),
        })
    }

    fn share_of(&self, step: &Step) -> f64 {
        let remote_share = |instruction: Instruction| {
            let chunks = instruction.chunk_count() * instruction.remote_sources().count() as u64;
            chunks as f64 * (self.setting.chunk_share)(instruction.to.rank)
        };
        step.iter().map(remote_share).sum()
    }
}

impl Affordable {
    /// The next try should not just miss the budget again.
    fn with_margin(routed: usize, all: usize) -> Affordable {
        Affordable(0.8 * (routed as f64 / all as f64).min(1.0))
    }
}

fn exact(step: &Step, routed: Routed) -> RoutedStep {
    RoutedStep {
        loads: routed.loads,
        instructions: (step.len() + routed.relay_copies) as f64,
        sources: (step.source_count() + routed.relay_copies) as f64,
        estimated_bytes_sent: None,
    }
}

fn transfer_count(step: &Step) -> usize {
    step.iter().map(|it| it.remote_sources().count()).sum()
}

/// A turn loads the links around one rank. The halves take turns in alternation, so that they do
/// not share such a hot spot.
fn split_by_turns(step: &Step, turn_ends: &[usize]) -> [Step; 2] {
    let mut halves = [Step::default(), Step::default()];
    let edges = [0].into_iter().chain(turn_ends.iter().copied());
    for (turn, (start, end)) in edges.chain([step.len()]).tuple_windows().enumerate() {
        halves[turn % 2].extend((start..end).map(|index| step.get(index)));
    }
    halves
}

/// Keeps about this part of a step's transfers: at least one, and fewer than all if it has several.
///
/// The picks follow a Kronecker sequence with an irrational `stride`. That covers every sender and
/// receiver more evenly than random picks would, and unlike a whole stride it fits no axis.
fn thinned(step: &Step, part: f64, stride: f64) -> Step {
    let most = transfer_count(step).saturating_sub(1).max(1);
    let mut kept = Step::default();
    let mut phase = 0.0;
    for instruction in step.iter() {
        for source in instruction.remote_sources() {
            if phase <= part && kept.len() < most {
                kept.push(instruction.chunks, instruction.to, [source]);
            }
            phase = (phase + stride).fract();
        }
    }
    kept
}
