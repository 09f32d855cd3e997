//! Finds *cliffs*: sizes at which the cascade is far from the best, and a setting would mend that.

mod passed_over;
mod probe;
mod remedies;
mod search;

pub use passed_over::PassedOver;
pub use probe::Cliff;
pub use search::{in_band, within_allowance};
