//! How a collective is put together from stages.
//!
//! Every schedule is a [`Recipe`] of [`Phase`]s. A flat algorithm is one phase over each whole
//! group. A tiered one, such as `hier`, has phases inside the cells of a [`Tier`] and across them.
//! `planned` searches for its phases. One mechanism prices and builds them all.

mod digit;
mod division;
mod handover;
mod recipe;
mod subgroups;
mod subtasks;
mod tier;

pub use digit::Digit;
pub use division::Form;
pub use recipe::{Phase, Recipe, Split, Variant, scattered_over};
pub use subgroups::{Part, Side, Subgroup, Subgroups, Tiering};
pub use subtasks::for_each_subtask;
pub use tier::{Tier, are_aligned};
