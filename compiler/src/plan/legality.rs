//! Extends the gate's verdicts to the algorithms that are made of other algorithms.

use itertools::Itertools;
use kanga_ir::units::Bytes;
use strum::VariantArray;

use super::Planner;
use crate::{
    Algorithm, Level, Policy,
    algorithms::spec::Construction,
    cascade,
    gate::{Gate, Refusal, Verdicts},
    outline::{Phase, Split},
};

impl Planner<'_, '_> {
    /// An algorithm with stages is legal only if each of its stages has a legal algorithm.
    pub fn verdicts(&mut self, policy: &Policy, size: Bytes) -> Verdicts {
        let mut verdicts = self.gate(Split::Whole, self.collective().kind, policy, size);
        for &algorithm in Algorithm::VARIANTS {
            if !verdicts.is_legal(algorithm) {
                continue;
            }
            let refusal = match algorithm.spec().construction {
                Construction::Stages(_) => self.refuse_stages(algorithm, policy, size),
                Construction::PlannedStages => self.refuse_planning(policy),
                Construction::Composed(_) | Construction::Synthesised => None,
            };
            if let Some(refusal) = refusal {
                verdicts.refuse(algorithm, refusal);
            }
        }
        verdicts
    }

    /// Returns, for each stage of an algorithm whose own needs are met, the legal phases in the
    /// cascade's order.
    pub fn stage_choices(
        &mut self,
        algorithm: Algorithm,
        policy: &Policy,
        size: Bytes,
    ) -> Vec<Vec<Phase>> {
        let policy = policy.naming(None);
        let mut choices = vec![];
        for &(level, kind) in algorithm.spec().fixed_stages(self.collective().kind) {
            let split = Split::Level(level);
            let verdicts = self.gate(split, kind, &policy, size);
            let phase = |algorithm| Phase {
                kind,
                split,
                algorithm,
            };
            let legal = cascade::stage_choices(level, &verdicts);
            choices.push(legal.into_iter().map(phase).collect());
        }
        choices
    }

    /// Returns the sizes at which a verdict on the collective, or on one of its stages, can change.
    pub fn thresholds(&mut self) -> Vec<Bytes> {
        let policy = self.policy();
        let collective = self.collective();
        let verdicts = self.gate(Split::Whole, collective.kind, policy, Bytes(0));
        let mut splits = vec![Split::Whole];
        for &algorithm in Algorithm::VARIANTS {
            if verdicts.is_legal(algorithm) {
                let stages = algorithm.spec().fixed_stages(collective.kind);
                splits.extend(stages.iter().map(|&(level, _)| Split::Level(level)));
            }
        }

        let gate = Gate {
            kind: collective.kind,
            op: collective.op,
            order: collective.order,
            accumulates: collective.accumulates(),
            policy,
        };
        let mut thresholds = vec![];
        for split in splits {
            let groups = self.stages.groups(split);
            for (class, &algorithm) in groups.classes.iter().cartesian_product(Algorithm::VARIANTS)
            {
                for (_, limit) in gate.size_limits(algorithm, &class.shape) {
                    thresholds.push(Bytes(limit.0.saturating_mul(class.divisor)));
                }
            }
        }
        thresholds.into_iter().sorted().dedup().collect()
    }

    fn refuse_stages(
        &mut self,
        algorithm: Algorithm,
        policy: &Policy,
        size: Bytes,
    ) -> Option<Refusal> {
        let choices = self.stage_choices(algorithm, policy, size);
        let stage = choices.iter().position(Vec::is_empty)?;
        let (level, _) = algorithm.spec().fixed_stages(self.collective().kind)[stage];
        Some(Refusal::NoStage(level))
    }

    fn refuse_planning(&mut self, policy: &Policy) -> Option<Refusal> {
        if !self.collective().groups.iter().map(Vec::len).all_equal() {
            return Some(Refusal::UnequalGroups);
        }
        // A ring serves for any phase, so the search is needed only if that is disabled.
        let lacks_ring = |&level: &Level| policy.is_disabled(Algorithm::Ring, level);
        if Level::VARIANTS.iter().any(lacks_ring) && self.decompositions().is_empty() {
            return Some(Refusal::NoPhase);
        }
        None
    }
}
