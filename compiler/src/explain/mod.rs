//! Says what was chosen for each band, why, and at what price. No schedule is built.

mod band;
mod collective;
mod curves;
mod job;
mod machine;
mod report;
mod stored;
mod text;

pub use collective::{explain, explain_briefly};
pub use curves::{Curve, bounds, curves, times};
pub use job::price_jobs;
pub use report::{BandReport, CallPrice, Explanation};
pub use stored::explain_stored;
