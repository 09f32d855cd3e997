//! The dataflow graph of one band of one group: which value is made where, from what, and who
//! reads it.
//!
//! It is the schedule in static single assignment form (Cytron and others, 1991). Every write makes
//! a new value, so temporaries and overwriting disappear, and so do writes that no output needs.
//! The graph knows nothing of memory or of waiting. Each back end adds those in its own way.
//!
//! A whole graph grows with the square of the group or faster. A [`Survey`] gives one rank its own
//! [`Share`] of the graph instead.

mod build;
mod fusion;
mod graph;
mod part;
mod pieces;
mod survey;

pub use build::{graphs_of_bands, graphs_of_groups};
pub use fusion::fuse_pairwise_sums;
pub use graph::{Dataflow, Role, Value, ValueId};
pub use pieces::Pieces;
pub(crate) use survey::Lifetime;
pub use survey::{Share, Survey};
