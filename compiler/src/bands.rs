//! Cuts a collective's sizes into bands, each of which is served by one schedule.

use std::rc::Rc;

use itertools::Itertools;
use kanga_ir::{Kind, Protocol, Sizes, cost::LARGE, units::Bytes};

use crate::{
    Select,
    failure::Failure,
    outline::Recipe,
    plan::{Choice, Planner},
    select::{Query, is_faster, select},
};

/// A band's slices suit its upper end. It reaches down until they take this much longer than
/// other slices would.
pub const SLACK: f64 = 1.25;
const SLACK_BY_COST: f64 = 1.02;
/// Besides the powers of two, `select = cost` may try this many sizes.
const MAX_REFINEMENTS: usize = 16;
/// A schedule with more sources than this is not stored again only to change its protocol.
pub const MAX_REPEATED_SOURCES: f64 = 5e5;
/// No power of two below this is tried.
pub const SMALLEST_POWER: u32 = 10;

pub struct PlannedBand<'a> {
    pub max_bytes: Option<Bytes>,
    /// These sizes in the band were tried. The first is the largest, at which the band is priced.
    pub sizes: Vec<Bytes>,
    pub choice: Choice<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A recipe that plainly has too many sources fails before it is priced.
    Building,
    Explaining,
}

/// Returns the bands in rising order.
pub fn bands<'a>(
    planner: &mut Planner<'_, 'a>,
    max_sources: u64,
    purpose: Purpose,
) -> Result<Vec<PlannedBand<'a>>, Failure> {
    let is_by_cost = planner.policy().select == Select::Cost;
    // Its ranks do not agree on a size, so they could not agree on a band.
    let has_one_band = planner.collective().kind == Kind::AllToAllV;
    let mut sizes = sizes_to_try(planner, max_sources);
    let mut choose = |size| choose(planner, size, max_sources, purpose);
    let mut refinements = 0;
    let mut bands: Vec<PlannedBand> = vec![];

    // The sizes are taken from the top down, and each either joins the band above or ends it.
    while let Some(size) = sizes.pop() {
        let choice = choose(size)?;
        let mut max_bytes = None;
        if let Some(above) = bands.last_mut() {
            if has_one_band || above.serves_as_well_as(&choice, size, is_by_cost) {
                above.sizes.push(size);
                continue;
            }
            let end = if is_by_cost {
                crossover(&choice, size, above)
            } else {
                size
            };
            // Where two plans cross, a third may beat both.
            if end > size && !above.has_the_plan_of(&choice) && refinements < MAX_REFINEMENTS {
                let third_seconds = choose(end)?.seconds(end);
                if is_faster(third_seconds * SLACK_BY_COST, choice.seconds(end)) {
                    refinements += 1;
                    sizes.extend([size, end]);
                    continue;
                }
            }
            max_bytes = Some(end);
        }
        bands.push(PlannedBand {
            max_bytes,
            sizes: vec![size],
            choice,
        });
    }
    bands.reverse();
    Ok(bands)
}

impl PlannedBand<'_> {
    fn has_the_plan_of(&self, other: &Choice) -> bool {
        std::ptr::addr_eq(Rc::as_ptr(&self.choice.plan), Rc::as_ptr(&other.plan))
    }

    fn serves_as_well_as(&self, other: &Choice, size: Bytes, is_by_cost: bool) -> bool {
        let has_the_same_steps =
            self.has_the_plan_of(other) && self.choice.slicing == other.slicing;
        if has_the_same_steps && other.sources() > MAX_REPEATED_SOURCES {
            return true;
        }
        let own_seconds = self.choice.seconds(size);
        let other_seconds = other.seconds(size);
        if is_by_cost && !is_faster(other_seconds, own_seconds) {
            return true;
        }
        let slack = if is_by_cost { SLACK_BY_COST } else { SLACK };
        self.has_the_plan_of(other) && own_seconds <= slack * other_seconds
    }
}

