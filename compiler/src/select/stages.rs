//! Picks an algorithm for each stage of a tiered one. A stage may be tiered in its turn.

use itertools::Itertools;
use kanga_ir::Kind;

use crate::{
    Algorithm, Policy, Select,
    algorithms::spec::{MeshRole, StageAlgorithms, Tiers},
    cascade,
    gate::Refusal,
    machine::rotatable_axes,
    outline::{Form, Part, Phase, Recipe, Side, Split, Tier},
    plan::{Planner, Query, StageKey, TieringKey, is_faster},
    sketch::Messages,
};

/// Beyond the limits of all meshes, a stage that must be a mesh takes the first legal one of these.
const MESHES_FOR_ANY_SIZE: [Algorithm; 3] = [
    Algorithm::ScatterGather,
    Algorithm::Mesh,
    Algorithm::GroupedMesh,
];

/// Only `select = cost` has any but the first.
#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    Cascade,
    /// Each stage is the one that is fastest alone.
    Cheapest,
    /// Alone, a stage in a switch is no faster than another. It gains only where slices overlap it
    /// with the stage that loads the links in the other direction.
    InSwitch,
}

pub struct StagePicker<'p, 'm, 'a> {
    planner: &'p mut Planner<'m, 'a>,
    query: Query<'p>,
    preference: Preference,
    by_cascade: Policy,
    by_cost: Policy,
}

impl<'p, 'm, 'a> StagePicker<'p, 'm, 'a> {
    pub fn new(planner: &'p mut Planner<'m, 'a>, query: Query<'p>, preference: Preference) -> Self {
        let unnamed = query.policy.naming(None);
        StagePicker {
            planner,
            query,
            preference,
            by_cascade: unnamed.selecting_by(Select::Cascade),
            by_cost: unnamed.selecting_by(Select::Cost),
        }
    }

    pub fn recipe(&mut self, algorithm: Algorithm) -> Result<Recipe, Refusal> {
        let phases = self.tiered_phases(algorithm, Split::Whole)?;
        Ok(Recipe::staged(algorithm, phases))
    }

    fn tiered_phases(&mut self, algorithm: Algorithm, split: Split) -> Result<Vec<Phase>, Refusal> {
        let tiers = tiers_of(algorithm);
        if self.preference == Preference::Cascade
            && let Some(phases) = self.phases_on_whole_buffers(tiers, split)
        {
            return Ok(phases);
        }

        let tier = self.tier(tiers, split);
        let split = self.rotated_if_worthwhile(tier, split);
        let tiering = (split, tier, Form::Sharded);
        let mut phases = vec![];
        for part in self.parts(tiering)? {
            let split = self.planner.stages.split_of_part(tiering, part);
            if part.side == Side::Handover {
                phases.push(handover(part.kind, split));
                continue;
            }
            let stage = self.stage_phases(part.kind, split, tiers.stage_algorithms);
            let level = self.planner.stages.groups(split).widest().level();
            phases.extend(stage.ok_or(Refusal::NoStage(level))?);
        }
        Ok(phases)
    }

    /// A call is small enough for whole buffers if every stage may send them in a single step. In an
    /// all-reduce, that also makes all rails add in one order, and so get the same bits.
    fn phases_on_whole_buffers(&mut self, tiers: &Tiers, split: Split) -> Option<Vec<Phase>> {
        let groups = self.planner.stages.groups(split);
        let kind = groups.subgroups.kind;
        let single_step = match kind {
            Kind::AllReduce if (tiers.may_all_reduce_whole)(groups.widest()) => {
                Algorithm::SingleStepMesh
            }
            Kind::Broadcast | Kind::Reduce => Algorithm::Mesh,
            _ => return None,
        };
        let tiering = (split, self.tier(tiers, split), Form::Whole);
        let mut phases = vec![];
        for part in self.parts(tiering).ok()? {
            let split = self.planner.stages.split_of_part(tiering, part);
            if part.side == Side::Handover {
                phases.push(handover(kind, split));
                continue;
            }
            let mut choices = self.cascade_choices(kind, split, tiers.stage_algorithms);
            choices.retain(|&it| it == single_step || !it.spec().is_a_mesh());
            let &algorithm = choices.first()?;
            if algorithm == single_step {
                phases.push(Phase {
                    kind,
                    split,
                    algorithm,
                });
            } else {
                phases.extend(self.phases_on_whole_buffers(algorithm.spec().tiers()?, split)?);
            }
        }
        Some(phases)
    }

