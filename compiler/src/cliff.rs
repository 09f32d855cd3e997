//! Finds where the cascade, which never looks at cost, is far from the best, and the setting that would mend it.

use kanga_ir::units::Bytes;
use strum::VariantArray;

use crate::{
    Algorithm, Level, Limit, Policy, Select,
    bands::PlannedBand,
    bound::Bound,
    cascade,
    gate::{Refusal, Verdicts},
    plan::{Planner, Recipe},
    select::{self, select},
};

const STEEP: f64 = 1.5;
/// A gentler setting is named if it comes this near to the best.
const NEAR: f64 = 1.1;

pub struct Cliff {
    pub size: Bytes,
    pub chosen: Algorithm,
    pub seconds: f64,
    pub better: Recipe,
    pub better_seconds: f64,
    /// As it is written in source.
    pub setting: String,
    /// Why `hier` is out, where a group that is almost regular would have had it.
    pub lost_hier: Option<Refusal>,
}

impl Cliff {
    pub fn ratio(&self) -> f64 {
        self.seconds / self.better_seconds
    }
}

/// The steepest in `band`.
pub fn find(planner: &mut Planner, band: &PlannedBand, bound: &Bound, max_sources: u64) -> Option<Cliff> {
    let policy = &planner.request.policy;
    if !policy.is_by_cascade() {
        return None;
    }
    let cliffs = band.sizes.iter().filter_map(|&size| {
        let seconds = band.choice.seconds(size);
        if seconds < STEEP * bound.seconds(size) || seconds == 0.0 {
            return None;
        }
        // A limit on a mesh's reach stands for costs that the time model leaves out, so none is advised away.
        let in_reach = planner.verdicts(&Policy { select: Select::Cost, ..policy.clone() }, size);
        let settings = settings(policy, size, band.choice.algorithm(), &in_reach);
        let priced = |(setting, policy): (String, Policy)| {
            let recipe = select(planner, &policy, size, max_sources).ok()?;
            let better =
                select::seconds(planner, &recipe, size, max_sources).filter(|better| STEEP * better <= seconds)?;
            Some((setting, (recipe, better)))
        };
        let better = settings.into_iter().filter_map(priced);
        let (setting, (better, better_seconds)) =
            better.reduce(|best, next| if NEAR * next.1.1 < best.1.1 { next } else { best })?;
        let is_irregular = |refusal: &Refusal| matches!(refusal, Refusal::UnequalNodes(..) | Refusal::UnequalPositions);
        let lost_hier = planner.verdicts(policy, size)[Algorithm::Hier].clone().err().filter(is_irregular);
        Some(Cliff { size, chosen: band.choice.algorithm(), seconds, better, better_seconds, setting, lost_hier })
    });
    steepest(cliffs)
}

pub fn steepest(cliffs: impl Iterator<Item = Cliff>) -> Option<Cliff> {
    cliffs.reduce(|worst, next| if next.ratio() > worst.ratio() * (1.0 + 1e-6) { next } else { worst })
}

/// Changes to `policy`, the gentlest first. None turns on what the user has disabled.
fn settings(policy: &Policy, size: Bytes, chosen: Algorithm, in_reach: &Verdicts) -> Vec<(String, Policy)> {
    let mut settings = vec![];
    for algorithm in [Algorithm::Tree, Algorithm::BinomialTree, Algorithm::SingleCycleRing] {
        let mut changed = policy.clone();
        for &level in Level::VARIANTS {
            changed.switches.entry((algorithm, level)).or_insert(true);
        }
        settings.push((format!("enable = [{algorithm}]"), changed));
    }
    for limit in [Limit::RdhMax, Limit::MeshMax, Limit::SingleStepMax, Limit::TreeMax] {
        let mut changed = policy.clone();
        changed.limits.insert(limit, size.0);
        settings.push((format!("{limit} = {size}"), changed));
    }
    let mut without = policy.clone();
    without.switches.extend(Level::VARIANTS.iter().map(|&level| ((chosen, level), false)));
    settings.push((format!("disable = [{chosen}]"), without));
    let by_name = |it: Algorithm| (format!("algorithm = {it}"), Policy { algorithm: Some(it), ..policy.clone() });
    settings.extend(cascade::in_order(cascade::RUNGS).filter(|&it| in_reach.is_legal(it)).map(by_name));
    settings
}
