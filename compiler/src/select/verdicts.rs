//! Extends the gate's verdicts to the algorithms that are made of other algorithms.

use itertools::Itertools;
use strum::VariantArray;

use super::stages::{Preference, StagePicker};
use crate::{
    Algorithm, Level, Policy, Select,
    algorithms::spec::Construction,
    cascade,
    gate::{Refusal, Verdicts},
    outline::Split,
    plan::{Planner, Query},
};

/// An algorithm with stages is legal only if each of its stages has a legal algorithm.
pub fn verdicts(planner: &mut Planner, query: Query) -> Verdicts {
    let mut verdicts = planner.gate(Split::Whole, planner.collective().kind, query);
    for &algorithm in Algorithm::VARIANTS {
        if !verdicts.is_legal(algorithm) {
            continue;
        }
        let refusal = match algorithm.spec().construction {
            Construction::Tiered(_) => refuse_stages(planner, algorithm, query),
            Construction::PlannedStages => refuse_planning(planner, query.policy),
            Construction::Composed(_) | Construction::Synthesised => None,
        };
        if let Some(refusal) = refusal {
            verdicts.refuse(algorithm, refusal);
        }
    }
    if query.policy.is_by_cascade()
        && cascade::choices(None, &verdicts).is_empty()
        && let Some(algorithm) = planner.last_resort(Split::Whole, query)
    {
        verdicts.allow(algorithm);
    }
    verdicts
}

fn refuse_stages(planner: &mut Planner, algorithm: Algorithm, query: Query) -> Option<Refusal> {
    let mut recipe = |it| StagePicker::new(planner, query, it).recipe(algorithm);
    let refusal = recipe(Preference::Cascade).err()?;
    match query.policy.select {
        Select::Cascade => Some(refusal),
        Select::Cost => recipe(Preference::Cheapest).err(),
    }
}

fn refuse_planning(planner: &mut Planner, policy: &Policy) -> Option<Refusal> {
    if !planner.collective().groups.iter().map(Vec::len).all_equal() {
        return Some(Refusal::UnequalGroups);
    }
    // A ring serves for any phase, so the search is needed only if that is disabled.
    let lacks_ring = |&level: &Level| policy.is_disabled(Algorithm::Ring, level);
    if Level::VARIANTS.iter().any(lacks_ring) && planner.decompositions().is_empty() {
        return Some(Refusal::NoPhase);
    }
    None
}
