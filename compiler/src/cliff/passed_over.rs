//! Warns where the cascade has passed over a schedule that is too large to build.

use itertools::Itertools;
use kanga_ir::{cost::LARGE, units::Bytes};

use crate::{
    Algorithm, Diagnostic, Request,
    bands::PlannedBand,
    plan::Planner,
    select::{Query, passed_over},
};

pub struct PassedOver {
    size: Bytes,
    too_large: Vec<Algorithm>,
    /// This names what serves instead.
    taken: String,
}

impl PassedOver {
    /// Returns the smallest band in which that happens.
    pub fn find(planner: &mut Planner, bands: &[PlannedBand], max_sources: u64) -> Option<Self> {
        let has_declared_sizes = planner.collective().sizes.is_some();
        bands.iter().find_map(|band| {
            // A ring's turn always comes at some size, which matters only if a call can be that large.
            let is_likely = |size: &&Bytes| has_declared_sizes || **size <= LARGE;
            let &size = band.sizes.iter().find(is_likely)?;
            let query = Query {
                policy: planner.policy(),
                size,
                max_sources,
            };
            let too_large = passed_over(planner, query);
            (!too_large.is_empty()).then(|| PassedOver {
                size,
                too_large,
                taken: band.choice.plan.recipe.to_string(),
            })
        })
    }

    pub fn warning(&self, request: &Request) -> Diagnostic {
        let message = format!(
            "at {}, `{}` passes over {}, whose schedule is too large to build",
            self.size,
            request.collective.name,
            self.too_large.iter().join(" and ")
        );
        Diagnostic::warning(request.span, message)
            .label(request.span, format!("the cascade takes {}", self.taken))
            .note("`kanga explain` shows the time of each algorithm")
    }
}
