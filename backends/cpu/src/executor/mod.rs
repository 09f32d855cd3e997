//! Runs one rank's programs on bytes. A schedule holds for every type and operator, so those come
//! with each call.

mod fixed;
#[cfg(test)]
mod loom_tests;
mod rank_schedule;
mod send_list;
mod tiling;
mod trading;
mod varying;
mod walk;

pub(crate) use rank_schedule::RankSchedule;
pub(crate) use varying::VaryingTables;
pub use varying::{RawBlock, VaryingBuffers};
pub(crate) use walk::Executor;
