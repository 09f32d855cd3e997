//! The time model. Everything that predicts a time gets it from here.
//!
//! It is the alpha-beta model of Hockney, applied to steps as in bulk-synchronous parallelism, with
//! the overhead for each message that LogP has. It works in three stages:
//!
//! 1. [`Loads`] takes the [`Transfer`]s and [`SwitchOperation`]s of a step, routes them, and adds up
//!    what each link and each sender must do.
//! 2. A [`Cost`] says what those loads amount to under one protocol. A step waits for its slowest
//!    route, its busiest sender and its busiest link, and the costs of successive steps add up.
//! 3. A [`CallTime`] adds what the machine charges for a whole call, and gives the time at any size.
//!    On a back end that moves messages between kernels, it does so by way of [`Rounds`].
//!
//! Only the last stage knows how time grows with size. Callers ask it at each size that they need,
//! and do not draw a line between two answers.

mod band;
mod call;
mod loads;
mod rounds;
mod sparse_sum;
mod time;
mod traffic;

pub use band::{ChunkShares, LARGE, band_time, bytes_sent, typical_size};
pub use call::CallTime;
pub use loads::{Loads, OverBudget, RoutingBudget, Waits};
pub use rounds::{Messaging, Rounds};
pub use sparse_sum::SparseSum;
pub use time::Cost;
pub use traffic::{SourceWidths, SwitchOperation, Transfer, widths_by_counts};
