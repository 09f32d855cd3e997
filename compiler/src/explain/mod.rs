//! Says what was chosen for each band, why, and at what price. No schedule is built.

mod band;
mod collective;
mod curves;
mod machine;
mod report;
mod stored;
mod text;

pub use collective::{explain, explain_briefly};
pub use curves::{Curve, bounds, curves, times};
pub use report::{BandReport, Explanation};
pub use stored::explain_stored;
