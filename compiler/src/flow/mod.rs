//! Multi-commodity flows: how to split the traffic between pairs over many paths, so that the
//! busiest link is busy for the least time.
//!
//! The paths serve the algorithm `flow`. The proof that no other paths do better serves the bound.

mod balance;
mod demands;
mod graph;

pub use balance::{Flow, Goal, Path, balance};
pub use demands::{Demand, demands};
pub use graph::{Edge, Graph, Leg};
