//! The algorithms. Each has one file with its [`Spec`] and its dataflow, and one row in [`table`].
//!
//! No algorithm knows a back end, a size or a price. In the heads of these files, a group has p
//! members, and S is the size of the call.

mod axes;
mod binary_blocks;
mod binomial_tree;
mod chip_mesh;
mod circulant;
mod grouped_mesh;
mod hier;
mod hub;
mod kangaring;
mod mesh;
mod pod_mesh;
mod rdh;
mod ring;
mod scatter_gather;
mod searches;
mod single_cycle_ring;
pub mod spec;
mod switch_reduce;
mod table;
mod tree;
mod two_level;

pub use spec::Spec;
pub use table::{Algorithm, Priorities};
