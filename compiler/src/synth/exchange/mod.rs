//! The algorithm `flow`, for the collectives in which each block has one sender: all-to-all and
//! permute.
//!
//! It works in three moves, much as Basu et al. (2024) do for direct-connect topologies:
//!
//! 1. A multi-commodity flow splits each block over paths of members, so that no link is overloaded.
//! 2. The parts are rounded to whole chunks. The chunks of one block on one path are a *parcel*.
//! 3. The parcels are moved one hop at a time, in steps that keep the busiest links full.

mod composer;
mod exchanger;
mod parcels;
mod routes;
mod timetable;

pub use exchanger::{ExchangeAttempt, Exchanger};
pub use routes::exchange_routes;