    fn stage_phases(
        &mut self,
        kind: Kind,
        split: Split,
        allowed: StageAlgorithms,
    ) -> Option<Vec<Phase>> {
        let mut choices = self.cascade_choices(kind, split, allowed);
        if allowed == StageAlgorithms::Meshes {
            let legal = self.legal_by_cost(kind, split, allowed);
            choices.extend(MESHES_FOR_ANY_SIZE.iter().filter(|it| legal.contains(it)));
        }
        choices.extend(
            self.planner
                .last_resort(split, self.query.under(&self.by_cascade)),
        );
        let mut choices = choices.into_iter();
        let by_cascade = choices.find_map(|it| self.phases_by(it, kind, split));
        if self.preference == Preference::Cascade {
            return Some(self.within_launch_budget(by_cascade?, kind, split, allowed));
        }

        let mut flat = self.legal_by_cost(kind, split, allowed);
        flat.retain(|it| it.spec().tiers().is_none() && self.is_buildable(*it, kind, split));
        if self.preference == Preference::InSwitch
            && let Some(&in_switch) = flat.iter().find(|it| it.spec().uses_a_switch())
        {
            return self.phases_by(in_switch, kind, split);
        }
        let flat = flat.into_iter().map(|it| self.phases_by(it, kind, split));
        let options = [by_cascade].into_iter().chain(flat).flatten().collect_vec();
        self.cheapest(options)
    }

    /// Where the cascade's stage needs more launches than the target should make, this returns the
    /// first algorithm that needs few enough, or else the fewest, and that sends no more data.
    fn within_launch_budget(
        &mut self,
        mut best: Vec<Phase>,
        kind: Kind,
        split: Split,
        allowed: StageAlgorithms,
    ) -> Vec<Phase> {
        const ROUNDING: f64 = 1.01;
        let Some(messaging) = self.query.policy.messaging() else {
            return best;
        };
        let (mut fewest_launches, bytes_sent) = self.launches_and_bytes(&best);
        for algorithm in self.legal_by_cost(kind, split, allowed) {
            if fewest_launches <= messaging.launch_budget {
                break;
            }
            if algorithm.spec().tiers().is_some() || !self.is_buildable(algorithm, kind, split) {
                continue;
            }
            let phases = vec![Phase {
                kind,
                split,
                algorithm,
            }];
            let (launches, bytes) = self.launches_and_bytes(&phases);
            if launches < fewest_launches && bytes <= ROUNDING * bytes_sent {
                fewest_launches = launches;
                best = phases;
            }
        }
        best
    }

    fn launches_and_bytes(&mut self, phases: &[Phase]) -> (u64, f64) {
        let mut track = vec![];
        for &phase in phases {
            let stage = self.planner.stages.stage(StageKey::of_tier(phase));
            track.push((stage.profile.clone(), 1.0));
        }
        let bytes = track.iter().map(|(profile, _)| profile.bytes_sent).sum();
        let request = self.planner.stages.request;
        let messages = Messages::new(self.planner.topology(), request, &[track]);
        (messages.map_or(1, |it| it.launches(self.query.size)), bytes)
    }

    fn phases_by(&mut self, algorithm: Algorithm, kind: Kind, split: Split) -> Option<Vec<Phase>> {
        if algorithm.spec().tiers().is_some() {
            return self.tiered_phases(algorithm, split).ok();
        }
        Some(vec![Phase {
            kind,
            split,
            algorithm,
        }])
    }

