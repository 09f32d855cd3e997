//! How far each algorithm reaches on a group's wiring: the defaults of the cascade's limits.
//!
//! The limits follow from the topology's figures by textbook formulas. These formulas price nothing, and
//! no time that a user sees comes from them. The gate holds a size against a limit, and the cascade
//! still takes the first legal algorithm.

mod figures;
mod groups;
mod limits;
mod model;
mod tree;

pub use limits::Reach;
