//! Correct schedules for tests, made without the compiler: two textbook ones, and random ones.

mod random;
mod textbook;

pub use random::random;
pub use textbook::{exchange, nested_meshes, over_all_ranks, pairwise_exchange, proved, ring};
