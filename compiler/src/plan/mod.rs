//! Fits recipes to one collective on one machine, and prices them without building them.
//!
//! Each file uses only those before it: `query`, `groups`, `splits`, `stage`, `stages`, `choice`,
//! `build`, `planner`, `legality` and `relays`. What is worked out is kept, since other sizes and
//! recipes mostly need it again.

mod build;
mod choice;
mod groups;
mod legality;
mod planner;
mod query;
mod relays;
mod splits;
mod stage;
mod stages;

pub use build::with_relays;
pub use choice::{Choice, PlacedStage, affordable_slices, is_faster};
pub use planner::Planner;
pub use query::Query;
pub use splits::TieringKey;
pub use stage::StageKey;
