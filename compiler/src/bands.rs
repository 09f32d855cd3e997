//! Cuts a collective's sizes into bands, each served by one schedule.

use std::rc::Rc;

use itertools::Itertools;
use kanga_ir::units::Bytes;

use crate::{
    Select,
    plan::{Choice, Planner, algorithm_of},
    select::{Failure, select},
};

/// A band without an upper end is priced here, or at twice its lower end if that is more.
const LARGE: Bytes = Bytes(1 << 30);
/// A band's slices suit its upper end. It reaches down until they take this much longer than others would.
const SLACK: f64 = 1.25;

pub struct PlannedBand<'a> {
    pub max_bytes: Option<Bytes>,
    /// Sizes in the band, the largest first. It is priced at that one.
    pub sizes: Vec<Bytes>,
    pub choice: Choice<'a>,
}

/// In rising order. If they are `to_build`, a recipe that plainly has over `max_sources` fails before it is priced.
pub fn bands<'a>(
    planner: &mut Planner<'_, 'a>,
    max_sources: u64,
    to_build: bool,
) -> Result<Vec<PlannedBand<'a>>, Failure> {
    let mut bands: Vec<PlannedBand> = vec![];
    for size in sizes_to_try(planner, max_sources).into_iter().rev() {
        let recipe = select(planner, &planner.request.policy, size, max_sources)?;
        let sources = planner.fewest_sources(&recipe);
        if to_build && sources > max_sources as f64 {
            return Err(Failure::TooManySources { algorithm: algorithm_of(&recipe), sources });
        }
        let choice = planner.choice(&recipe, size);
        match bands.last_mut() {
            Some(band)
                if Rc::ptr_eq(&band.choice.plan, &choice.plan)
                    && band.choice.seconds(size) <= SLACK * choice.seconds(size) =>
            {
                band.sizes.push(size);
            }
            above => {
                let max_bytes = above.map(|_| size);
                bands.push(PlannedBand { max_bytes, sizes: vec![size], choice });
            }
        }
    }
    bands.reverse();
    Ok(bands)
}

/// The powers of two, and each size after which the cascade chooses otherwise.
fn sizes_to_try(planner: &mut Planner, max_sources: u64) -> Vec<Bytes> {
    let (policy, declared) = (&planner.request.policy, planner.collective().sizes);
    let (least, most) = declared.map_or((Bytes(0), Bytes(u64::MAX)), |sizes| (sizes.min, sizes.max));
    // This also finds the stages of `hier`, whose limits are thresholds too.
    planner.verdicts(policy, least);
    let mut sizes = vec![];
    if policy.select == Select::Cascade {
        for threshold in planner.thresholds().into_iter().filter(|threshold| (least..most).contains(threshold)) {
            let mut at = |size| select(planner, policy, size, max_sources).ok();
            if at(threshold) != at(Bytes(threshold.0 + 1)) {
                sizes.push(threshold);
            }
        }
    }
    let top =
        declared.map_or(LARGE.max(Bytes(sizes.last().map_or(0, |last| last.0.saturating_mul(2)))), |sizes| sizes.max);
    let powers = (10..64).map(|power| Bytes(1 << power)).filter(|power| (least..top).contains(power));
    sizes.into_iter().chain(powers).chain(declared.map(|sizes| sizes.min)).chain([top]).sorted().dedup().collect()
}
