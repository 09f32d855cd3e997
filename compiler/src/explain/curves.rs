//! Times over a range of sizes. No schedule is built.

use kanga_ir::{Collective, Topology, units::Bytes};
use strum::VariantArray;

use crate::{
    Algorithm, Request,
    bound::Bound,
    machine::Machine,
    plan::Planner,
    select::{Query, fastest_of, select, verdicts},
};

pub struct Curve {
    pub algorithm: Algorithm,
    /// At each size, this is what `explain` would give for it, or `None` where it is not legal.
    pub seconds: Vec<Option<f64>>,
    /// Whether any of the times is an estimate.
    pub is_estimate: bool,
}

/// Returns a curve for each algorithm that is legal at any of the `sizes`.
pub fn curves(topology: &Topology, request: &Request, sizes: &[Bytes]) -> Vec<Curve> {
    let mut machine = Machine::new(topology);
    let mut planner = Planner::new(request, &mut machine);
    let empty_curve = |&algorithm| Curve {
        algorithm,
        seconds: vec![None; sizes.len()],
        is_estimate: false,
    };
    let mut curves: Vec<Curve> = Algorithm::VARIANTS.iter().map(empty_curve).collect();
    for (index, &size) in sizes.iter().enumerate() {
        let query = query_at(request, size);
        let verdicts = verdicts(&mut planner, query);
        for curve in &mut curves {
            if verdicts.is_legal(curve.algorithm)
                && let Some(recipe) = fastest_of(&mut planner, &[curve.algorithm], query)
            {
                let choice = planner.choice(&recipe, size);
                curve.seconds[index] = Some(choice.seconds(size));
                curve.is_estimate |= choice.is_estimate();
            }
        }
    }
    curves.retain(|curve| curve.seconds.iter().any(Option::is_some));
    curves
}

/// Returns the seconds of what the request selects at each size, or why it has nothing to select.
pub fn times(topology: &Topology, request: &Request, sizes: &[Bytes]) -> Result<Vec<f64>, String> {
    let mut machine = Machine::new(topology);
    let mut planner = Planner::new(request, &mut machine);
    let time = |&size| match select(&mut planner, query_at(request, size)) {
        Ok(recipe) => Ok(planner.choice(&recipe, size).seconds(size)),
        Err(failure) => Err(failure.diagnostic(request).message().to_owned()),
    };
    sizes.iter().map(time).collect()
}

/// Returns the seconds that no schedule can beat at each size. This needs no source.
pub fn bounds(topology: &Topology, collective: &Collective, sizes: &[Bytes]) -> Vec<f64> {
    let bound = Bound::new(&mut Machine::new(topology), collective);
    sizes.iter().map(|&size| bound.seconds(size)).collect()
}

fn query_at(request: &Request, size: Bytes) -> Query<'_> {
    Query {
        policy: &request.policy,
        size,
        max_sources: u64::MAX,
    }
}
