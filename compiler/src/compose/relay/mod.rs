//! Carries transfers that have no route, or a slow one, through other members of their group.
//!
//! Extra steps before a step copy each such source toward its reader, through temporaries. They
//! write nothing else, so the step still reads what it would have read.

mod congestion;
mod rewrite;
mod search;

pub use rewrite::{OverBudget, Relay};
