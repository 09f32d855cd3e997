//! Chooses the sizes at which remedies are tried: thoroughly for `explain`, and briefly for a warning.

use itertools::Itertools;
use kanga_ir::units::Bytes;

use super::{
    probe::{Cliff, Probe, STEEP},
    remedies::{Remedy, remedies},
};
use crate::{
    Select, bands::PlannedBand, bound::Bound, outline::Split, plan::Planner, select::Query,
};

/// Returns the steepest cliff in a band. With `may_search`, it tries `select = cost` if no simple
/// setting helps.
pub fn in_band(
    planner: &mut Planner,
    band: &PlannedBand,
    bound: &Bound,
    max_sources: u64,
    may_search: bool,
) -> Option<Cliff> {
    let policy = planner.policy();
    if !policy.is_by_cascade() {
        return None;
    }
    // Nothing beats the bound, so there can be a cliff only where the band is far from it.
    let gap = |size: Bytes| band.choice.seconds(size) / bound.seconds(size);
    let sizes = band.sizes.iter().copied();
    let sizes = sizes.filter(|&size| gap(size) >= STEEP).collect_vec();
    let probe_at = |&size: &Bytes| Probe::new(&band.choice, size, max_sources);
    let probes = sizes.iter().map(probe_at).collect();
    let by_a_simple_setting = steepest(planner, probes, max_sources, f64::INFINITY);
    if by_a_simple_setting.is_some() || !may_search {
        return by_a_simple_setting;
    }

    let farthest = sizes.iter().max_by(|&&a, &&b| gap(a).total_cmp(&gap(b)))?;
    let mut probe = probe_at(farthest);
    let remedy = Remedy {
        setting: "select = cost".into(),
        policy: policy.selecting_by(Select::Cost),
    };
    probe.try_remedy(planner, &remedy, f64::INFINITY);
    probe.cliff
}

/// Returns the steepest cliff that it finds at the ends of the bands, with less work than planning,
/// building and proving them takes. Work is counted and not timed, so the result is always the same.
pub fn within_allowance(
    planner: &mut Planner,
    bands: &[PlannedBand],
    max_sources: u64,
) -> Option<Cliff> {
    const PART_OF_THE_COMPILE: f64 = 0.5;
    /// A large compile is slow enough without adding more than a few tenths of a second.
    const MAX_WORK: f64 = 3e5;
    /// Starting the command and reading a source take about as long as this much work.
    const WORK_OF_ANY_COMPILE: f64 = 8000.0;

    let built: f64 = bands.iter().map(|band| band.choice.sources()).sum();
    let compile = WORK_OF_ANY_COMPILE + planner.work() + built;
    let max_work = planner.work() + MAX_WORK.min(PART_OF_THE_COMPILE * compile);
    let mut probes = vec![];
    for band in bands {
        let ends = [band.sizes[0], band.sizes[band.sizes.len() - 1]];
        let sizes = ends.into_iter().dedup();
        probes.extend(sizes.map(|size| Probe::new(&band.choice, size, max_sources)));
    }
    steepest(planner, probes, max_sources, max_work)
}

/// Of equally steep cliffs, it returns the first.
fn steepest(
    planner: &mut Planner,
    mut probes: Vec<Probe>,
    max_sources: u64,
    max_work: f64,
) -> Option<Cliff> {
    let policy = planner.policy();
    let by_cost = policy.selecting_by(Select::Cost);
    let remedies_at = |probe: &Probe| {
        let query = Query {
            policy: &by_cost,
            size: probe.size,
            max_sources,
        };
        // A mesh's limits on nodes hold under that policy too, so none of them is advised away.
        let within_reach = planner.gate(Split::Whole, planner.collective().kind, query);
        remedies(policy, probe.size, probe.chosen, &within_reach)
    };
    let remedies = probes.iter().map(remedies_at).collect_vec();

    // Each remedy is tried at all sizes before the next, since its sketches serve them all.
    let turns = remedies.iter().map(Vec::len).max().unwrap_or(0);
    for (turn, index) in (0..turns).cartesian_product(0..probes.len()) {
        if planner.work() >= max_work {
            break;
        }
        if let Some(remedy) = remedies[index].get(turn) {
            probes[index].try_remedy(planner, remedy, max_work);
        }
    }

    let cliffs = probes.into_iter().filter_map(|probe| probe.cliff);
    cliffs.reduce(|steepest, next| {
        let is_steeper = next.ratio() > steepest.ratio() * (1.0 + 1e-6);
        if is_steeper { next } else { steepest }
    })
}
