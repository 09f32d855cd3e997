//! Compares two schedules by meaning, and reports how they differ.
//!
//! [`compare`] goes from the outside in: the machines, then the collectives with one name, then the
//! bands that serve the same sizes, and last their instructions and their order of summation. The
//! result prints as a report for people. No algorithm is known here.
//!
//! A digest has no instructions, so [`compare_digests`] ends with the summaries of the bands.

mod bands;
mod comparison;
mod excerpt;
mod instructions;
mod properties;
mod report;
mod sides;
mod size_range;
mod summaries;
mod summation;

pub use comparison::{Diff, compare, compare_digests};
