//! Asks the gate about the subgroups of a split, and lets the cascade pass over what is too large.

use std::cmp::Reverse;

use itertools::Itertools;
use kanga_ir::{Kind, Order, units::Bytes};
use strum::VariantArray;

use super::{Planner, Query};
use crate::{
    Algorithm, Level, Limit, Select,
    algorithms::spec::TreeOrder,
    cascade,
    gate::{Gate, Refusal, Verdicts},
    outline::Split,
};

/// The cascade passes over an algorithm that has more sources in one slice than both of these allow.
/// A ring or a mesh of p ranks has about p², and from a thousand ranks on those take long to prove.
const CASCADE_SOURCES: f64 = 1e6;
const CASCADE_SOURCES_PER_MEMBER: f64 = 128.0;

impl Planner<'_, '_> {
    /// Returns the gate's verdicts, in which the cascade also finds what is too large to build.
    pub fn gate(&mut self, split: Split, kind: Kind, query: Query) -> Verdicts {
        let within_limits = self.ask_gate(split, kind, query, true);
        if !query.policy.is_by_cascade() {
            return within_limits;
        }
        let mut verdicts = within_limits.clone();
        self.refuse_too_large(&mut verdicts, split, kind, query);
        let stage = self.stage_level(split);
        let first_choice = cascade::choices(stage, &within_limits).first().copied();
        let too_large = first_choice.filter(|&it| !verdicts.is_legal(it));

        // Without a ring, the cascade has no last rung that takes any size.
        let lacks_ring = too_large.is_some() || self.must_sum_pairwise(split);
        if lacks_ring && cascade::choices(stage, &verdicts).is_empty() {
            match self.farthest_reaching(split, kind, query) {
                Some(algorithm) => verdicts.allow(algorithm),
                // A large schedule is better than none.
                None => return within_limits,
            }
        }
        self.passed_over.extend(too_large);
        verdicts
    }

    /// Returns the algorithm that serves the largest sizes, of those that can be built.
    fn farthest_reaching(&mut self, split: Split, kind: Kind, query: Query) -> Option<Algorithm> {
        let mut at_any_size = self.ask_gate(split, kind, query, false);
        self.refuse_too_large(&mut at_any_size, split, kind, query);
        let choices = cascade::choices(self.stage_level(split), &at_any_size);
        (choices.into_iter()).min_by_key(|&it| Reverse(self.largest_size_of(it, split, query)))
    }

    pub fn must_sum_pairwise(&mut self, split: Split) -> bool {
        self.collective().order == Order::Tree && self.stages.groups(split).subgroups.kind.reduces()
    }

    /// Under the tree order, this returns what serves if the cascade finds nothing.
    pub fn last_resort(&mut self, split: Split, query: Query) -> Option<Algorithm> {
        if !self.must_sum_pairwise(split) {
            return None;
        }
        let kind = self.stages.groups(split).subgroups.kind;
        let by_cost = query.policy.selecting_by(Select::Cost);
        let verdicts = self.ask_gate(split, kind, query.under(&by_cost), false);
        let mut legal = Algorithm::VARIANTS
            .iter()
            .copied()
            .filter(|&it| verdicts.is_legal(it));
        legal.find(|it| it.spec().tree_order == TreeOrder::LastResort)
    }

    /// Returns the level of a stage, or `None` for the whole collective.
    pub fn stage_level(&mut self, split: Split) -> Option<Level> {
        let level = self.stages.groups(split).widest().level();
        (split != Split::Whole).then_some(level)
    }

    /// Returns the first size from `least` on after which a verdict can change, on any split that has
    /// been asked about so far.
    pub fn next_threshold(&self, least: Bytes) -> Option<Bytes> {
        let mut thresholds = vec![];
        for groups in self.stages.splits.all_so_far() {
            let limits = Limit::VARIANTS.iter().filter(|it| it.is_a_size());
            let limits = limits.map(|&it| self.policy().limit(it, &groups.reach));
            let limits = limits.chain([groups.reach.rotation_min.0]);
            let limits = limits.chain(groups.reach.mesh_is_too_wide_up_to.map(|it| it.0));
            let relays = groups
                .shapes()
                .filter_map(|it| it.size_for_relays?.0.checked_sub(1));
            for (limit, class) in limits.chain(relays).cartesian_product(&groups.classes) {
                thresholds.extend(limit.checked_mul(class.divisor).map(Bytes));
            }
        }
        thresholds.into_iter().filter(|&it| it >= least).min()
    }

    fn ask_gate(&mut self, split: Split, kind: Kind, query: Query, limits_size: bool) -> Verdicts {
        self.questions_to_the_gate += 1;
        let groups = self.stages.groups(split);
        let gate = Gate {
            kind,
            op: self.collective().op,
            order: self.collective().order,
            accumulates: self.collective().accumulates(),
            policy: query.policy,
            reach: &groups.reach,
            limits_size,
        };
        gate.verdicts(&groups.shapes_at(query.size))
    }

    fn refuse_too_large(
        &mut self,
        verdicts: &mut Verdicts,
        split: Split,
        kind: Kind,
        query: Query,
    ) {
        let groups = self.stages.groups(split);
        let affordable = CASCADE_SOURCES_PER_MEMBER * groups.member_count() as f64;
        let affordable = affordable.max(CASCADE_SOURCES);
        let most = affordable.min(query.max_sources as f64);
        for &algorithm in Algorithm::VARIANTS {
            if verdicts.is_legal(algorithm) {
                let sources = groups.fewest_sources(algorithm, kind, query.policy.rdh);
                if sources > most {
                    verdicts.refuse(algorithm, Refusal::TooLargeToBuild(sources as u64));
                }
            }
        }
    }

    fn largest_size_of(&mut self, algorithm: Algorithm, split: Split, query: Query) -> u64 {
        let reach = self.stages.groups(split).reach;
        let limits = algorithm.spec().size_limits.iter();
        let upper_limits = limits.filter(|&&limit| limit != Limit::RdhMin);
        let values = upper_limits.map(|&limit| query.policy.limit(limit, &reach));
        values.min().unwrap_or(u64::MAX)
    }
}
