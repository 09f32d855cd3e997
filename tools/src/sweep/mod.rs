//! Prices one source under every combination of some settings.
//!
//! `variation` reads what is to be varied, and lists the combinations. `rows` has the compiler price
//! the job under each. The result is written as a [`table`], as [`csv`] or [`json`], or as a
//! [`chart`].

pub mod chart;
pub mod csv;
pub mod json;
mod rows;
pub mod table;
mod variation;

pub use rows::{Job, Row, Subject, Sweep, sweep};
pub use variation::{Combinations, Variation};