    /// The first wins a tie.
    fn cheapest(&mut self, options: Vec<Vec<Phase>>) -> Option<Vec<Phase>> {
        let mut best = None;
        let mut least_seconds = f64::INFINITY;
        for phases in options {
            let mut seconds = 0.0;
            for &phase in &phases {
                let stage = self.planner.stages.stage(StageKey::of_tier(phase));
                seconds += stage.profile.least_seconds(self.query.size.0 as f64);
            }
            if best.is_none() || is_faster(seconds, least_seconds) {
                best = Some(phases);
                least_seconds = seconds;
            }
        }
        best
    }

    fn cascade_choices(
        &mut self,
        kind: Kind,
        split: Split,
        allowed: StageAlgorithms,
    ) -> Vec<Algorithm> {
        let query = self.query.under(&self.by_cascade);
        choices(self.planner, kind, split, allowed, query)
    }

    fn legal_by_cost(
        &mut self,
        kind: Kind,
        split: Split,
        allowed: StageAlgorithms,
    ) -> Vec<Algorithm> {
        let query = self.query.under(&self.by_cost);
        choices(self.planner, kind, split, allowed, query)
    }

    fn parts(&mut self, key: TieringKey) -> Result<Vec<Part>, Refusal> {
        let (split, tier, _) = key;
        let tiering = self.planner.stages.tiering(key);
        // This also ends the nesting of tiers.
        if !tiering.divides(self.planner.stages.groups(split).index_of_widest()) {
            return Err(Refusal::Undivided(tier.in_words()));
        }
        if self.planner.must_sum_pairwise(split) && !tiering.is_pairwise() {
            return Err(Refusal::UnalignedCells(tier.in_words()));
        }
        Ok(tiering.parts())
    }

    fn is_buildable(&mut self, algorithm: Algorithm, kind: Kind, split: Split) -> bool {
        let groups = self.planner.stages.groups(split);
        let sources = groups.fewest_sources(algorithm, kind, self.query.policy.rdh);
        sources <= self.query.max_sources as f64
    }

    fn tier(&mut self, tiers: &Tiers, split: Split) -> Tier {
        let groups = self.planner.stages.groups(split);
        (tiers.tier)(groups.widest(), &groups.reach)
    }

    fn rotated_if_worthwhile(&mut self, tier: Tier, split: Split) -> Split {
        let groups = self.planner.stages.groups(split);
        let may_reorder = !self.planner.must_sum_pairwise(split);
        if tier != Tier::Axis || groups.subgroups.is_rotated() || !may_reorder {
            return split;
        }
        let (_, size) = groups.shapes_at(self.query.size)[0];
        let widest = &groups.groups()[groups.index_of_widest()];
        let axes = rotatable_axes(self.planner.topology(), &widest.seats);
        if axes.len() > 1 && size > groups.reach.rotation_min {
            self.planner.stages.rotated(split)
        } else {
            split
        }
    }
}

fn choices(
    planner: &mut Planner,
    kind: Kind,
    split: Split,
    allowed: StageAlgorithms,
    query: Query,
) -> Vec<Algorithm> {
    let verdicts = planner.gate(split, kind, query);
    let mut choices = cascade::choices(planner.stage_level(split), &verdicts);
    if allowed == StageAlgorithms::Meshes {
        choices
            .retain(|it| it.spec().is_a_mesh() || it.spec().mesh_role == MeshRole::StandsInForMesh);
    }
    choices
}

fn tiers_of(algorithm: Algorithm) -> &'static Tiers {
    let tiers = algorithm.spec().tiers();
    tiers.expect("only a tiered algorithm has stages")
}

/// A handover is one step of direct copies, which is what a mesh is.
fn handover(kind: Kind, split: Split) -> Phase {
    Phase {
        kind,
        split,
        algorithm: Algorithm::Mesh,
    }
}
