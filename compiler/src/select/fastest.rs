//! Lists the recipes of the algorithms that may serve, and takes the fastest.

use std::cmp::Reverse;

use itertools::Itertools;
use kanga_ir::{Rank, units::Bytes};
use strum::VariantArray;

use super::{
    stages::{Preference, StagePicker},
    verdicts::verdicts,
};
use crate::{
    Algorithm, Policy, Select,
    algorithms::spec::{Composition, Construction},
    cascade,
    failure::Failure,
    outline::{Recipe, Split, Variant},
    plan::{Planner, Query, is_faster},
};

pub fn select(planner: &mut Planner, query: Query) -> Result<Recipe, Failure> {
    let Query { policy, size, .. } = query;
    if policy.is_by_cascade()
        && let Some(recipe) = first_in_cascade(planner, query)
    {
        return Ok(recipe);
    }
    let verdicts = verdicts(planner, query);
    let algorithms = match (policy.algorithm, policy.select) {
        (Some(named), _) => match &verdicts[named] {
            Ok(()) => vec![named],
            Err(refusal) => return Err(Failure::Refused(named, refusal.clone())),
        },
        (None, Select::Cascade) => cascade::choices(None, &verdicts)
            .into_iter()
            .take(1)
            .collect(),
        (None, Select::Cost) => {
            // The searches are not in the cascade. They come last, when there is a time to beat.
            let all = cascade::order().chain(Algorithm::VARIANTS.iter().copied());
            all.unique().filter(|&it| verdicts.is_legal(it)).collect()
        }
    };
    fastest_of(planner, &algorithms, query).ok_or(Failure::NothingLegal(size, verdicts))
}

/// It looks at the stages of no algorithm but those that it has to try.
fn first_in_cascade(planner: &mut Planner, query: Query) -> Option<Recipe> {
    let verdicts = planner.gate(Split::Whole, planner.collective().kind, query);
    let mut choices = cascade::choices(None, &verdicts).into_iter();
    let recipe = choices.find_map(|it| recipes(planner, it, query, f64::INFINITY).pop())?;
    let mut with_relays = planner.with_relays(vec![recipe], query.policy, query.size);
    with_relays.pop()
}

/// Returns the algorithms that the cascade would take at this size, for the collective or for a stage,
/// if they were not too large to build.
pub fn passed_over(planner: &mut Planner, query: Query) -> Vec<Algorithm> {
    planner.passed_over.clear();
    match select(planner, query) {
        Ok(_) => planner.passed_over.iter().copied().collect(),
        Err(_) => vec![],
    }
}

/// Returns the fastest recipe of the legal `algorithms`. The first wins a tie.
pub fn fastest_of(planner: &mut Planner, algorithms: &[Algorithm], query: Query) -> Option<Recipe> {
    let mut best = None;
    let mut least_seconds = f64::INFINITY;
    for &algorithm in algorithms {
        let recipes = recipes(planner, algorithm, query, least_seconds);
        let mut recipes = planner.with_relays(recipes, query.policy, query.size);
        if algorithms.len() == 1 && recipes.len() == 1 {
            // There is nothing to compare, so it need not be priced.
            return recipes.pop();
        }
        for recipe in recipes {
            let seconds = seconds_if_buildable(planner, &recipe, query);
            tracing::debug!(size = %query.size, %recipe, ?seconds, "priced a candidate");
            let seconds = seconds.unwrap_or(f64::INFINITY);
            // If nothing can be built, the first recipe is the one that the error names.
            if best.is_none() || is_faster(seconds, least_seconds) {
                best = Some(recipe);
                least_seconds = seconds;
            }
        }
    }
    best
}

pub fn seconds_if_buildable(planner: &mut Planner, recipe: &Recipe, query: Query) -> Option<f64> {
    let limit = query.max_sources as f64;
    if planner.fewest_sources(recipe) > limit {
        return None;
    }
    let choice = planner.choice(recipe, query.size);
    (choice.sources() <= limit).then(|| choice.seconds(query.size))
}

/// Returns the forms of a legal algorithm that deserve a price. A search may leave out those that
/// cannot take less than `seconds_to_beat`.
fn recipes(
    planner: &mut Planner,
    algorithm: Algorithm,
    query: Query,
    seconds_to_beat: f64,
) -> Vec<Recipe> {
    let collective = planner.collective();
    let flat = |variant| Recipe::flat(collective.kind, algorithm, variant);
    let largest = largest_group(&collective.groups);
    if largest.len() == 1 {
        return vec![flat(Variant::Usual)];
    }
    match &algorithm.spec().construction {
        Construction::Composed(composition) => {
            let other = other_channels(planner, composition, query.policy);
            let variants = [Variant::Usual].into_iter();
            let variants = variants.chain(other.map(Variant::Channels));
            variants.map(flat).collect()
        }
        Construction::Tiered(_) => tiered_recipes(planner, algorithm, query),
        Construction::PlannedStages => {
            let decompositions = planner.decompositions();
            decompositions.recipes(planner.topology(), query.size)
        }
        Construction::Synthesised => {
            let steps_to_beat = seconds_to_beat - planner.topology().startup();
            let synthesiser = planner.stages.synthesiser(largest);
            let attempt = synthesiser.best(query.size, steps_to_beat);
            attempt
                .map(Variant::Synthesised)
                .map(flat)
                .into_iter()
                .collect()
        }
    }
}

/// Of equally large groups, it returns the first.
fn largest_group(groups: &[Vec<Rank>]) -> &[Rank] {
    let largest = groups.iter().min_by_key(|group| Reverse(group.len()));
    largest.expect("a collective has a group")
}

fn other_channels(
    planner: &mut Planner,
    composition: &Composition,
    policy: &Policy,
) -> Option<usize> {
    if policy.select != Select::Cost || policy.channels.is_some() {
        return None;
    }
    let groups = planner.stages.groups(Split::Whole);
    (composition.other_channels)(&groups.shapes().copied().collect_vec())
}

/// By cost, there are several to try. Slices make stages overlap, so the cheapest stages do not always
/// make the cheapest whole. And near a limit, the cascade's stages for another size may be better.
fn tiered_recipes(planner: &mut Planner, algorithm: Algorithm, query: Query) -> Vec<Recipe> {
    const OTHER_SIZE_FACTOR: u64 = 4;
    let size = query.size.0;
    let mut tries = vec![(Preference::Cascade, size)];
    if query.policy.select == Select::Cost {
        tries.extend([
            (Preference::Cheapest, size),
            (Preference::InSwitch, size),
            (Preference::Cascade, size / OTHER_SIZE_FACTOR),
            (Preference::Cascade, size.saturating_mul(OTHER_SIZE_FACTOR)),
        ]);
    }
    let recipe = |(preference, size)| {
        let query = Query {
            size: Bytes(size),
            ..query
        };
        let mut picker = StagePicker::new(planner, query, preference);
        picker.recipe(algorithm).ok()
    };
    tries.into_iter().filter_map(recipe).unique().collect()
}
