//! Makes the stages of one collective, each at most once.

use std::rc::Rc;

use kanga_ir::Rank;
use rustc_hash::FxHashMap;

use super::{
    groups::ConcurrentGroups,
    splits::{Splits, TieringKey},
    stage::{Stage, StageKey},
};
use crate::{
    Request,
    algorithms::spec::{Construction, FitOptions},
    compose::{Composer, LoneMember},
    machine::{CanonicalKey, Machine},
    outline::{Part, Phase, Split, Subgroup, Tiering, Variant},
    slow_routes::{Avoid, SlowRoutes},
    synth::Synthesiser,
};

/// Dividing a group, or fitting a stage to it, takes this much work for each member.
pub const WORK_OF_A_MEMBER: f64 = 4.0;

pub struct Stages<'m, 'a> {
    pub machine: &'m mut Machine<'a>,
    pub request: &'a Request,
    pub(super) splits: Splits<'a>,
    synthesisers: FxHashMap<CanonicalKey, Rc<Synthesiser>>,
    slow_routes: FxHashMap<Avoid, Rc<SlowRoutes>>,
    stages: FxHashMap<StageKey, Rc<Stage<'a>>>,
}

impl<'m, 'a> Stages<'m, 'a> {
    pub fn new(request: &'a Request, machine: &'m mut Machine<'a>) -> Self {
        Stages {
            splits: Splits::new(machine, &request.collective),
            machine,
            request,
            synthesisers: FxHashMap::default(),
            slow_routes: FxHashMap::default(),
            stages: FxHashMap::default(),
        }
    }

    pub fn groups(&mut self, split: Split) -> Rc<ConcurrentGroups> {
        self.splits.groups(self.machine, split)
    }

    pub fn tiering(&mut self, key: TieringKey) -> Rc<Tiering> {
        self.splits.tiering(self.machine, key)
    }

    pub fn split_of_part(&mut self, key: TieringKey, part: Part) -> Split {
        self.splits.of_part(self.machine, key, part)
    }

    pub fn rotated(&mut self, split: Split) -> Split {
        self.splits.rotated(self.machine, split)
    }

    pub fn has_stage_for(&self, phase: Phase) -> bool {
        self.stages.keys().any(|key| key.phase == phase)
    }

    /// Returns the work that has gone into all splits and stages.
    pub fn work(&self) -> f64 {
        let of_splits = self.splits.all_so_far().map(ConcurrentGroups::member_count);
        let of_stages = self.stages.values().map(|it| it.groups.member_count());
        let members: usize = of_splits.chain(of_stages).sum();
        let sketched: usize = self.stages.values().map(|it| it.sketched_sources).sum();
        WORK_OF_A_MEMBER * members as f64 + sketched as f64
    }

    pub fn synthesiser(&mut self, group: &[Rank]) -> Rc<Synthesiser> {
        let key = self.machine.canonical_key(group);
        let collective = &self.request.collective;
        let make = || Rc::new(Synthesiser::new(self.machine, group, collective));
        self.synthesisers.entry(key).or_insert_with(make).clone()
    }

    pub fn slow_routes(&mut self, avoid: Avoid) -> Rc<SlowRoutes> {
        let groups = &self.request.collective.groups;
        let make = || Rc::new(SlowRoutes::new(self.machine, groups, avoid));
        self.slow_routes.entry(avoid).or_insert_with(make).clone()
    }

    pub fn stage(&mut self, key: StageKey) -> Rc<Stage<'a>> {
        if let Some(known) = self.stages.get(&key) {
            return known.clone();
        }
        let groups = self.groups(key.phase.split);
        let composers = match groups.subgroups.handovers() {
            Some(handovers) => handovers,
            None => {
                let fit = |group: &Subgroup| self.fit(&key, &group.members);
                groups.groups().iter().map(fit).collect()
            }
        };
        let whole = self.groups(Split::Whole);
        let slow_routes = self.slow_routes(key.avoid);
        let may_need_relays =
            whole.shapes().any(|shape| shape.unrouted.is_some()) || !slow_routes.pairs.is_empty();
        let stage = Rc::new(Stage::new(
            &mut self.machine.router,
            &self.request.collective,
            key.clone(),
            groups,
            composers,
            may_need_relays,
            slow_routes,
        ));
        self.stages.insert(key, stage.clone());
        stage
    }

    fn fit(&mut self, key: &StageKey, members: &[Rank]) -> Box<dyn Composer + 'a> {
        if members.len() == 1 {
            return Box::new(LoneMember);
        }
        let channels = match &key.variant {
            Variant::Synthesised(attempt) => {
                return self.synthesiser(members).composer(attempt);
            }
            Variant::Channels(channels) => Some(*channels),
            Variant::Usual => None,
        };
        let algorithm = key.phase.algorithm;
        let Construction::Composed(composition) = &algorithm.spec().construction else {
            unreachable!("{algorithm} is made of phases, and is not one itself");
        };
        let policy = &self.request.policy;
        let options = FitOptions {
            channels: policy.channels.or(channels),
            rdh: policy.rdh,
            order: self.request.collective.order,
            counts: self.request.collective.counts.as_ref(),
        };
        (composition.fit)(self.machine, members, options)
    }
}
