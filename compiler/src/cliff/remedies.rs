//! The settings that a user could change to get another algorithm from the cascade.

use itertools::Itertools;
use kanga_ir::units::Bytes;
use strum::VariantArray;

use crate::{Algorithm, Level, Limit, Policy, cascade, gate::Verdicts};

pub struct Remedy {
    /// This is the setting as it is written in source.
    pub setting: String,
    pub policy: Policy,
}

/// Returns changes to `policy`, the gentlest first. None turns on what the user has disabled.
pub fn remedies(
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
        Limit::GroupedMeshMax,
        Limit::AxesMax,
        Limit::ScatterGatherMax,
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
