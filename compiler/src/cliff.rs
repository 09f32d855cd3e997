//! Finds *cliffs*: sizes at which the cascade is far from the best, and a setting would mend that.

use itertools::Itertools;
use kanga_ir::units::Bytes;
use kanga_support::figures::duration;
use strum::VariantArray;

use crate::{
    Algorithm, Diagnostic, Level, Limit, Policy, Request, Select,
    bands::PlannedBand,
    bound::Bound,
    cascade,
    gate::Verdicts,
    outline::Recipe,
    plan::{Choice, Planner},
    select::{Query, seconds_if_buildable, select, verdicts},
};

/// A setting is worth a warning if it gains at least this factor.
const STEEP: f64 = 1.5;
/// A gentler setting is preferred if it comes within this factor of the best.
const NEAR: f64 = 1.1;
/// With up to this many members, the searches are quick enough to try unasked.
const MAX_SEARCHED_MEMBERS: usize = 256;

pub struct Cliff {
    pub size: Bytes,
    pub chosen: Algorithm,
    pub seconds: f64,
    pub better: Recipe,
    pub better_seconds: f64,
    /// This is the setting as it is written in source.
    pub setting: String,
}

/// A change that the user could make.
struct Remedy {
    setting: String,
    policy: Policy,
}

/// Returns the steepest cliff in a band.
pub fn find(
    planner: &mut Planner,
    band: &PlannedBand,
    bound: &Bound,
    max_sources: u64,
) -> Option<Cliff> {
    let policy = planner.policy();
    if !policy.is_by_cascade() {
        return None;
    }
    // Nothing beats the bound, so there can be a cliff only where the band is far from it.
    let gap = |size: Bytes| band.choice.seconds(size) / bound.seconds(size);
    let sizes = band.sizes.iter().copied();
    let sizes = sizes.filter(|&size| gap(size) >= STEEP).collect_vec();

    let by_cost = policy.selecting_by(Select::Cost);
    let mut cliffs = vec![];
    for &size in &sizes {
        // A mesh's limits on nodes hold under that policy too, so none of them is advised away.
        let within_reach = verdicts(
            planner,
            Query {
                policy: &by_cost,
                size,
                max_sources,
            },
        );
        let remedies = remedies(policy, size, band.choice.algorithm(), &within_reach);
        cliffs.extend(try_remedies(
            planner,
            &band.choice,
            size,
            remedies,
            max_sources,
        ));
    }

    let members: usize = planner.collective().groups.iter().map(Vec::len).sum();
    if !cliffs.is_empty() || members > MAX_SEARCHED_MEMBERS {
        return steepest(cliffs);
    }
    let size = sizes
        .into_iter()
        .max_by(|&a, &b| gap(a).total_cmp(&gap(b)))?;
    let remedy = Remedy {
        setting: "select = cost".into(),
        policy: by_cost,
    };
    try_remedies(planner, &band.choice, size, vec![remedy], max_sources)
}

/// Of equally steep cliffs, it returns the first.
pub fn steepest(cliffs: impl IntoIterator<Item = Cliff>) -> Option<Cliff> {
    cliffs.into_iter().reduce(|steepest, next| {
        let is_steeper = next.ratio() > steepest.ratio() * (1.0 + 1e-6);
        if is_steeper { next } else { steepest }
    })
}

fn try_remedies(
    planner: &mut Planner,
    chosen: &Choice,
    size: Bytes,
    remedies: Vec<Remedy>,
    max_sources: u64,
) -> Option<Cliff> {
    let seconds = chosen.seconds(size);
    let mut best: Option<Cliff> = None;
    for Remedy { setting, policy } in remedies {
        let query = Query {
            policy: &policy,
            size,
            max_sources,
        };
        if let Ok(better) = select(planner, query)
            && let Some(better_seconds) = seconds_if_buildable(planner, &better, query)
            && STEEP * better_seconds <= seconds
            && (best.as_ref()).is_none_or(|best| NEAR * better_seconds < best.better_seconds)
        {
            best = Some(Cliff {
                size,
                chosen: chosen.algorithm(),
                seconds,
                better,
                better_seconds,
                setting,
            });
        }
    }
    best
}

/// Returns changes to `policy`, the gentlest first. None turns on what the user has disabled.
fn remedies(
    policy: &Policy,
    size: Bytes,
    chosen: Algorithm,
    within_reach: &Verdicts,
) -> Vec<Remedy> {
    let mut remedies = vec![];
    let mut add = |setting: String, change: &dyn Fn(&mut Policy)| {
        let mut policy = policy.clone();
        change(&mut policy);
        remedies.push(Remedy { setting, policy });
    };
    let options = Algorithm::VARIANTS
        .iter()
        .filter(|it| it.is_off_by_default());
    // An option that serves more collectives is the more useful one to turn on.
    for &algorithm in options.sorted_by_key(|it| usize::MAX - it.spec().collectives.len()) {
        add(format!("enable = [{algorithm}]"), &|policy| {
            for &level in Level::VARIANTS {
                policy.switches.entry((algorithm, level)).or_insert(true);
            }
        });
    }
    for limit in [
        Limit::RdhMax,
        Limit::MeshMax,
        Limit::SingleStepMax,
        Limit::TreeMax,
    ] {
        add(format!("{limit} = {size}"), &|policy| {
            policy.limits.insert(limit, size.0);
        });
    }
    add(format!("disable = [{chosen}]"), &|policy| {
        policy.disable(chosen)
    });
    for algorithm in cascade::order().filter(|&it| within_reach.is_legal(it)) {
        add(format!("algorithm = {algorithm}"), &|policy| {
            policy.algorithm = Some(algorithm);
        });
    }
    remedies
}

impl Cliff {
    pub fn ratio(&self) -> f64 {
        self.seconds / self.better_seconds
    }

    pub fn warning(&self, request: &Request) -> Diagnostic {
        let message = format!(
            "at {}, `{}` would be {:.1}× faster with `{}`",
            self.size,
            request.collective.name,
            self.ratio(),
            self.setting
        );
        let taken = format!(
            "the cascade takes {}, in {}",
            self.chosen,
            duration(self.seconds)
        );
        let offered = format!(
            "{} would take {}",
            self.better,
            duration(self.better_seconds)
        );
        let mut warning = Diagnostic::warning(request.span, message)
            .label(request.span, taken)
            .note(offered);
        let has_many_sizes = (request.collective.sizes).is_none_or(|sizes| sizes.min < sizes.max);
        if has_many_sizes && !self.setting.starts_with("select") {
            warning =
                warning.help("`select = cost` takes the fastest legal algorithm at each size");
        }
        warning
    }
}
