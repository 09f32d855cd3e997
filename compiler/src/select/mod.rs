//! Picks what serves one size: the algorithm that the user named, the cascade's, or the cheapest.

mod fastest;
mod stages;
mod verdicts;

pub use fastest::{fastest_of, passed_over, seconds_if_buildable, select};
pub use verdicts::verdicts;

pub use crate::plan::{Query, is_faster};
