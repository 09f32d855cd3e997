//! Draws a schedule as one self-contained [`page`], or as a still [`picture`].
//!
//! All the work is done here, so that the two agree:
//!
//! 1. `scene` lays the machine out, and draws it as SVG.
//! 2. `traffic` finds each step's transfers and operations in switches, and `timing` has [`kanga_ir::cost`] price them.
//! 3. `holdings` follows the chunks through the steps.
//! 4. `chart` draws time and bandwidth against size, also as SVG.
//!
//! The page's scripts, in `assets`, only play these results back. They never compute a time from a
//! size. No algorithm is known here: the times of other algorithms come in as [`Prices`].

mod carrier;
mod chart;
mod heat;
mod holdings;
mod limits;
pub(crate) mod markup;
mod page;
mod picture;
mod scene;
mod shown_band;
mod sizes;
mod subject;
#[cfg(test)]
mod tests;
mod theme;
mod time_parts;
mod timing;
mod traffic;

pub use limits::{Error, check_ranks};
pub(crate) use markup::escape;
pub use page::page;
pub use picture::picture;
pub use sizes::chart_sizes;
pub use subject::{Curve, NcclChoice, Prices, Subject};
