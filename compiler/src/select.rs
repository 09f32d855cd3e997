//! Picks what serves one size: the algorithm that the user named, the cascade's, or the cheapest.

use std::cmp::Reverse;

use itertools::Itertools;
use kanga_ir::{Rank, units::Bytes};
use strum::VariantArray;

use crate::{
    Algorithm, Policy, Select,
    algorithms::spec::{Composition, Construction},
    cascade,
    compose::StagePosition,
    failure::Failure,
    outline::{Phase, Recipe, Split, Variant},
    plan::{Planner, StageKey},
};

/// What a recipe is wanted for.
#[derive(Clone, Copy)]
pub struct Query<'p> {
    pub policy: &'p Policy,
    pub size: Bytes,
    /// Where prices are compared, a recipe with more sources than this is passed over.
    pub max_sources: u64,
}

pub fn select(planner: &mut Planner, query: Query) -> Result<Recipe, Failure> {
    let Query { policy, size, .. } = query;
    let verdicts = planner.verdicts(policy, size);
    let algorithms = match (policy.algorithm, policy.select) {
        (Some(named), _) => match &verdicts[named] {
            Ok(()) => vec![named],
            Err(refusal) => return Err(Failure::Refused(named, refusal.clone())),
        },
        (None, Select::Cascade) => cascade::choose(&verdicts).into_iter().collect(),
        (None, Select::Cost) => {
            // The searches are not in the cascade. They come last, when there is a time to beat.
            let all = cascade::order().chain(Algorithm::VARIANTS.iter().copied());
            all.unique().filter(|&it| verdicts.is_legal(it)).collect()
        }
    };
    fastest_of(planner, &algorithms, query).ok_or(Failure::NothingLegal(size, verdicts))
}

/// Returns the fastest recipe of the legal `algorithms`. The first wins a tie.
pub fn fastest_of(planner: &mut Planner, algorithms: &[Algorithm], query: Query) -> Option<Recipe> {
    let mut best = None;
    let mut least_seconds = f64::INFINITY;
    for &algorithm in algorithms {
        let mut recipes = recipes(planner, algorithm, query, least_seconds);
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

/// Whether it is faster by more than rounding could explain.
pub fn is_faster(seconds: f64, than: f64) -> bool {
    seconds < than * (1.0 - 1e-6)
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
        Construction::Stages(_) => match query.policy.select {
            Select::Cascade => vec![stages_by_cascade(
                planner,
                algorithm,
                query.policy,
                query.size,
            )],
            Select::Cost => stages_by_cost(planner, algorithm, query),
        },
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

fn stages_by_cascade(
    planner: &mut Planner,
    algorithm: Algorithm,
    policy: &Policy,
    size: Bytes,
) -> Recipe {
    let choices = planner.stage_choices(algorithm, policy, size);
    Recipe::staged(algorithm, choices.iter().map(|phases| phases[0]).collect())
}

/// Returns the recipe with the cascade's stages, and the one with each stage's cheapest. Slices make
/// stages overlap, so the second is not always the faster.
fn stages_by_cost(planner: &mut Planner, algorithm: Algorithm, query: Query) -> Vec<Recipe> {
    let Query { policy, size, .. } = query;
    let mut recipes = vec![];
    let by_cascade = policy.selecting_by(Select::Cascade);
    if planner.verdicts(&by_cascade, size).is_legal(algorithm) {
        recipes.push(stages_by_cascade(planner, algorithm, &by_cascade, size));
    }

    let stages = planner.stage_choices(algorithm, policy, size);
    let mut cheapest_phases = vec![];
    for (index, choices) in stages.iter().enumerate() {
        let priced = |&phase: &Phase| {
            let position = StagePosition::new(stages.iter().map(|it| it[0].kind), index);
            let key = StageKey::new(planner.collective(), phase, Variant::Usual, position);
            let stage = planner.stages.stage(key);
            (phase, stage.profile.least_seconds(size.0 as f64))
        };
        let cheapest = choices.iter().map(priced).reduce(|best, next| {
            if is_faster(next.1, best.1) {
                next
            } else {
                best
            }
        });
        cheapest_phases.push(cheapest.expect("the algorithm is legal").0);
    }
    recipes.push(Recipe::staged(algorithm, cheapest_phases.clone()));

    // Alone, a stage in a switch is no faster than another. It gains only where slices overlap it
    // with the stage that loads the links in the other direction.
    let in_switch_where_legal = |(choices, cheapest): (&Vec<Phase>, &Phase)| {
        let mut in_switch = choices
            .iter()
            .filter(|it| it.algorithm.spec().uses_a_switch());
        *in_switch.next().unwrap_or(cheapest)
    };
    let phases = stages
        .iter()
        .zip(&cheapest_phases)
        .map(in_switch_where_legal);
    recipes.push(Recipe::staged(algorithm, phases.collect()));
    recipes.dedup();
    recipes
}