/// Returns what serves one size, whatever serves the others.
pub fn choose<'a>(
    planner: &mut Planner<'_, 'a>,
    size: Bytes,
    max_sources: u64,
    purpose: Purpose,
) -> Result<Choice<'a>, Failure> {
    let query = Query {
        policy: planner.policy(),
        size,
        max_sources,
    };
    let recipe = select(planner, query)?;
    let sources = planner.fewest_sources(&recipe);
    if purpose == Purpose::Building && sources > max_sources as f64 {
        return Err(Failure::TooManySources {
            algorithm: recipe.algorithm,
            sources,
            limit: max_sources,
        });
    }
    let choice = planner.choice(&recipe, size);
    if choice.protocol != Protocol::Simple && !choice.plan.pipeline.offers(choice.protocol) {
        return Err(Failure::ProtocolNotOffered(choice.protocol));
    }
    Ok(choice)
}

/// Finds, by bisection, the last size from `size` on at which `lower` beats the band above it.
fn crossover(lower: &Choice, size: Bytes, above: &PlannedBand) -> Bytes {
    let mut wins_at = size.0;
    let mut loses_at = above.sizes[above.sizes.len() - 1].0;
    while loses_at - wins_at > 1 {
        let middle = Bytes(wins_at.midpoint(loses_at));
        if lower.seconds(middle) < above.choice.seconds(middle) {
            wins_at = middle.0;
        } else {
            loses_at = middle.0;
        }
    }
    size.max(Bytes(wins_at).truncated_to_digits(4))
}

/// Returns the ends of the range, the powers of two in it, and the cascade's turning points.
fn sizes_to_try(planner: &mut Planner, max_sources: u64) -> Vec<Bytes> {
    let declared = planner.collective().sizes;
    let range = declared.unwrap_or(Sizes {
        min: Bytes(0),
        max: Bytes(u64::MAX),
    });
    let mut sizes = turning_points(planner, range, max_sources);
    let top = match declared {
        Some(declared) => {
            sizes.push(declared.min);
            declared.max
        }
        None => LARGE.max(Bytes(sizes.last().map_or(0, |it| it.0.saturating_mul(2)))),
    };
    let powers = (SMALLEST_POWER..u64::BITS).map(|power| Bytes(1 << power));
    sizes.extend(powers.filter(|power| (range.min..top).contains(power)));
    sizes.push(top);
    sizes.into_iter().sorted().dedup().collect()
}

/// Returns each size after which the cascade chooses otherwise, for the collective or for a stage.
fn turning_points(planner: &mut Planner, range: Sizes, max_sources: u64) -> Vec<Bytes> {
    let policy = planner.policy();
    let names_a_flat_algorithm = (policy.algorithm).is_some_and(|it| it.spec().tiers().is_none());
    if policy.select != Select::Cascade || names_a_flat_algorithm {
        return vec![];
    }
    let recipe_at = |planner: &mut Planner, size| {
        let query = Query {
            policy,
            size,
            max_sources,
        };
        select(planner, query).ok()
    };

    // Few calls are larger than LARGE. Unless the user has asked for such sizes, a change of a stage
    // there is not worth another large schedule.
    let is_every_size_wanted = planner.collective().sizes.is_some() || !policy.limits.is_empty();

    // Each recipe brings the limits of its own stages, so the thresholds are found on the way up.
    let mut turning_points = vec![];
    let mut size = range.min;
    let mut recipe = recipe_at(planner, size);
    while let Some(threshold) = planner.next_threshold(size)
        && threshold < range.max
    {
        size = Bytes(threshold.0 + 1);
        let next = recipe_at(planner, size);
        let algorithm = |recipe: &Option<Recipe>| recipe.as_ref().map(|it| it.algorithm);
        let is_minor =
            !is_every_size_wanted && threshold >= LARGE && algorithm(&next) == algorithm(&recipe);
        // Without latency, a limit can be zero, and no call needs a band for that alone.
        if next != recipe && !is_minor && threshold > Bytes(0) {
            turning_points.push(threshold);
        }
        recipe = next;
    }
    turning_points
}
