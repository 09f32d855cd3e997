//! Internal to kanga, with no stable API: from source to schedules, with the reasons and the price.

mod algorithm;
mod policy;

pub use algorithm::{Algorithm, Metaring, Pattern};
pub use policy::{Level, Limit, Policy, Rdh, Select};
