//! Picks what serves one size: the algorithm that was asked for, the cascade's, or the cheapest.

use kanga_ir::units::Bytes;

use crate::{
    Algorithm, Policy, Select, cascade,
    compose::hier,
    gate::{Refusal, Verdicts},
    plan::{Choice, Planner, Recipe},
};

#[derive(Debug)]
pub enum Failure {
    Refused(Algorithm, Refusal),
    NothingLegal(Bytes, Verdicts),
    TooManySources { algorithm: Algorithm, sources: f64 },
    TooManyChunks { algorithm: Algorithm, chunks: u64 },
}

/// `select = cost` prefers what has at most `max_sources`.
pub fn select(planner: &mut Planner, policy: &Policy, size: Bytes, max_sources: u64) -> Result<Recipe, Failure> {
    let verdicts = planner.verdicts(policy, size);
    let algorithm = match policy.algorithm {
        Some(forced) => {
            verdicts[forced].clone().map(|()| forced).map_err(|refusal| Failure::Refused(forced, refusal))?
        }
        None => cascade::choose(&verdicts).ok_or_else(|| Failure::NothingLegal(size, verdicts.clone()))?,
    };
    if policy.select == Select::Cascade {
        return Ok(planner.recipe(algorithm, policy, size));
    }
    let is_open =
        |&other: &Algorithm| verdicts.is_legal(other) && policy.algorithm.is_none_or(|forced| forced == other);
    let mut recipes = vec![];
    for algorithm in cascade::in_order(cascade::RUNGS).filter(is_open) {
        recipes.extend(recipes_to_price(planner, algorithm, policy, size));
    }
    Ok(cheapest(planner, &recipes, size, max_sources).map_or_else(|| recipes[0].clone(), |(recipe, _)| recipe))
}

/// What `algorithm`, which is legal, would be under `policy`.
pub fn price<'a>(planner: &mut Planner<'_, 'a>, algorithm: Algorithm, policy: &Policy, size: Bytes) -> Choice<'a> {
    let recipes = recipes_to_price(planner, algorithm, policy, size);
    let recipe = cheapest(planner, &recipes, size, u64::MAX).map_or_else(|| recipes[0].clone(), |(recipe, _)| recipe);
    planner.choice(&recipe, size)
}

/// Of those with at most `max_sources`. The first wins a tie.
pub fn cheapest(planner: &mut Planner, recipes: &[Recipe], size: Bytes, max_sources: u64) -> Option<(Recipe, f64)> {
    let priced = recipes.iter().filter_map(|recipe| {
        let choice = (planner.fewest_sources(recipe) <= max_sources as f64).then(|| planner.choice(recipe, size))?;
        (choice.sources() <= max_sources as f64).then(|| (recipe.clone(), choice.seconds(size)))
    });
    priced.reduce(|best, next| if is_faster(next.1, best.1) { next } else { best })
}

/// By more than rounding could explain.
pub fn is_faster(seconds: f64, than: f64) -> bool {
    seconds < than * (1.0 - 1e-6)
}

/// By cost, `hier` is tried with the cascade's stages and with each stage's cheapest.
fn recipes_to_price(planner: &mut Planner, algorithm: Algorithm, policy: &Policy, size: Bytes) -> Vec<Recipe> {
    if algorithm != Algorithm::Hier || policy.select == Select::Cascade {
        return vec![planner.recipe(algorithm, policy, size)];
    }
    let stages = hier::stages(planner.collective().kind).iter().zip(planner.stage_choices(policy, size));
    let cheapest_stage = |(&(level, kind), choices): (&_, Vec<Algorithm>)| {
        let priced = choices
            .into_iter()
            .map(|it| (it, planner.stage(Some(level), kind, it).profile.line.seconds(size.0 as f64)));
        priced.reduce(|best, next| if is_faster(next.1, best.1) { next } else { best }).map(|(algorithm, _)| algorithm)
    };
    let by_stage: Option<Recipe> = stages.map(cheapest_stage).collect();
    let cascade = Policy { select: Select::Cascade, ..policy.clone() };
    let by_cascade =
        planner.verdicts(&cascade, size).is_legal(algorithm).then(|| planner.recipe(algorithm, &cascade, size));
    by_cascade.into_iter().chain(by_stage).collect()
}
